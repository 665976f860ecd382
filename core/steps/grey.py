"""Grey scales for CT and ultrasound."""

from typing import ClassVar, Literal

import cv2
import numpy as np

from ..terms import Array
from .base import Picture, Step
from .surround import brightness, disc, to_grey


def windowed(values: Array, low: float, high: float) -> Array:
    """Values as uint8, with `low` black and `high` white."""
    gain = 255 / (high - low)
    return cv2.addWeighted(values, gain, values, 0, -low * gain, dtype=cv2.CV_8U)


class Window(Step):
    """Hounsfield units through a fixed window. A picture has none, and keeps the window that it was saved in."""

    title: ClassVar[str] = "Window"
    kind: Literal["window"] = "window"
    low_hu: int = -125
    high_hu: int = 275
    keep_colour: bool = False

    def apply(self, picture: Picture) -> Picture:
        if picture.pixels.dtype == np.uint8:
            return picture.showing(picture.pixels if self.keep_colour else to_grey(picture.pixels))
        return picture.showing(windowed(picture.pixels, self.low_hu, self.high_hu))


class Equalise(Step):
    title: ClassVar[str] = "Equalise the histogram"
    kind: Literal["equalise"] = "equalise"

    def apply(self, picture: Picture) -> Picture:
        return picture.showing(cv2.equalizeHist(picture.pixels))


class BlankMarkers(Step):
    """Grey echoes alone: black outside the sector, and thin white or coloured marks inside it painted over."""

    title: ClassVar[str] = "Blank text and markers"
    kind: Literal["blank_markers"] = "blank_markers"
    least_contrast: int = 110
    stroke_px: int = 5

    def apply(self, picture: Picture) -> Picture:
        grey, light = to_grey(picture.pixels), brightness(picture.pixels)
        background = cv2.morphologyEx(light, cv2.MORPH_OPEN, disc(self.stroke_px))
        marks = cv2.dilate((cv2.subtract(light, background) > self.least_contrast).astype(np.uint8), disc(3))
        clean = np.where(marks, np.minimum(background, grey), grey)
        return picture.showing(clean if picture.mask is None else clean * picture.mask)


class Normalise(Step):
    """Stretches the echoes so that gain settings matter less."""

    title: ClassVar[str] = "Normalise the gain"
    kind: Literal["normalise"] = "normalise"
    white_percentile: float = 99.5

    def apply(self, picture: Picture) -> Picture:
        inside = picture.pixels if picture.mask is None else picture.pixels[picture.mask > 0]
        white = max(32.0, float(np.percentile(inside, self.white_percentile))) if inside.size else 255
        return picture.showing(windowed(picture.pixels, 0, white), white=round(white))
