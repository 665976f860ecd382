"""How well a detector does on whole series: as they are, with simulated stones, and as other pictures."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..assessment import Request
from ..ct.assess import assess
from ..ct.findings import CtFindings
from ..geometry import Box, Spacing, resize
from ..intake.scan import Frames, Scan
from ..runtime.manifest import Figure
from ..runtime.model import Model
from ..simulation.stones_3d import Planted, plant
from ..steps.grey import windowed
from ..terms import Array
from .ct_truth import (
    GALLBLADDER,
    ORGANS,
    as_hounsfield,
    as_series,
    body_box,
    marked_stones,
    organ_boxes,
    shown_boxes,
    stone_box,
)
from .intervals import Scorer
from .labels import LabelledSet, Row
from .metrics import Pair, Ranking, average_precision, matched, mean

STONES_A_SLICE = 2
LEAST_MM, TOLERANCE_MM = 5, 1.5
GROUPS: dict[str, Callable[[Planted], bool]] = {
    "from 5 mm": lambda stone: stone.diameter_mm >= LEAST_MM,
    "3 to 5 mm": lambda stone: stone.diameter_mm < LEAST_MM,
    "5 to 10 mm": lambda stone: LEAST_MM <= stone.diameter_mm < 10,
    "from 10 mm": lambda stone: stone.diameter_mm >= 10,
    "from 5 mm, 80 to 200 HU above bile": lambda stone: stone.diameter_mm >= LEAST_MM and stone.contrast_hu < 200,
    "from 5 mm, over 200 HU above bile": lambda stone: stone.diameter_mm >= LEAST_MM and stone.contrast_hu >= 200,
}
WINDOWS_HU = ((-160, 240), (-125, 225), (-200, 300), (-45, 155))
SIDES_PX = (350, 1024)


def measure(model: Model, data: LabelledSet, split: str) -> list[Figure]:
    score, stones = Scorer(model.variant, split), marked_stones(data)
    images: list[tuple[str, list[Pair]]] = []
    gallbladders, with_stones, without, trials, same = [], [], [], [], []
    for patient, slices in by_patient(data.split(split)).items():
        findings, masks = _findings(model, series_of(slices)), [row.mask() for row in slices]
        images += [(patient, matched(organ_boxes(mask), shown_boxes(findings, at))) for at, mask in enumerate(masks)]
        marks = [(index, mark) for index, row in enumerate(slices) for mark in stones.get(row.file, [])]
        if not marks:
            without.append((patient, bool(findings.stones)))
        elif all(mark["confidence"] != "possible" for _, mark in marks):
            with_stones.append((patient, any(_has_stone(findings, index, stone_box(mark)) for index, mark in marks)))
        if showing := [index for index, mask in enumerate(masks) if (mask == GALLBLADDER).any()]:
            gallbladders.append((patient, findings.stones is not None))
            near = slices[max(0, showing[0] - 1) : showing[-1] + 2]
            same += [(patient, each) for each in _as_other_pictures(model, near)]
            trials += [] if marks else [(patient, each) for each in _with_simulated_stones(model, near)]

    def of_trials(name: str, value: Callable[[Trial], float], wanted: Callable[[Trial], bool]) -> Figure:
        return score.figure(name, [(who, value(each)) for who, each in trials if wanted(each)], mean, "synthetic")

    def ap50(label: str) -> Figure:
        return score.figure(f"AP50, {label}", images, lambda cases: average_precision(Ranking.of(cases, label)))

    def found(name: str) -> Figure:
        return of_trials(f"Stones found, {name}", lambda each: each.found, lambda each: GROUPS[name](each.stone))

    return [
        *map(ap50, ORGANS),
        score.figure("Series whose gallbladder is found", gallbladders, mean),
        score.figure("Series with real stones in which they are found", with_stones, mean),
        score.figure("Stone-free series with a false stone", without, mean),
        *(
            score.figure(
                f"Same outcome in another window, crop or size, by {name}",
                [(patient, each.same) for patient, each in same if each.whole is whole],
                mean,
            )
            for name, whole in (("series", True), ("single slice", False))
        ),
        *map(found, GROUPS),
        of_trials("False stones a series", lambda each: each.false_stones, lambda _: True),
        of_trials(
            f"Found stones from {LEAST_MM} mm measured within {TOLERANCE_MM} mm",
            lambda each: abs(each.error_mm) <= TOLERANCE_MM,
            lambda each: each.found and each.stone.diameter_mm >= LEAST_MM,
        ),
    ]


def by_patient(rows: Sequence[Row]) -> dict[str, list[Row]]:
    slices = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.number("slice")):
        slices[row.patient].append(row)
    return dict(slices)


def series_of(slices: Sequence[Row]) -> Scan:
    scan = as_series([row.scan() for row in slices], [row.number("slice") * row.number("slice_mm") for row in slices])
    return replace(scan, spacing=Spacing(*[slices[0].number("mm_per_pixel")] * 2))


def _findings(model: Model, scan: Scan) -> CtFindings:
    return assess(scan, model, Request(), lambda *_: None)[0]


def _has_stone(findings: CtFindings, index: int, box: Box) -> bool:
    near = box.grown(2)
    return any(
        each.label.is_stone and each.slice == index and near.contains(each.box.centre) for each in findings.detections
    )


@dataclass(frozen=True)
class Trial:
    stone: Planted
    found: bool
    false_stones: int
    """A stone that is counted twice is one of these."""
    error_mm: float


def _with_simulated_stones(model: Model, slices: Sequence[Row]) -> list[Trial]:
    random, scan, trials = np.random.default_rng(0), series_of(slices), []
    clean = np.stack([as_hounsfield(scan.frame(index)) for index in range(len(slices))])
    lumen = np.stack([row.mask() == GALLBLADDER for row in slices])
    voxel_mm = (slices[0].number("slice_mm"), slices[0].number("mm_per_pixel"), slices[0].number("mm_per_pixel"))
    for _ in range(STONES_A_SLICE * len(slices)):
        hu = clean.copy()
        if stone := plant(random, hu, lumen, voxel_mm):
            findings = _findings(model, replace(scan, frames=Frames.of(hu.astype(np.int16)), hounsfield=True))
            found = any(_has_stone(findings, index, box) for index, box in stone.boxes.items())
            sizes = [each.size_mm or 0 for each in findings.stones or () if stone.boxes.keys() & set(each.slices)]
            error_mm = max(sizes, default=0) - stone.diameter_mm
            trials.append(Trial(stone, found, len(findings.stones or ()) - found, error_mm))
    return trials


@dataclass(frozen=True)
class Repeat:
    whole: bool
    same: bool


def _as_other_pictures(model: Model, slices: Sequence[Row]) -> list[Repeat]:
    """The series, and every third slice of it alone, as 8-bit pictures with no scale."""
    greys = [row.scan().frame() for row in slices]
    body = body_box(greys[len(greys) // 2]).grown(12).window()
    versions = [
        *([windowed(as_hounsfield(grey), *window) for grey in greys] for window in WINDOWS_HU),
        *([resize(grey, side, round(side * len(grey) / grey.shape[1])) for grey in greys] for side in SIDES_PX),
        [grey[body] for grey in greys],
    ]

    def outcomes(pictures: Sequence[Array]) -> list[bool | None]:
        scans = (Scan(Frames.of(np.stack(each))) for each in (pictures, *([one] for one in pictures[1::3])))
        return [None if (stones := _findings(model, scan).stones) is None else bool(stones) for scan in scans]

    expected = outcomes(greys)
    return [
        Repeat(index == 0, outcome == expected[index])
        for version in versions
        for index, outcome in enumerate(outcomes(version))
    ]
