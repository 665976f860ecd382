"""What two answers for one scan are compared on."""

from .ct.findings import CtFindings
from .fundus.findings import FundusFindings
from .geometry import dice, fill
from .labelling import LabelFindings
from .result import Result
from .ultrasound.findings import UltrasoundFindings

LEAST_DICE = 0.8
YES_OR_NO = {True: "yes", False: "no", None: None}


def verdicts(result: Result) -> dict[str, str]:
    """The clinical result, question by question. A question that the model does not answer is left out."""
    found, answers = result.findings, dict[str, object]()
    match found:
        case FundusFindings():
            healthy = found.healthy if found.grade is None else found.grade == 0
            answers = {"Grade": found.grade, "Referable": YES_OR_NO[found.referable], "Healthy": YES_OR_NO[healthy]}
        case CtFindings() if found.stones is not None:
            answers = {"Stones seen": YES_OR_NO[bool(found.stones)], "Stones and layers": len(found.stones)}
        case UltrasoundFindings():
            answers = {"Distended": YES_OR_NO[found.distended]}
        case LabelFindings():
            answers = {"Label": found.label}
    return {
        "Assessed": result.status.replace("ok", "yes").replace("not_assessed", "no"),
        **{name: str(each) for name, each in answers.items() if each is not None},
    }


def overlap(first: Result, second: Result) -> float | None:
    """Dice, where both have an outline."""
    one, other = first.findings, second.findings
    if not (
        isinstance(one, UltrasoundFindings) and isinstance(other, UltrasoundFindings) and one.outline and other.outline
    ):
        return None
    size = [int(max(values)) + 2 for values in zip(*one.outline, *other.outline, strict=True)]
    return dice(fill(one.outline, *size), fill(other.outline, *size)) if one.frame == other.frame else 0


def disagreements(first: Result, second: Result) -> list[str]:
    one, other, shared = verdicts(first), verdicts(second), overlap(first, second)
    return [
        *(name for name in one if other.get(name, one[name]) != one[name]),
        *["Outline"] * (shared is not None and shared < LEAST_DICE),
    ]
