"""Between a .tflite file from elsewhere and the tensors that each task expects."""

import numpy as np

from ..terms import Array
from .manifest import Adapter, Layout, Manifest, Task

SURE = 1e-6


def scaled(pixels: Array, adapter: Adapter) -> Array:
    """uint8 rows, columns and channels as the real numbers that the file was trained on."""
    values = (pixels.astype(np.float32) - np.array(adapter.mean, np.float32)) / np.array(adapter.deviation, np.float32)
    values = values[..., ::-1] if adapter.blue_first else values
    return np.asarray(values.transpose(2, 0, 1) if adapter.channels_first else values)


def adapted(tensors: list[Array], manifest: Manifest) -> dict[str, Array]:
    """`tensors` are the file's outputs in its own order, as float32 and without the batch axis."""
    adapter = manifest.adapter
    assert adapter is not None
    scores, boxes = parts([tensors[place] for place in adapter.outputs], adapter.layout, adapter.classes)
    logits = _logits(scores, adapter, exclusive=boxes is None)
    if manifest.task is Task.SEGMENT:
        own = np.isin(np.arange(logits.shape[-1]), adapter.columns)
        inside, outside = (np.logaddexp.reduce(logits[..., each], axis=-1, keepdims=True) for each in (own, ~own))
        return {"lumen": inside - outside}
    if boxes is None:
        return {next(iter(manifest.outputs)): logits[list(adapter.columns)]}
    height, width, _ = manifest.input_shape
    if adapter.box_order == "cxcywh":
        boxes = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])
    boxes = boxes[:, [1, 0, 3, 2]] if adapter.box_order == "yxyx" else boxes
    boxes = boxes if adapter.boxes_in_pixels else boxes * (width, height, width, height)
    real = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    return {"scores": logits[real][:, list(adapter.columns)], "boxes": boxes[real]}


def parts(tensors: list[Array], layout: Layout, classes: int) -> tuple[Array, Array | None]:
    """The scores, with the classes on the last axis, and a detector's boxes."""
    first = tensors[0]
    if layout is Layout.VECTOR:
        return first.ravel(), None
    if layout in (Layout.MAP, Layout.MAP_CHANNELS_FIRST):
        return np.atleast_3d(first) if layout is Layout.MAP else first.transpose(1, 2, 0), None
    if layout is Layout.BOXES_AND_SCORES:
        return tensors[1], first
    if layout is Layout.POST_PROCESSED:
        _, kinds, scores, count = tensors
        counted = np.arange(len(scores)) < count
        return (kinds[:, None].round() == np.arange(classes)) * np.where(counted, scores, 0)[:, None], first
    rows = first if first.shape[1] in (classes + 4, classes + 5) else first.T
    # With a fifth number, YOLO gives the chance of any object apart from that of each class.
    return rows[:, -classes:] * rows[:, 4:-classes].prod(axis=1, keepdims=True), rows[:, :4]


def _logits(scores: Array, adapter: Adapter, *, exclusive: bool) -> Array:
    """One number for two exclusive classes speaks of the second."""
    alone = exclusive and scores.shape[-1] == 1
    if adapter.gives_chances:
        chances = scores.clip(SURE, 1 - SURE)
        scores = np.log(chances if exclusive and not alone else chances / (1 - chances))
    return np.concatenate([np.zeros_like(scores), scores], axis=-1) if alone else scores
