"""How well a segmenter does. A gallbladder that it misses counts as a Dice of 0."""

from collections.abc import Sequence
from statistics import fmean

import cv2
import numpy as np
from numpy.random import Generator

from ..assessment import Request
from ..geometry import Spacing, dice, fill
from ..geometry import measure as measure_shape
from ..intake.scan import Scan
from ..runtime.manifest import Figure
from ..runtime.model import Model
from ..simulation.gallbladder import DEPTH_MM, paint, place_distended
from ..steps.base import Picture
from ..steps.regions import FindSector
from ..steps.surround import to_grey
from ..terms import Array
from ..ultrasound.assess import assess
from ..ultrasound.click import proposed
from ..ultrasound.findings import UltrasoundFindings
from .intervals import Scorer
from .labels import Row
from .metrics import iou_of, mean
from .scoring import outline_of

CLICKS, DISTENDED_FRAMES, TOLERANCE_MM = 5, 60, 2


def measure(model: Model, frames: Sequence[tuple[Row, Array]], split: str) -> list[Figure]:
    """`frames` are rows with their true masks."""
    random = np.random.default_rng(0)
    overlaps, backgrounds, clicked, false_alarms = [], [], [], []
    for row, truth in frames:
        scan, size = row.scan(), truth.shape[::-1]
        outline = _findings(model, scan).outline
        if not truth.any():
            false_alarms.append((row.patient, outline is not None))
            continue
        found, run = fill(outline or (), *size), model.run(scan)
        overlaps.append((row.patient, dice(truth, found)))
        backgrounds.append((row.patient, (iou_of(overlaps[-1][1]) + iou_of(dice(truth == 0, found == 0))) / 2))
        outlines = (proposed(run, point) for point in _clicks(random, truth))
        clicked.append((row.patient, fmean(dice(truth, fill(each or (), *size)) for each in outlines)))

    empty = [row for row, truth in frames if not truth.any()]
    errors = [(row.patient, _error_on_distended(random, model, row)) for row in (empty * 2)[:DISTENDED_FRAMES]]
    score = Scorer(model.variant, split)
    return [
        score.figure("Dice, where there is a gallbladder", overlaps, mean),
        score.figure("IoU of the gallbladder", [(patient, iou_of(each)) for patient, each in overlaps], mean),
        score.figure("Mean IoU with the background", backgrounds, mean),
        score.figure("Frames without one that get an outline", false_alarms, mean),
        score.figure(f"Dice after one click, mean of {CLICKS} clicks a frame", clicked, mean),
        score.figure(
            f"Distended: short axis within {TOLERANCE_MM} mm, in a sector {DEPTH_MM} mm deep",
            [(patient, abs(error) <= TOLERANCE_MM) for patient, error in errors if error is not None],
            mean,
            "synthetic",
        ),
    ]


def _findings(model: Model, scan: Scan) -> UltrasoundFindings:
    return assess(scan, model, Request(), lambda *_: None)[0]


def _clicks(random: Generator, truth: Array) -> list[tuple[float, float]]:
    """Anywhere in the inner half of the lumen's depth."""
    depth = cv2.distanceTransform(truth.astype(np.uint8), cv2.DIST_L2, 3)
    return [(x + 0.5, y + 0.5) for y, x in random.choice(np.argwhere(depth >= depth.max() / 2), CLICKS).tolist()]


def _error_on_distended(random: Generator, model: Model, row: Row) -> float | None:
    """In mm, and infinite for a miss. None if the frame has no room for one."""
    picture = FindSector().apply(Picture(to_grey(row.scan().frame())))
    lumen = None if picture.mask is None else place_distended(random, picture.mask)
    if picture.mask is None or lumen is None:
        return None
    spacing = Spacing(*[DEPTH_MM / picture.height] * 2)
    painted = np.pad(paint(random, picture.pixels, picture.mask, lumen), 16)
    found = _findings(model, Scan.of(painted)).outline
    truth = measure_shape(outline_of(lumen), spacing)
    return measure_shape(found, spacing).short_axis - truth.short_axis if found else np.inf
