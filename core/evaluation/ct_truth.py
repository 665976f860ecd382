"""The true boxes of a labelled CT set: organs from its masks, the spine from bone, stones from `stones.csv`."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from ..ct.findings import CtFindings, Label
from ..errors import RefusedError
from ..geometry import Box, largest_region
from ..intake.scan import Frames, Scan
from ..simulation.camera import blurred
from ..steps.base import Picture
from ..steps.grey import Window
from ..steps.regions import FindBody
from ..steps.surround import disc, main_parts
from ..terms import Array
from .labels import LabelledSet, Row

GALLBLADDER, LIVER = 2, 5
ORGANS = {Label.GALLBLADDER.value: GALLBLADDER, Label.LIVER.value: LIVER}
BONE_GREY = 205
STORED = Window()
"""The window in which the set's pictures were saved."""


def as_hounsfield(grey: Array) -> Array:
    """float32 Hounsfield units. Air and bone, which the window clipped, get back enough range for wider ones."""
    hu = grey * np.float32((STORED.high_hu - STORED.low_hu) / 255) + STORED.low_hu
    hu -= 1750 * (blurred(grey < 4, 1.5) - 0.5).clip(0) * (grey < 8)
    hu += 700 * (blurred(grey > 248, 1.5) - 0.4).clip(0) * (grey > 240)
    return np.asarray(hu)


def as_series(slices: Sequence[Scan], positions_mm: Sequence[float] | None) -> Scan:
    """Single slices, from the feet up, as one scan."""
    if len({(each.frames.width, each.frames.height, each.hounsfield) for each in slices}) > 1:
        raise RefusedError("The slices of its series differ in size or kind.")
    if positions_mm and len(set(positions_mm)) < len(slices):
        raise RefusedError("Two slices of its series have the same number. A column named series tells series apart.")
    frames = Frames.of(np.stack([each.frame() for each in slices]))
    first = slices[0]
    positions = tuple(positions_mm) if positions_mm else None
    return Scan(
        frames, modality=first.modality, hounsfield=first.hounsfield, spacing=first.spacing, positions_mm=positions
    )


def organ_boxes(mask: Array) -> list[tuple[str, Box]]:
    return [(label, box) for label, value in ORGANS.items() if (box := Box.around(mask == value))]


def shown_boxes(findings: CtFindings, index: int) -> list[tuple[str, Box, float]]:
    """Only the boxes that a user is shown count."""
    return [(each.label.value, each.box, each.score or 0) for each in findings.detections if each.slice == index]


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
