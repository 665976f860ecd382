"""How well a detector does: on organs and real stones, and on simulated stones in the same slices."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ..assessment import Request
from ..ct.assess import assess
from ..ct.detections import candidates
from ..ct.findings import CtFindings, Label
from ..geometry import Box, Spacing, greatest_diameter, trace
from ..intake.scan import Frames, Scan
from ..runtime.manifest import Figure
from ..runtime.model import Model
from ..simulation.stones import add_stones
from .ct_truth import GALLBLADDER, LIVER, as_hounsfield, marked_stones, stone_box
from .labels import LabelledSet, Row
from .metrics import Matched, Scorer, average_precision, mean

DRAWS_A_SLICE = 8
SIZES_MM = {"under 5 mm": (0, 5), "5 to 10 mm": (5, 10), "10 mm and more": (10, 1000)}


def measure(model: Model, data: LabelledSet, split: str) -> list[Figure]:
    score, rows, stones = Scorer(model.variant, split), data.split(split), marked_stones(data)
    matched: dict[Label, list[tuple[str, Matched]]] = defaultdict(list)
    for row in rows:
        found, mask = candidates(0, model.run(row.scan()), model.manifest), row.mask()
        for label, value in ((Label.GALLBLADDER, GALLBLADDER), (Label.LIVER, LIVER)):
            truth = Box.around(mask == value)
            boxes = [(each.score or 0, each.box) for each in found if each.label is label]
            matched[label].append((row.patient, Matched.of([truth] if truth else [], boxes)))

    gallbladders, with_stones, without = [], [], []
    for patient, slices in by_patient(rows).items():
        findings = _findings(model, series_of(slices))
        marks = [(index, mark) for index, row in enumerate(slices) for mark in stones.get(row.file, [])]
        if any((row.mask() == GALLBLADDER).any() for row in slices):
            gallbladders.append((patient, findings.stones is not None))
        if not marks:
            without.append((patient, bool(findings.stones)))
        elif all(mark["confidence"] != "possible" for _, mark in marks):
            with_stones.append((patient, any(_has_stone(findings, index, stone_box(mark)) for index, mark in marks)))

    return [
        *(score.figure(f"AP50, {label}", cases, average_precision) for label, cases in matched.items()),
        score.figure("Series whose gallbladder is found", gallbladders, mean),
        score.figure("Series with stones in which they are found", with_stones, mean),
        score.figure("Stone-free series with a false stone", without, mean),
        *_on_simulated_stones(model, [row for row in rows if row.file not in stones], score),
    ]


def by_patient(rows: Sequence[Row]) -> dict[str, list[Row]]:
    slices = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.number("slice")):
        slices[row.patient].append(row)
    return dict(slices)


def series_of(slices: Sequence[Row]) -> Scan:
    return Scan(
        Frames.of(np.stack([row.scan().frame() for row in slices])),
        spacing=Spacing(*[slices[0].number("mm_per_pixel")] * 2),
        positions_mm=tuple(row.number("slice") * row.number("slice_mm") for row in slices),
    )


def _findings(model: Model, scan: Scan) -> CtFindings:
    return assess(scan, model, Request(), lambda *_: None)[0]


def _has_stone(findings: CtFindings, index: int, box: Box) -> bool:
    near = box.grown(2)
    return any(
        each.label.is_stone and each.slice == index and near.contains(each.box.centre) for each in findings.detections
    )


def _on_simulated_stones(model: Model, rows: Sequence[Row], score: Scorer) -> list[Figure]:
    """One slice at a time, which is harder than a series: there a stone has several slices on which to be seen."""
    random = np.random.default_rng(0)
    seen, errors_mm = [], []
    for row in rows:
        lumen, mm_per_pixel = (row.mask() == GALLBLADDER).astype(np.uint8), row.number("mm_per_pixel")
        for _ in range(DRAWS_A_SLICE if lumen.any() else 0):
            hu = as_hounsfield(row.scan().frame())
            deposits = add_stones(random, hu, lumen, mm_per_pixel)
            if len(deposits) != 1 or deposits[0].layered or not (box := Box.around(deposits[0].mask)):
                continue
            scan = Scan(
                Frames.of(hu.astype(np.int16)[None]), hounsfield=True, spacing=Spacing(mm_per_pixel, mm_per_pixel)
            )
            findings, size_mm = _findings(model, scan), greatest_diameter(trace(deposits[0].mask)) * mm_per_pixel
            seen.append((row.patient, size_mm, _has_stone(findings, 0, box)))
            if findings.stones and seen[-1][2] and size_mm >= 5:
                errors_mm.append((row.patient, abs((findings.stones[0].size_mm or 0) - size_mm) <= 1.5))
    figures = []
    for name, (least, most) in SIZES_MM.items():
        cases = [(patient, found) for patient, size_mm, found in seen if least <= size_mm < most]
        figures.append(score.figure(f"Stones found on one slice, {name}", cases, mean, "synthetic"))
    return [*figures, score.figure("Stones from 5 mm measured within 1.5 mm", errors_mm, mean, "synthetic")]
