"""A single-shot detector's prediction layers, how boxes are given to anchors, and the loss."""

from collections.abc import Callable, Sequence

import keras
import numpy as np
import tensorflow as tf

from ..geometry import Box
from ..runtime.anchors import AnchorLevel, encode_boxes
from ..terms import Array
from .layers import Tensor, as_output

POSITIVE_FIT, IGNORED_FIT = 0.7, 0.4


def predictions(
    maps: Sequence[Tensor], levels: Sequence[AnchorLevel], classes: int, layer: Callable[..., Tensor]
) -> dict[str, Tensor]:
    """`scores` (logits) and `offsets` for every anchor."""

    def head(width: int, start_bias: float) -> Tensor:
        parts = [
            layer(features, len(level.sizes_px) * width, start_gain=0.1, start_bias=start_bias)
            for features, level in zip(maps, levels, strict=True)
        ]
        rows = [keras.layers.Reshape((int(np.prod(part.shape[1:])) // width, width))(part) for part in parts]
        # XNNPACK joins at most four tensors at once.
        while len(rows) > 1:
            rows = [keras.layers.Concatenate(axis=1)(rows[:4]), *rows[4:]]
        return as_output(rows[0])

    return {"scores": head(classes, -5), "offsets": head(4, 0)}


def assign(objects: Sequence[tuple[int, Box]], anchors: Array, classes: int) -> dict[str, Array]:
    """Give each object the anchors nearest to it in place and shape. Overlap alone finds none for a small stone."""
    scores = np.zeros((len(anchors), classes), np.float32)
    counted, offsets, share = np.ones_like(scores), np.zeros_like(anchors), np.zeros(len(anchors), np.float32)
    for label, box in sorted(objects, key=lambda each: -each[1].width * each[1].height):
        size = np.array([box.width, box.height])
        shared = np.minimum(anchors[:, 2:], size).prod(axis=1)
        likeness = shared / (anchors[:, 2:].prod(axis=1) + size.prod() - shared)
        fit = likeness * np.exp(-np.square((anchors[:, :2] - box.centre) / (0.2 * size + 4)).sum(axis=1) / 2)
        fit /= fit.max()
        positive = fit >= POSITIVE_FIT
        counted[(fit >= IGNORED_FIT) & (scores[:, label] == 0), label] = 0
        # An anchor has one box, and the smaller object takes it.
        scores[positive] = 0
        scores[positive, label] = counted[positive, label] = 1
        near = positive | ((fit >= IGNORED_FIT) & ~scores.any(axis=1))
        offsets[near] = encode_boxes(np.array(box), anchors[near])
        share[near] = 1 / near.sum()
        counted[positive, label] = (4 / positive.sum()) ** 0.7
    return {"scores": scores, "counted": counted, "offsets": offsets, "share": share}


def detection_loss(outputs: dict[str, Tensor], targets: dict[str, Tensor]) -> Tensor:
    """Focal loss on the scores and smooth L1 on the offsets, for each picture."""
    truth, logits = targets["scores"], outputs["scores"]
    focal = tf.nn.sigmoid_cross_entropy_with_logits(truth, logits) * tf.square(truth - tf.sigmoid(logits))
    distance = keras.losses.huber(targets["offsets"], outputs["offsets"], delta=0.3) / 0.3
    scores = tf.reduce_sum(focal * targets["counted"], axis=(1, 2)) / 6
    return tf.reduce_mean(scores + 0.7 * tf.reduce_sum(distance * targets["share"], axis=1))
