"""The published U-Net for the gallbladder's lumen."""

from functools import cached_property
from typing import ClassVar

import keras
import numpy as np
from numpy.random import Generator

from ...geometry import Box
from ...steps.grey import BlankMarkers, Normalise
from ...steps.pipeline import Pipeline
from ...steps.regions import FindSector
from ...steps.resize import Resize
from ...terms import Array
from ..layers import Conv, Tensor, as_output, centred, doubled, plain
from ..recipe import Example
from ..schedule import Schedule
from .ultrasound import UltrasoundSegmenter, is_settled, lumen_mask

SIDE_PX, CROP_PX = 512, 192
FILTERS = (16, 32, 64, 128, 256)
HELD_OUT_CROPS = 24


class PublishedUNet(UltrasoundSegmenter):
    name = "ultrasound-unet-published"
    title = "Gallbladder on ultrasound, as published: U-Net at 512 pixels"
    outputs = ("lumen",)
    thresholds: ClassVar = {"lumen": 0.5, "found": 0.7}
    default = False
    pretrained = False
    method = """
        A plain U-Net of five levels and 16 base filters, from random weights, outlines the lumen. It learns from the
        same model-labelled and simulated frames as `ultrasound-unet`, and is measured in the same way. To be affordable
        on a CPU, it learns from 192-pixel crops of its 512-pixel input. The source compares five optimisers:
        `--optimiser` takes Adam, RMSprop, Nadam, SGD or Adadelta.
    """
    quoted = (
        "Mean IoU, with the background, of 0.88 to 0.957. Adam, RMSprop and Nadam worked; SGD and Adadelta did not.",
    )
    limits = ("It is here for comparison. Use `ultrasound-unet` for review.", *UltrasoundSegmenter.limits)
    pipeline = Pipeline(
        steps=(
            FindSector(),
            Resize(width_px=SIDE_PX, height_px=SIDE_PX, keep_proportions=True),
            BlankMarkers(),
            Normalise(),
        )
    )
    schedule = Schedule(rounds=(20000,), batch=4, rate=3e-4, optimisers=("Adam",), course="constant", patience=20)

    def network(self) -> keras.Model:
        def twice(features: Tensor, filters: int) -> Tensor:
            return Conv(filters, 3)(Conv(filters, 3)(features))

        pixels = keras.Input((None, None, 1))
        levels = [twice(centred(pixels), FILTERS[0])]
        for filters in FILTERS[1:]:
            levels.append(twice(keras.layers.MaxPooling2D(2)(levels[-1]), filters))
        features = levels.pop()
        for skip in reversed(levels):
            filters = skip.shape[-1]
            features = twice(keras.layers.Concatenate()([skip, doubled(Conv(filters)(features))]), filters)
        return plain(
            keras.Model(pixels, {"lumen": as_output(Conv(1, relu=False, start_gain=0.3, start_bias=-2)(features))})
        )

    def sample(self, random: Generator) -> Example:
        return _crop(random, *self.varied(random))

    def ranges(self, random: Generator, count: int) -> list[Array]:
        return [self.varied(random)[0] for _ in range(-(-count // 6))]

    def held_out(self) -> list[Example]:
        return self._held_out

    @cached_property
    def _held_out(self) -> list[Example]:
        """Frames with a gallbladder first."""
        random, examples = np.random.default_rng(0), []
        rows = sorted(filter(is_settled, self.data.split("val")), key=lambda row: not lumen_mask(row).any())
        for row in rows[:HELD_OUT_CROPS]:
            picture = self.pipeline.prepare(row.scan()).picture
            examples.append(_crop(random, picture.pixels, picture.placement.sample(lumen_mask(row), SIDE_PX, SIDE_PX)))
        return examples


def _crop(random: Generator, pixels: Array, lumen: Array) -> Example:
    """Near the gallbladder if there is one, and else in the middle of the sector."""
    box = Box.around(lumen)
    centre = random.normal(box.centre, 15 + box.width / 4) if box else random.normal(SIDE_PX / 2, SIDE_PX / 5, 2)
    x, y = np.clip(centre - CROP_PX / 2, 0, SIDE_PX - CROP_PX).astype(int)
    window = Box(x, y, x + CROP_PX, y + CROP_PX).window()
    return pixels[window], {"lumen": lumen[window]}
