"""What a report says, whatever its format."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ..assessment import advice_for
from ..ct.findings import CtFindings, Label
from ..errors import TriscopeError
from ..fundus.findings import FundusFindings
from ..intake.scan import Scan
from ..labelling import LabelFindings
from ..records.cases import UNFILED, Case, current, latest
from ..records.follow_up import visit_of
from ..records.patients import Patient
from ..records.store import Store
from ..records.study import examination_of
from ..result import Result
from ..settings import RESEARCH_USE
from ..site import site_settings
from ..terms import Modality
from ..ultrasound.examination import TOKYO, Checklist, Feature, tokyo
from ..ultrasound.findings import UltrasoundFindings

TITLES = {
    Modality.FUNDUS: "Fundus photograph",
    Modality.CT: "Gallstones on CT",
    Modality.ULTRASOUND: "Gallbladder ultrasound",
}
UNITS = {"mm": "mm", "mm2": "mm²", "mL": "mL", "%": "%", "[hnsf'U]": "HU", "{pixels}": "pixels", "1": ""}
"""From UCUM's codes to how people write them."""


class Fact(NamedTuple):
    name: str
    value: float | str
    unit: str = "1"
    at_least: bool = False

    def __str__(self) -> str:
        return (
            self.value
            if isinstance(self.value, str)
            else f"{'at least ' * self.at_least}{self.value:g} {UNITS[self.unit]}".strip()
        )


@dataclass(frozen=True)
class Report:
    site: str
    patient: Patient
    case: Case
    scan: Scan
    replaced: bool
    follows_signed: bool
    """Whether an earlier version was signed."""
    previous: Case | None
    """The last visit's case of the same kind: the same eye, or the same view."""
    of_day: tuple[Fact, ...]
    """What the day's cases and the clinician's checklist say together."""

    @classmethod
    def of(cls, store: Store, case_id: str) -> "Report":
        case = store.case(case_id)
        patient = store.patient(case.patient_id)
        if patient is None or case.patient_id == UNFILED:
            raise TriscopeError("This case is not filed under a patient yet.")
        history = store.history(case.patient_id)
        earlier = [each for each in current(history) if each.taken_on < case.taken_on and _kind(each) == _kind(case)]
        return cls(
            site=site_settings().name,
            patient=patient,
            case=case,
            scan=store.scan(case_id),
            replaced=case not in latest(history),
            follows_signed=any(
                each.signature and each.scan_sha256 == case.scan_sha256 and each.version < case.version
                for each in history
            ),
            previous=earlier[-1] if earlier else None,
            of_day=tuple(_of_day(store, case, history)) if case in current(history) else (),
        )

    @property
    def modality(self) -> Modality:
        assert self.case.result.modality is not None
        return self.case.result.modality

    @property
    def title(self) -> str:
        return TITLES[self.modality]

    @property
    def is_final(self) -> bool:
        return self.case.signature is not None and not self.replaced and not self.case.is_rejected

    @property
    def standing(self) -> str:
        signed = str(self.case.signature or "Draft: not signed")
        return f"Replaced by a later version. {signed}" if self.replaced else signed

    @property
    def conclusion(self) -> str:
        result = self.case.result
        if self.case.is_rejected:
            return "No result: the clinician rejected the model's answer."
        return f"Not assessed. {result.summary}. {result.reason}" if result.reason else str(result.summary)

    @property
    def facts(self) -> list[Fact]:
        return [] if self.case.is_rejected else facts_of(self.case.result)

    @property
    def passages(self) -> dict[str, str]:
        """By their headings."""
        case, result, previous = self.case, self.case.result, self.previous
        models = f"{result.model}" + (
            f", with {result.model.second_look}" if result.model and result.model.second_look else ""
        )
        source = advice_for(self.modality)["source"]
        passages = {
            "Last visit": previous
            and f"{previous.taken_on}: {previous.result.summary}{' (not signed)' * (not previous.signature)}",
            "Advice": not case.is_rejected and result.advice,
            "Source of the advice": not case.is_rejected and not isinstance(result.findings, LabelFindings) and source,
            "Clinician's note": case.signature and case.signature.note,
            "Second readings": "\n".join(map(str, case.readings)),
            "The model's own answer": (result.corrected or case.is_rejected) and case.model_result.summary,
            "Limits": " ".join(
                [RESEARCH_USE, "The models learnt from small public sets, and are often wrong.", *result.notes]
            ),
            "Model": models,
        }
        return {heading: text for heading, text in passages.items() if isinstance(text, str) and text}


def facts_of(result: Result) -> list[Fact]:
    found, facts = result.findings, list[Fact]()

    def length(name: str, mm: float | None, px: float | None, *, at_least: bool = False) -> Fact:
        return (
            Fact(name, round(px or 0), "{pixels}", at_least) if mm is None else Fact(name, round(mm, 1), "mm", at_least)
        )

    if isinstance(found, FundusFindings):
        facts.append(Fact("Eye", found.eye or "not recorded"))
        if found.grade is not None:
            facts += [Fact("ICDR grade", found.grade), Fact("Referable", "yes" if found.referable else "no")]
        if found.referable_probability is not None:
            facts.append(
                Fact(
                    "Model's chance of referable disease",
                    min(99, max(1, round(100 * found.referable_probability))),
                    "%",
                )
            )
    elif isinstance(found, CtFindings) and found.stones is not None:
        facts.append(Fact("Stones", sum(each.kind is Label.GRANULAR_STONE for each in found.stones)))
        for number, stone in enumerate(found.stones, 1):
            name = f"Stone {number}" if stone.kind is Label.GRANULAR_STONE else "Sand or sludge"
            facts.append(length(f"{name}: diameter", stone.size_mm, stone.size_px))
            facts += [] if stone.density_hu is None else [Fact(f"{name}: density", round(stone.density_hu), "[hnsf'U]")]
        facts.append(Fact("Whole gallbladder covered", "yes" if found.gallbladder_covered else "not known"))
    elif isinstance(found, UltrasoundFindings) and found.outline:
        cut_off = found.runs_off_sector
        facts += [
            Fact("View", found.view or "not recorded"),
            length("Long axis", found.long_axis_mm, found.long_axis_px, at_least=cut_off),
            length("Short axis", found.short_axis_mm, found.short_axis_px, at_least=cut_off),
            *([] if found.area_mm2 is None else [Fact("Area", round(found.area_mm2), "mm2", cut_off)]),
        ]
    return [
        *facts,
        *(
            length(f"Calliper {number}", each.length_mm, each.length_px)
            for number, each in enumerate(result.distances, 1)
        ),
    ]


def _kind(case: Case) -> tuple[object, ...]:
    """An eye that nobody named is compared with no other."""
    found = case.result.findings
    unnamed = isinstance(found, FundusFindings) and not found.eye
    return case.result.modality, getattr(found, "eye", None), getattr(found, "view", None), case.case_id * unnamed


def _of_day(store: Store, case: Case, history: list[Case]) -> Iterator[Fact]:
    modality, day = case.result.modality, case.taken_on
    if modality is Modality.FUNDUS:
        visit = visit_of(store, history, day)
        yield Fact(
            "Both eyes together", visit.outcome + ("" if visit.advice == case.result.advice else f". {visit.advice}")
        )
    elif modality is Modality.ULTRASOUND:
        examination, signs = examination_of(history, day), store.recorded(Checklist, case.patient_id, day).signs
        if volume := examination.features.get(Feature.VOLUME):
            yield Fact("Volume from both views", round(volume, 1), "mL", examination.is_lower_bound(Feature.VOLUME))
        yield Fact(
            "Tokyo Guidelines", f"{tokyo(signs).label.capitalize()}. {advice_for(modality)[f'tokyo_{tokyo(signs)}']}"
        )
        if present := [label for group in TOKYO.values() for sign, label in group.items() if signs.get(sign)]:
            yield Fact("Signs recorded as present", "; ".join(present))
    others = [
        each for each in current(history) if (each.taken_on, each.result.modality) == (day, modality) and each != case
    ]
    if modality is not Modality.CT and (unsigned := sum(not each.signature for each in others)):
        yield Fact("Other images of that day, not yet signed", unsigned)
