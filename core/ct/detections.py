"""A detector's outputs to boxes on one slice, and boxes on neighbouring slices to tracks."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from ..geometry import Box, box_ious
from ..runtime.anchors import anchors_of, decode_boxes
from ..runtime.manifest import Manifest
from ..runtime.model import Run, sigmoid
from .findings import Detection, Label

LEAST_SCORE = 0.05
MOST_STONES = 20
STEADYING_MM = 5


def candidates(index: int, run: Run, manifest: Manifest) -> list[Detection]:
    """Every box worth a thought, in source pixels: at most one for each organ."""
    height, width, _ = manifest.input_shape
    logits = run.outputs["scores"]
    kept = np.unique(np.flatnonzero(logits > np.log(LEAST_SCORE / (1 - LEAST_SCORE))) // logits.shape[1])
    if manifest.adapter:
        boxes = run.outputs["boxes"][kept]
    else:
        boxes = decode_boxes(run.outputs["offsets"][kept], anchors_of(manifest.anchors, width, height)[kept])
    boxes, scores = run.prepared.picture.placement.to_source(boxes), sigmoid(logits[kept])
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    labels = [Label(name) for name in manifest.labels]
    source = run.prepared.stages[0].picture.on_source

    found = []
    # The two kinds of stone compete for the same boxes.
    stones = [column for column, label in enumerate(labels) if label.is_stone]
    for columns in (*([column] for column in range(len(labels)) if column not in stones), stones):
        left = scores[:, columns].max(axis=1, initial=0)
        for _ in range(MOST_STONES if columns is stones else 1):
            if left.max(initial=0) < LEAST_SCORE:
                break
            best = int(left.argmax())
            overlap = box_ious(boxes[best : best + 1], boxes)[0]
            weights = left**2 * (overlap > 0.6)
            box = Box(*(weights @ boxes / weights.sum()).round(1).tolist())
            label = labels[columns[int(scores[best, columns].argmax())]]
            box = box.clipped(source.x1, source.y1)
            if box.width > 0 and box.height > 0:
                found.append(Detection(slice=index, label=label, box=box, score=round(float(left[best]), 4)))
            left[(overlap > 0.25) | ((centres >= boxes[best, :2]) & (centres <= boxes[best, 2:])).all(axis=1)] = 0
    return found


def tracks(detections: Iterable[Detection], gaps: Sequence[int], *, reach: int = 1) -> list[list[Detection]]:
    """Chains of boxes that overlap from slice to slice. `reach` 2 bridges a slice on which the box was missed."""
    by_slice = defaultdict(list)
    for detection in detections:
        by_slice[detection.slice].append(detection)
    chains: list[list[Detection]] = []
    for index in sorted(by_slice):
        ends = [chain for chain in chains if 0 < index - chain[-1].slice <= reach]
        ends = [chain for chain in ends if not any(chain[-1].slice <= gap < index for gap in gaps)]
        waiting = by_slice[index]
        # The best match first, and one box a slice for each chain, so that stones side by side stay two.
        matches = [(_overlap(chain[-1], each), chain, each) for chain in ends for each in waiting]
        for overlap, chain, detection in sorted(matches, key=lambda match: -match[0]):
            if overlap > 0 and chain[-1].slice < index and detection in waiting:
                chain.append(detection)
                waiting.remove(detection)
        chains += [[detection] for detection in waiting]
    return chains


def steadied(chain: Sequence[Detection], positions_mm: Sequence[float]) -> list[Detection]:
    """Each box averaged with those on the slices near it. For a large organ, which changes little between them."""
    places, boxes = np.array([positions_mm[each.slice] for each in chain]), np.array([each.box for each in chain])
    scores = np.square([each.score or 0 for each in chain])
    weights = (scores * np.exp(-np.square((places - place) / STEADYING_MM)) for place in places)
    return [
        each.model_copy(update={"box": Box(*(own @ boxes / own.sum()).round(1).tolist())})
        for each, own in zip(chain, weights, strict=True)
    ]


def _overlap(first: Detection, second: Detection) -> float:
    return float(box_ious(np.array([first.box]), np.array([second.box]))[0, 0])


def best_score(detections: Iterable[Detection]) -> float:
    return max((detection.score or 0 for detection in detections), default=0)
