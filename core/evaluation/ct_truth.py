"""The true boxes of a labelled CT set: organs from its masks, the spine from bone, stones from `stones.csv`."""

from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from ..geometry import Box, largest_region
from ..simulation.camera import blurred
from ..steps.base import Picture
from ..steps.grey import Window
from ..steps.regions import FindBody
from ..steps.surround import disc, main_parts
from ..terms import Array
from .labels import LabelledSet, Row

GALLBLADDER, LIVER = 2, 5
BONE_GREY = 205
STORED = Window()
"""The window in which the set's pictures were saved."""


def as_hounsfield(grey: Array) -> Array:
    """float32 Hounsfield units. Air and bone, which the window clipped, get back enough range for wider ones."""
    hu = grey * np.float32((STORED.high_hu - STORED.low_hu) / 255) + STORED.low_hu
    hu -= 1750 * (blurred(grey < 4, 1.5) - 0.5).clip(0) * (grey < 8)
    hu += 700 * (blurred(grey > 248, 1.5) - 0.4).clip(0) * (grey > 240)
    return np.asarray(hu)


def marked_stones(data: LabelledSet) -> dict[Path, list[Row]]:
    """The rows of `stones.csv` for each slice."""
    stones = data.beside("stones.csv")
    by_slice = defaultdict(list)
    for row in stones.rows if stones else ():
        by_slice[row.file].append(row)
    return dict(by_slice)


def stone_box(row: Row) -> Box:
    return Box(*(row.number(name) for name in Box._fields))


def body_box(grey: Array) -> Box:
    return FindBody().apply(Picture(grey)).on_source


def spine_box(grey: Array, organs: Array, mm_per_pixel: float) -> Box | None:
    """Model-labelled: the bone near the midline, behind the middle of the body."""
    body = Box.around(largest_region(cv2.morphologyEx((grey > 40).astype(np.uint8), cv2.MORPH_CLOSE, disc(9))))
    if body is None:
        return None
    x, y = body.centre
    bone = ((grey > BONE_GREY) & (cv2.dilate(organs, disc(5)) == 0)).astype(np.uint8)
    near = np.zeros_like(bone)
    near[Box(x - 40 / mm_per_pixel, y - 22 / mm_per_pixel, x + 40 / mm_per_pixel, body.y1).window()] = 1
    solid = cv2.morphologyEx(cv2.morphologyEx(bone & near, cv2.MORPH_CLOSE, disc(7)), cv2.MORPH_OPEN, disc(3))
    return Box.around(main_parts(solid, 0.15))
