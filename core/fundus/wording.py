"""Fundus findings in words."""

from ..assessment import Wording, advice_for
from ..terms import Modality
from .findings import GRADES, FundusFindings


def word(findings: FundusFindings) -> Wording:
    advice = advice_for(Modality.FUNDUS)
    eye = f" ({findings.eye} eye)" if findings.eye else ""
    if findings.healthy is not None:
        outcome = "healthy" if findings.healthy else "unhealthy"
        return Wording(f"{outcome.capitalize()}, with no grade{eye}", f"{advice[outcome]} {advice['always']}")
    if findings.grade is None:
        return Wording(f"Cannot be graded{eye}", f"{advice['not_assessed']} {advice['always']}")
    summary = f"Grade {findings.grade}: {GRADES[findings.grade].lower()}{', referable' * bool(findings.referable)}{eye}"
    caveat = [] if findings.referable else [advice["one_photograph"]]
    return Wording(summary, " ".join([*caveat, advice[f"grade_{findings.grade}"], advice["always"]]))
