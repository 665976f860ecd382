"""How well a segmenter does. A gallbladder that it misses counts as a Dice of 0."""

from collections.abc import Sequence

from ..assessment import Request
from ..geometry import fill
from ..runtime.manifest import Figure
from ..runtime.model import Model
from ..terms import Array
from ..ultrasound.assess import assess
from .labels import Row
from .metrics import Scorer, dice, mean


def measure(model: Model, frames: Sequence[tuple[Row, Array]], split: str) -> list[Figure]:
    """`frames` are rows with their true masks."""
    overlaps, false_alarms = [], []
    for row, truth in frames:
        outline = assess(row.scan(), model, Request(), lambda *_: None)[0].outline
        if truth.any():
            overlaps.append((row.patient, dice(truth, fill(outline or (), *truth.shape[::-1]))))
        else:
            false_alarms.append((row.patient, outline is not None))
    score = Scorer(model.variant, split)
    return [
        score.figure("Dice, where there is a gallbladder", overlaps, mean),
        score.figure("IoU of the gallbladder", [(patient, each / (2 - each)) for patient, each in overlaps], mean),
        score.figure("Frames without one that get an outline", false_alarms, mean),
    ]
