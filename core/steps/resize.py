"""Bringing a picture to the model's size and channels."""

from dataclasses import replace
from typing import ClassVar, Literal

import cv2
from pydantic import PositiveInt

from ..geometry import resize
from ..terms import Array
from .base import Picture, Step


class Resize(Step):
    """Stretches to the size, or keeps the patient's proportions and pads with black."""

    title: ClassVar[str] = "Resize"
    kind: Literal["resize"] = "resize"
    width_px: PositiveInt
    height_px: PositiveInt
    keep_proportions: bool

    def apply(self, picture: Picture) -> Picture:
        width, height = self.width_px, self.height_px
        if self.keep_proportions:
            true_height = picture.height * picture.pixel_aspect
            zoom = min(width / picture.width, height / true_height)
            width, height = max(1, round(picture.width * zoom)), max(1, round(true_height * zoom))
        left, top = (self.width_px - width) // 2, (self.height_px - height) // 2
        border = top, self.height_px - height - top, left, self.width_px - width - left

        def fitted(pixels: Array) -> Array:
            sized = resize(pixels, width, height)
            return cv2.copyMakeBorder(sized, *border, cv2.BORDER_CONSTANT) if any(border) else sized

        scale = picture.width / width, picture.height / height
        return replace(
            picture.showing(fitted(picture.pixels)),
            mask=None if picture.mask is None else fitted(picture.mask),
            placement=picture.placement.then(scale).then(offset=(-left, -top)),
            pixel_aspect=picture.pixel_aspect * scale[1] / scale[0],
        )


class Colour(Step):
    """Three channels, whatever came."""

    title: ClassVar[str] = "Red, green and blue"
    kind: Literal["colour"] = "colour"

    def apply(self, picture: Picture) -> Picture:
        pixels = picture.pixels
        return picture.showing(pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB))
