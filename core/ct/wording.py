"""CT findings in words."""

from ..assessment import Wording, advice_for
from ..terms import Modality
from .findings import NOT_PLACED, NOT_SOUGHT, CtFindings, Label


def size_band(size_mm: float) -> str:
    return "small" if size_mm < 10 else "medium" if size_mm <= 20 else "large"


def word(findings: CtFindings) -> Wording:
    advice = advice_for(Modality.CT)
    if findings.stones is None:
        summary, outcome = (
            "Stones not assessed" if findings.reason in (NOT_SOUGHT, NOT_PLACED) else "Gallbladder not found",
            "not_assessed",
        )
    elif findings.stones:
        summary, outcome = _stones(findings), "stones"
    else:
        slices = "slice" if findings.slice_count == 1 else f"{findings.slice_count} slices"
        summary, outcome = (
            "No stone seen" + f" on the {slices} supplied" * (not findings.gallbladder_covered),
            "no_stones",
        )
    return Wording(summary, f"{advice[outcome]} {advice['always']}")


def _stones(findings: CtFindings) -> str:
    stones = [stone for stone in findings.stones or () if stone.kind is Label.GRANULAR_STONE]
    parts = []
    if stones:
        parts.append("1 stone" if len(stones) == 1 else f"{len(stones)} stones")
        if largest_mm := max(stone.size_mm or 0 for stone in stones):
            parts[0] += f", {'the largest ' * (len(stones) > 1)}{largest_mm:g} mm ({size_band(largest_mm)})"
    if len(stones) < len(findings.stones or ()):
        parts.append("a layer of sand or sludge")
    summary = ", and ".join(parts)
    return summary[0].upper() + summary[1:]
