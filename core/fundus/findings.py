"""What a grader finds in one photograph."""

from typing import Literal

from ..assessment import Findings, Value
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
TREE = (4, 3, 2, 1)
"""The grade that each network of the Inception tree tells from normal, in the order in which they are asked."""


class Node(Value):
    """One question on the way through the tree."""

    against_grade: int
    normal: bool


class FundusFindings(Findings):
    kind: Literal["fundus"] = "fundus"
    eye: Eye | None = None
    grade: int | None = None
    probabilities: tuple[float, ...] | None = None
    referable: bool | None = None
    referable_probability: float | None = None
    healthy: bool | None = None
    """The answer of a tree, which gives no grade."""
    path: tuple[Node, ...] = ()
