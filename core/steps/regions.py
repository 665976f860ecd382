"""The region of interest of each modality."""

from typing import ClassVar, Literal

import cv2
import numpy as np

from ..geometry import Box
from ..terms import Array
from .base import Picture, RegionStep, cropped
from .surround import disc, hull, main_parts, without_frame


class Crop(RegionStep):
    """The same part of every picture, unless another has been chosen."""

    title: ClassVar[str] = "Cut out the region"
    kind: Literal["crop"] = "crop"
    shares: tuple[float, float, float, float] = (0, 0, 1, 1)
    """Left, top, right and bottom, as shares of the width and the height."""

    def apply(self, picture: Picture) -> Picture:
        fixed = Box(*(np.array(self.shares) * (picture.width, picture.height, picture.width, picture.height)).tolist())
        box = picture.placed(picture.chosen_roi) if picture.chosen_roi else fixed
        return cropped(picture.showing(picture.pixels), box)


class FindField(RegionStep):
    """The lit disc of a fundus photograph, whole, cut off or stretched, on black or on white."""

    title: ClassVar[str] = "Find the retinal field"
    kind: Literal["find_field"] = "find_field"
    share_of_brightest: float = 0.06

    def find(self, thumbnail: Array) -> Array:
        light = without_frame(thumbnail)
        darkest, brightest = np.percentile(light, (2, 95))
        # Some cameras lift the black surround a little. A picture without a surround has no such floor.
        floor = darkest if darkest < 0.25 * brightest else 0
        lit = (light > floor + max(2, self.share_of_brightest * brightest)).astype(np.uint8)
        return hull(main_parts(cv2.morphologyEx(lit, cv2.MORPH_OPEN, disc(7)), 0.5))


class FindBody(RegionStep):
    """The trunk inside its fat, which looks the same in every usual window. The table and text are too thin."""

    title: ClassVar[str] = "Find the body"
    kind: Literal["find_body"] = "find_body"
    least_grey: int = 45

    def find(self, thumbnail: Array) -> Array:
        tissue = (without_frame(thumbnail) > self.least_grey).astype(np.uint8)
        solid = cv2.morphologyEx(tissue, cv2.MORPH_OPEN, disc(5))
        return hull(main_parts(cv2.dilate(solid, disc(9)), 0.2))


class FindSector(RegionStep):
    """The fan or rectangle of echoes, without the text, scales and logos around it."""

    title: ClassVar[str] = "Find the scan sector"
    kind: Literal["find_sector"] = "find_sector"
    least_grey: int = 4

    def find(self, thumbnail: Array) -> Array:
        light = without_frame(thumbnail)
        floor = min(float(np.percentile(light, 5)), 30)
        echoes = (light > floor + self.least_grey).astype(np.uint8)
        return hull(main_parts(cv2.morphologyEx(echoes, cv2.MORPH_OPEN, disc(9)), 0.25))
