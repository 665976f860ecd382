"""A result in words and figures, the same wherever it is shown."""

from core.ct.findings import CtFindings, Label, Stone
from core.fundus.findings import GRADES, FundusFindings, Node
from core.labelling import LabelFindings
from core.result import Result
from core.ultrasound.findings import UltrasoundFindings

from . import text
from .viewing import length


def show_result(result: Result) -> None:
    findings = result.findings
    assert findings is not None
    positive = getattr(findings, "referable", None) or getattr(findings, "stones", None)
    positive = positive or getattr(findings, "healthy", None) is False
    if findings.reason:
        text.notice("warning", findings.reason, f"Not assessed. {result.summary}")
    else:
        sure = f"Confidence {findings.confidence:.0%}" if findings.confidence else ""
        text.notice(
            "warning" if positive else "info",
            "Corrected by the user" if result.corrected else sure,
            str(result.summary),
        )
        match findings:
            case FundusFindings() if findings.path:
                text.table(map(_node, findings.path), ("Path through the tree", "Answer"))
            case FundusFindings() if findings.probabilities:
                _grades(findings)
            case CtFindings() if findings.stones:
                text.table(map(_stone, findings.stones), ("Finding", "Size", "Density", "Slices"))
            case UltrasoundFindings():
                _sizes(findings)
            case LabelFindings():
                chances = sorted(zip(findings.probabilities or (), findings.labels, strict=True), reverse=True)
                text.table((label, chance, f"{chance:.0%}") for chance, label in chances[:10])
    if result.distances:
        text.table(
            (f"Calliper {n}", length(each.length_mm, each.length_px)) for n, each in enumerate(result.distances, 1)
        )
    text.plain(str(result.advice))
    for note in result.notes:
        text.notice("warning", note)


def show_provenance(result: Result) -> None:
    """Which file gave the answer, how long each stage took, and what was left out."""
    assert result.model is not None
    timings = ", ".join(f"{name.replace('_', ' ')} {ms:,.1f}" for name, ms in result.timings_ms.items())
    second_look = f"\nSecond look {result.model.second_look}" * bool(result.model.second_look)
    text.aside(f"Model {result.model}{second_look}\nTime in ms: {timings}")
    if result.set_aside:
        lines = [f"{each.file}: {each.reason}" for each in result.set_aside]
        text.aside(
            "\n".join(["Set aside:", *lines[:12], *([f"and {len(lines) - 12} more"] if len(lines) > 12 else [])])
        )


def _grades(findings: FundusFindings) -> None:
    chances = findings.probabilities or ()
    rows = [(f"{grade} {GRADES[grade]}", chance, f"{chance:.0%}") for grade, chance in enumerate(chances)]
    referable = findings.referable_probability or 0.0
    text.table([*rows, ("Referable (2 to 4)", referable, f"{referable:.0%}")])
    if findings.referable and referable < 0.5 and chances[findings.grade or 0] < max(chances):
        text.aside("Referral starts below 50%, so that few eyes with disease are missed.")


def _node(node: Node) -> tuple[str, str]:
    return f"Normal, or {GRADES[node.against_grade].lower()}?", "Normal" if node.normal else "Not normal"


def _stone(stone: Stone) -> tuple[str, ...]:
    first, last = stone.slices[0] + 1, stone.slices[-1] + 1
    return (
        "Stone" if stone.kind is Label.GRANULAR_STONE else "Sand or sludge",
        length(stone.size_mm, stone.size_px),
        "no HU" if stone.density_hu is None else f"{stone.density_hu:.0f} HU",
        str(first) if first == last else f"{first} to {last}",
    )


def _sizes(findings: UltrasoundFindings) -> None:
    bound = "at least " * findings.runs_off_sector
    area = f"{findings.area_px:,.0f} px²" if findings.area_mm2 is None else f"{findings.area_mm2:,.0f} mm²"
    text.table(
        [
            ("Long axis", bound + length(findings.long_axis_mm, findings.long_axis_px)),
            ("Short axis", bound + length(findings.short_axis_mm, findings.short_axis_px)),
            ("Area", bound + area),
            ("Eccentricity", f"{findings.eccentricity:.2f}"),
        ]
    )
