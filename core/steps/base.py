"""What a step takes and gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from ..geometry import Box, Placement, resize
from ..terms import Array


@dataclass(frozen=True)
class Picture:
    """Pixels on their way to a model: uint8 grey or RGB, or int16 Hounsfield units until they are windowed."""

    pixels: Array
    placement: Placement = field(default_factory=Placement)
    mask: Array | None = None
    """uint8, 1 where the pixels show the patient, once a step has found that."""
    pixel_aspect: float = 1.0
    """A pixel's height over its width, in the patient."""
    chosen_roi: Box | None = None
    """The region that the user picked, in source pixels. It replaces the one that a step would find."""
    found: Mapping[str, float] = field(default_factory=dict)
    """What the last step measured."""

    @property
    def width(self) -> int:
        return int(self.pixels.shape[1])

    @property
    def height(self) -> int:
        return int(self.pixels.shape[0])

    @property
    def on_source(self) -> Box:
        """The part of the source that the picture covers."""
        return Box(*self.placement.to_source(np.array([0, 0, self.width, self.height])).tolist())

    def placed(self, on_source: Box) -> Box:
        return Box(*self.placement.from_source(np.array(on_source)).tolist())

    def showing(self, pixels: Array, **found: float) -> "Picture":
        """Other pixels in the same place."""
        return replace(self, pixels=pixels, found=found)


class Step(BaseModel):
    """A pure function of a picture. Its fields are the parameters that a manifest stores."""

    model_config = ConfigDict(frozen=True, extra="forbid")
    title: ClassVar[str]

    def apply(self, picture: Picture) -> Picture:
        raise NotImplementedError


class RegionStep(Step):
    """Crops to the region of interest: the one that `find` sees on a thumbnail, or the one that the user chose."""

    thumbnail_px: ClassVar[int] = 128

    def find(self, thumbnail: Array) -> Array:
        """A uint8 mask of the region. An empty one keeps the whole picture."""
        raise NotImplementedError

    def apply(self, picture: Picture) -> Picture:
        if picture.chosen_roi is not None:
            picture = cropped(picture, picture.placed(picture.chosen_roi))
        shrink = max(1, round(max(picture.width, picture.height) / self.thumbnail_px))
        width, height = max(1, picture.width // shrink), max(1, picture.height // shrink)
        # A whole factor takes OpenCV's fast path. The few rows and columns left over do not move the region.
        region = self.find(resize(picture.pixels[: height * shrink, : width * shrink], width, height))
        share = round(float(region.mean()), 3)
        mask = resize(region * np.uint8(255), picture.width, picture.height) >> 7 if region.any() else None
        picture = replace(picture, mask=mask, found={"share_of_picture": share})
        box = None if mask is None or picture.chosen_roi else Box.around(mask)
        return picture if box is None else cropped(picture, box)


def cropped(picture: Picture, box: Box) -> Picture:
    rows, columns = box.window()
    return replace(
        picture,
        pixels=picture.pixels[rows, columns],
        mask=None if picture.mask is None else picture.mask[rows, columns],
        placement=picture.placement.then(offset=(columns.start, rows.start)),
    )
