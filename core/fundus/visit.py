"""An eye visit: the photographs of both eyes on one day, what the clinician knows, and the advice that follows."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from ..assessment import Value, advice_for
from ..terms import Eye, Modality
from .findings import FIRST_REFERABLE, FundusFindings

FIRST_URGENT = 3


class Sign(StrEnum):
    POOR_VISION = "poor_vision"
    SYMPTOMS = "symptoms"
    MACULOPATHY = "maculopathy"
    SUDDEN_LOSS = "sudden_loss"
    PREGNANCY = "pregnancy"
    EARLIER_LASER = "earlier_laser"

    @property
    def label(self) -> str:
        names = {Sign.POOR_VISION: "Vision below 6/12", Sign.SUDDEN_LOSS: "Sudden loss of sight"}
        return names.get(self, self.value.replace("_", " ").capitalize())


class Examination(Value):
    """What the clinician has recorded. A sign that is not listed may be absent or unknown."""

    signs: tuple[Sign, ...] = ()
    absent_eyes: tuple[Eye, ...] = ()


class Outcome(StrEnum):
    SAME_DAY = "Needs care today"
    REFER = "Refer"
    INCOMPLETE = "Incomplete"
    SPECIALIST = "Follow the specialist's plan"
    NO_REFERRAL = "No referral"


@dataclass(frozen=True)
class EyeResult:
    grade: int | None
    """That of the worst field that could be graded."""
    photographs: int
    ungradable: int


@dataclass(frozen=True)
class Conclusion:
    outcome: Outcome
    eyes: dict[Eye | None, EyeResult]
    """None stands for the photographs whose eye nobody named. They can refer, but they clear neither eye."""
    advice: str


def conclude(fields: Sequence[FundusFindings], examination: Examination) -> Conclusion:
    """The worse eye decides. A missing or ungradable eye never gives "no referral", unless it is absent."""
    words, signs = advice_for(Modality.FUNDUS), set(examination.signs)
    eyes = {eye: _eye([field for field in fields if field.eye is eye]) for eye in (Eye.RIGHT, Eye.LEFT, None)}
    worst = max((each.grade for each in eyes.values() if each.grade is not None), default=-1)
    # An eye that was photographed is there, whatever was ticked.
    open_eyes = [
        eye for eye in Eye if eyes[eye].grade is None and (eye not in examination.absent_eyes or eyes[eye].photographs)
    ]
    ungraded = {each.eye for each in fields if each.healthy is False or (each.healthy and each.eye in open_eyes)}
    gaps = [
        words["ungradable_eye" if eyes[eye].photographs else "missing_eye"].replace("{eye}", eye)
        for eye in open_eyes
        if eye not in ungraded
    ] + [words["ungraded"]] * bool(ungraded)
    own_plan = bool(signs & {Sign.PREGNANCY, Sign.EARLIER_LASER})
    plan = [words["specialist_plan"]] * own_plan

    if Sign.SUDDEN_LOSS in signs:
        outcome, advice = Outcome.SAME_DAY, [words["same_day"]]
    elif worst >= FIRST_URGENT or (worst >= FIRST_REFERABLE and not own_plan):
        outcome, advice = Outcome.REFER, [words[f"grade_{worst}"]]
    elif worst >= FIRST_REFERABLE or signs & {Sign.POOR_VISION, Sign.SYMPTOMS, Sign.MACULOPATHY}:
        outcome, advice = Outcome.REFER, [words["refer"], *plan]
    elif gaps or worst < 0:
        outcome, advice = Outcome.INCOMPLETE, [*gaps, *plan]
    elif own_plan:
        outcome, advice = Outcome.SPECIALIST, plan
    else:
        outcome, advice = Outcome.NO_REFERRAL, [words[f"grade_{worst}"]]
    return Conclusion(outcome, eyes, " ".join([*advice, words["always"]]))


def _eye(fields: Sequence[FundusFindings]) -> EyeResult:
    grades = [field.grade for field in fields if field.grade is not None]
    return EyeResult(max(grades, default=None), len(fields), len(fields) - len(grades))
