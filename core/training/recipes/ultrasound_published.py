"""The published U-Net for the gallbladder's lumen."""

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
from ..layers import Conv, Tensor, as_output, centred, doubled
from ..recipe import Example
from ..schedule import Schedule
from .ultrasound import UltrasoundSegmenter

SIDE_PX, CROP_PX = 512, 192
FILTERS = (16, 32, 64, 128, 256)


class PublishedUNet(UltrasoundSegmenter):
    name = "ultrasound-unet-published"
    title = "Gallbladder on ultrasound, as published: U-Net at 512 pixels"
    outputs = ("lumen",)
    thresholds: ClassVar = {"lumen": 0.5, "found": 0.7}
    default = False
    pretrained = False
    method = """
        A U-Net of five levels and 16 base filters, with batch normalisation and from random weights, outlines the
        lumen. It learns from the same model-labelled and simulated frames as `ultrasound-unet`, and is measured in the
        same way. To be affordable on a CPU, it learns from 192-pixel crops of its 512-pixel input. The source compares
        five optimisers: `--optimiser` takes Adam, RMSprop, Nadam, SGD or Adadelta.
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
    schedule = Schedule(rounds=(2400,), batch=4, rate=1e-3, optimisers=("Adam",), patience=10)

    def network(self) -> keras.Model:
        def twice(features: Tensor, filters: int) -> Tensor:
            # Without batch normalisation the deep levels saturate, and it learns no more than "dark is lumen".
            for _ in range(2):
                features = keras.layers.Conv2D(filters, 3, padding="same", use_bias=False)(features)
                features = keras.layers.ReLU()(keras.layers.BatchNormalization(momentum=0.97)(features))
            return features

        pixels = keras.Input((None, None, 1))
        levels = [twice(centred(pixels), FILTERS[0])]
        for filters in FILTERS[1:]:
            levels.append(twice(keras.layers.MaxPooling2D(2)(levels[-1]), filters))
        features = levels.pop()
        for skip in reversed(levels):
            filters = skip.shape[-1]
            features = twice(
                keras.layers.Concatenate()([skip, doubled(keras.layers.Conv2D(filters, 1)(features))]), filters
            )
        return keras.Model(pixels, {"lumen": as_output(Conv(1, relu=False, start_bias=-2)(features))})

    def ranges(self, random: Generator, count: int) -> list[Array]:
        return [self.varied(random)[0] for _ in range(-(-count // 6))]

    def example(self, random: Generator, pixels: Array, lumen: Array) -> Example:
        """A crop near the gallbladder if there is one, and else in the middle of the sector."""
        box = Box.around(lumen)
        centre = random.normal(box.centre, 15 + box.width / 4) if box else random.normal(SIDE_PX / 2, SIDE_PX / 5, 2)
        x, y = np.clip(centre - CROP_PX / 2, 0, SIDE_PX - CROP_PX).astype(int)
        window = Box(x, y, x + CROP_PX, y + CROP_PX).window()
        return pixels[window], {"lumen": lumen[window]}
