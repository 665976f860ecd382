"""What a grader finds in one photograph."""

from typing import Literal

from ..assessment import Findings
from ..terms import Eye

GRADES = (
    "No apparent retinopathy",
    "Mild non-proliferative",
    "Moderate non-proliferative",
    "Severe non-proliferative",
    "Proliferative",
)
"""The International Clinical Diabetic Retinopathy scale."""
FIRST_REFERABLE = 2


class FundusFindings(Findings):
    kind: Literal["fundus"] = "fundus"
    eye: Eye | None = None
    grade: int | None = None
    probabilities: tuple[float, ...] | None = None
    referable: bool | None = None
    referable_probability: float | None = None
