"""What a grader finds in one photograph."""

import re
from typing import Literal

from ..assessment import Findings, Value
from ..terms import Eye, bare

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
_SPELLINGS = (
    "0|no(apparent)?(diabetic)?(dr|retinopathy)|none|normal|healthy",
    *(
        f"{grade}|{word}(npdr|dr|nonproliferative(dr)?)?"
        for grade, word in enumerate(("mild", "moderate", "severe"), 1)
    ),
    "4|pdr|proliferat(iv)?e(dr)?",
)


def grade_named(text: str) -> int | None:
    """The grade that "2", "2.0", "Grade 2", "Moderate NPDR" or "2 - moderate" stands for."""
    name = re.sub(r"^(grade|level)", "", bare(re.sub(r"[.,]0+$", "", text)))
    if re.search(r"\d[.,]\d|^-", re.sub(r"[.,]0+$", "", text)):
        return None
    found = (
        grade
        for grade, spelling in enumerate(_SPELLINGS)
        if re.fullmatch(f"{spelling}|{grade}(?!\\d)({spelling})", name)
    )
    return next(found, None)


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
