"""Ultrasound findings in words."""

from ..assessment import Wording, advice_for
from ..terms import Modality
from .findings import UltrasoundFindings


def word(findings: UltrasoundFindings) -> Wording:
    advice = advice_for(Modality.ULTRASOUND)
    if findings.outline is None:
        return Wording("Gallbladder not found", f"{advice['not_assessed']} {advice['always']}")
    if findings.mm_per_pixel:
        size, outcome = f"{findings.long_axis_mm:.0f} × {findings.short_axis_mm:.0f} mm", "measured"
    else:
        size, outcome = f"{findings.long_axis_px:.0f} × {findings.short_axis_px:.0f} pixels", "no_scale"
    size = f"at least {size}: it runs off the sector" if findings.runs_off_sector else size
    view = f" ({findings.view} view)" if findings.view else ""
    rule = width_rule(findings.distended)
    distended = f", {'not ' * (not findings.distended)}distended" * (findings.distended is not None)
    return Wording(f"Gallbladder {size}{distended}{view}", " ".join([rule.advice, advice[outcome], advice["always"]]))


def width_rule(distended: bool | None) -> Wording:
    advice = advice_for(Modality.ULTRASOUND)
    if distended is None:
        return Wording("Width rule: no answer", advice["width_unknown"])
    return Wording(f"Width rule: {'not ' * (not distended)}distended", advice["width_rule"])
