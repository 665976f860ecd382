"""The answer for one case, as it is shown, printed and stored."""

from typing import Annotated, Any, Self

from pydantic import Field

from .assessment import Value, Wording
from .ct import wording as ct_wording
from .ct.findings import CtFindings
from .fundus import wording as fundus_wording
from .fundus.findings import FundusFindings
from .geometry import Segment
from .intake.scan import SetAside
from .labelling import LabelFindings
from .labelling import word as label_word
from .runtime.model import Model
from .terms import Modality, Status
from .ultrasound import wording as ultrasound_wording
from .ultrasound.findings import UltrasoundFindings

AnyFindings = Annotated[FundusFindings | CtFindings | UltrasoundFindings | LabelFindings, Field(discriminator="kind")]


class ModelUsed(Value):
    id: str
    variant: str
    sha256: str
    second_look: "ModelUsed | None" = None

    @classmethod
    def of(cls, model: Model) -> "ModelUsed":
        second_look = cls.of(model.second_look) if model.second_look else None
        return cls(id=model.manifest.id, variant=model.variant, sha256=model.sha256, second_look=second_look)

    @property
    def name(self) -> str:
        return f"{self.id}:{self.variant}"

    def __str__(self) -> str:
        return f"{self.name}, SHA-256 {self.sha256}"


class Distance(Value):
    """A calliper that the user drew."""

    frame: int
    ends: Segment
    length_px: float
    length_mm: float | None


class Result(Value):
    source: str
    status: Status
    reason: str | None = None
    modality: Modality | None = None
    model: ModelUsed | None = None
    summary: str | None = None
    advice: str | None = None
    findings: AnyFindings | None = None
    corrected: bool = False
    """Whether the user changed the model's boxes or outline."""
    distances: tuple[Distance, ...] = ()
    notes: tuple[str, ...] = ()
    set_aside: tuple[SetAside, ...] = ()
    timings_ms: dict[str, float] = Field(default_factory=dict)

    @classmethod
    def refused(cls, source: str, reason: str) -> Self:
        return cls(source=source, status=Status.REFUSED, reason=reason)

    @property
    def model_ms(self) -> float:
        """The time of the model and its steps."""
        return sum(ms for stage, ms in self.timings_ms.items() if stage not in ("read", "gate", "total"))

    def with_findings(self, findings: AnyFindings) -> Self:
        """The same case with these findings, and the status and words that follow from them."""
        wording = _word(findings)
        return self.model_copy(
            update={
                "findings": findings,
                "status": Status.NOT_ASSESSED if findings.reason else Status.OK,
                "reason": findings.reason,
                "summary": wording.summary,
                "advice": wording.advice,
            }
        )

    def line(self) -> dict[str, Any]:
        """The JSON object of `analyze --json`, with the findings' fields at the top."""
        findings = self.findings.model_dump(mode="json", exclude={"kind"}) if self.findings else {}
        return self.model_dump(mode="json", exclude={"findings"}) | findings


def _word(findings: AnyFindings) -> Wording:
    match findings:
        case FundusFindings():
            return fundus_wording.word(findings)
        case CtFindings():
            return ct_wording.word(findings)
        case UltrasoundFindings():
            return ultrasound_wording.word(findings)
        case LabelFindings():
            return label_word(findings)
