"""One example's truth against a model's answer."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..assessment import Value
from ..ct.findings import CtFindings
from ..errors import RefusedError
from ..fundus.findings import FundusFindings
from ..geometry import Box, Outline, Spacing, dice, fill, measure, trace
from ..labelling import LabelFindings
from ..result import Result
from ..terms import Array, Status
from ..ultrasound.findings import UltrasoundFindings
from .classes import GALLBLADDER, Classes, Kind
from .ct_truth import ORGANS, organ_boxes, shown_boxes
from .data_set import Example
from .labels import read_mask
from .metrics import Pair, iou_of, matched

LEFT_OUT = "left_out"


class Answer(Value):
    """A result with the size of its scan, which is all that scoring needs of the pixels."""

    result: Result
    size: tuple[int, int] = (0, 0)


class Outcome(NamedTuple):
    status: str
    """A `Status`, or `LEFT_OUT` where the truth cannot be used."""
    reason: str = ""
    pairs: tuple[Pair, ...] = ()
    chances: tuple[float, ...] = ()
    measures: dict[str, float] | None = None
    time_ms: float | None = None


def why_no_truth(example: Example, classes: Classes) -> str | None:
    if classes.kind is Kind.CLASSES and example.label not in classes.meanings:
        return (
            f"Its label {example.label!r} is not one of: {', '.join(classes.labels)}."
            if example.label
            else "It has no label."
        )
    if classes.kind is Kind.OUTLINES and not example.mask and example.outline is None:
        return "It has no mask."
    # Boxes from `stones.csv` alone say nothing of the organs.
    organs_elsewhere = (
        example.size is None and not example.boxes and not example.case_id and classes.meanings.keys() >= ORGANS.keys()
    )
    if classes.kind is Kind.BOXES and not example.mask and (example.boxes is None or organs_elsewhere):
        return "It has no mask."
    return None


def score(example: Example, folder: Path, classes: Classes, answer: Answer, frame: int) -> Outcome:
    """A gallbladder that a detector or a segmenter does not find is a miss, and is scored as one."""
    result, found = answer.result, answer.result.findings
    outcome = Outcome(result.status.value, result.reason or "")
    if found is None or (classes.kind is Kind.CLASSES and result.status is not Status.OK):
        return outcome
    outcome = outcome._replace(time_ms=round(result.model_ms / getattr(found, "slice_count", 1), 2))
    try:
        if isinstance(found, CtFindings):
            return outcome._replace(
                pairs=_of_boxes(true_boxes(example, folder, answer.size), found, frame, example, classes)
            )
        if isinstance(found, UltrasoundFindings):
            pair, measures = _of_outline(true_lumen(example, folder, answer.size), found)
            return outcome._replace(pairs=(pair,), measures=measures)
    except RefusedError as error:
        return Outcome(LEFT_OUT, str(error))
    given, chances = _of_class(found, classes)
    pair = Pair(classes.meanings[example.label], classes.labels[given], chances[given] if chances else 0)
    return outcome._replace(pairs=(pair,), chances=chances)


def true_boxes(example: Example, folder: Path, size: tuple[int, int]) -> list[tuple[str, Box]]:
    zoom = np.tile(np.divide(size, example.size or size), 2)
    boxes = [(name, Box(*(zoom * box).tolist())) for name, box in example.boxes or ()]
    if not example.mask:
        return boxes
    mask = _mask(example, folder, size)
    if mask.max() == 255:
        raise RefusedError("Its mask is white on black. A CT mask has 2 for the gallbladder and 5 for the liver.")
    return [*organ_boxes(mask), *boxes]


def true_lumen(example: Example, folder: Path, size: tuple[int, int]) -> Array:
    if example.outline is not None:
        return fill(example.outline, *size)
    mask = _mask(example, folder, size)
    # A white mask that was saved as JPEG has grey specks around it.
    return np.asarray(mask >= (128 if mask.max() > 200 else 1))


def outline_of(mask: Array) -> Outline:
    return tuple((x, y) for x, y in trace(mask).tolist())


def _mask(example: Example, folder: Path, size: tuple[int, int]) -> Array:
    mask = read_mask(folder / example.mask)
    if mask.shape[::-1] != size:
        raise RefusedError(f"Its mask is {mask.shape[1]} × {len(mask)} pixels, and the image {size[0]} × {size[1]}.")
    return mask


def _of_class(found: FundusFindings | LabelFindings, classes: Classes) -> tuple[int, tuple[float, ...]]:
    if isinstance(found, LabelFindings):
        return found.labels.index(str(found.label)), found.probabilities or ()
    if found.grade is None:
        return int(not found.healthy), ()
    chances = np.bincount(classes.of_grade, found.probabilities).round(6)
    return classes.of_grade[found.grade], tuple(chances.tolist())


def _of_boxes(
    truths: list[tuple[str, Box]], found: CtFindings, frame: int, example: Example, classes: Classes
) -> tuple[Pair, ...]:
    unscored = {None, *map(classes.of_box, example.unsure)}
    return tuple(
        matched(
            [(str(label), box) for name, box in truths if (label := classes.of_box(name)) not in unscored],
            [
                (str(label), box, sure)
                for name, box, sure in shown_boxes(found, frame)
                if (label := classes.of_box(name)) not in unscored
            ],
        )
    )


def _of_outline(truth: Array, found: UltrasoundFindings) -> tuple[Pair, dict[str, float]]:
    pair = Pair(GALLBLADDER * bool(truth.any()), GALLBLADDER * bool(found.outline), found.confidence or 0)
    if not pair.truth:
        return pair, {}
    overlap = dice(truth, fill(found.outline or (), *truth.shape[::-1]))
    measures = {"dice": overlap, "iou": iou_of(overlap)}
    if found.outline and len(outline := outline_of(truth)) > 2:
        measures["dice_where_found"] = overlap
        true, given = (measure(each, found.mm_per_pixel or Spacing(1, 1)) for each in (outline, found.outline))
        for name in ("long_axis", "short_axis", "area"):
            error = abs(getattr(given, name) - getattr(true, name))
            measures[f"{name}_error_percent"] = 100 * error / (getattr(true, name) or math.inf)
            if found.mm_per_pixel and name != "area":
                measures[f"{name}_error_mm"] = error
    return pair, {name: round(value, 6) for name, value in measures.items()}
