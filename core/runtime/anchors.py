"""SSD's default boxes, and the coding of a box as an offset from one (Liu et al. 2016)."""

import math
from functools import lru_cache

import numpy as np
from pydantic import BaseModel, ConfigDict

from ..terms import Array

VARIANCES = np.array([0.1, 0.1, 0.2, 0.2], np.float32)


class AnchorLevel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")
    stride_px: int
    sizes_px: tuple[tuple[float, float], ...]


@lru_cache(maxsize=16)
def anchors_of(levels: tuple[AnchorLevel, ...], width: int, height: int) -> Array:
    """Centre x, centre y, width and height of each anchor: by level, then row, column and size."""
    anchors = []
    for level in levels:
        cells = (math.ceil(side / level.stride_px) for side in (height, width))
        rows, columns, sizes = np.indices((*cells, len(level.sizes_px)))
        centres = (np.stack([columns, rows], axis=-1) + 0.5) * level.stride_px
        anchors.append(np.concatenate([centres, np.array(level.sizes_px)[sizes]], axis=-1).reshape(-1, 4))
    return np.concatenate(anchors).astype(np.float32)


def encode_boxes(boxes: Array, anchors: Array) -> Array:
    centres, sizes = (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]
    offsets = np.hstack([(centres - anchors[:, :2]) / anchors[:, 2:], np.log(sizes / anchors[:, 2:])])
    return np.asarray(offsets / VARIANCES)


def decode_boxes(offsets: Array, anchors: Array) -> Array:
    offsets = offsets * VARIANCES
    centres, sizes = anchors[:, :2] + offsets[:, :2] * anchors[:, 2:], np.exp(offsets[:, 2:]) * anchors[:, 2:]
    return np.hstack([centres - sizes / 2, centres + sizes / 2])
