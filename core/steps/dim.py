"""The published remedy for a badly lit fundus photograph. A well lit one passes both steps unchanged."""

from typing import ClassVar, Literal

import cv2
import numpy as np

from .base import Picture, Step
from .surround import to_grey


class CorrectLight(Step):
    title: ClassVar[str] = "Correct the light, if dim"
    kind: Literal["correct_light"] = "correct_light"
    dim_below_grey: float = 45
    alpha: float = 2.5
    beta: float = 40
    gamma: float = 1.44

    def apply(self, picture: Picture) -> Picture:
        light = round(cv2.mean(to_grey(picture.pixels), picture.mask)[0], 1)
        if light >= self.dim_below_grey:
            return picture.showing(picture.pixels, mean_grey=light, applied=False)
        curve = (255 * np.linspace(0, 1, 256) ** self.gamma).round().astype(np.uint8)
        brighter = cv2.convertScaleAbs(picture.pixels, alpha=self.alpha, beta=self.beta)
        return picture.showing(cv2.LUT(brighter, curve), mean_grey=light, applied=True)


class RetinaFilter(Step):
    """The detail channel of OpenCV contrib's bioinspired retina, if the step before it was applied."""

    title: ClassVar[str] = "Retina filter, if dim"
    kind: Literal["retina_filter"] = "retina_filter"
    photoreceptor_sensitivity: float = 0.69
    photoreceptor_time_constant: float = 0.9
    photoreceptor_space_constant: float = 0.53
    horizontal_cell_gain: float = 0.75
    horizontal_cell_space_constant: float = 7.0
    ganglion_cell_sensitivity: float = 0.75

    def apply(self, picture: Picture) -> Picture:
        if not picture.found.get("applied"):
            return picture.showing(picture.pixels, applied=False)
        # A new one for each picture: it remembers earlier frames.
        retina = cv2.bioinspired.Retina.create((picture.width, picture.height))
        retina.setupOPLandIPLParvoChannel(
            photoreceptorsLocalAdaptationSensitivity=self.photoreceptor_sensitivity,
            photoreceptorsTemporalConstant=self.photoreceptor_time_constant,
            photoreceptorsSpatialConstant=self.photoreceptor_space_constant,
            horizontalCellsGain=self.horizontal_cell_gain,
            HcellsSpatialConstant=self.horizontal_cell_space_constant,
            ganglionCellsSensitivity=self.ganglion_cell_sensitivity,
        )
        retina.activateMovingContoursProcessing(False)
        retina.run(cv2.cvtColor(picture.pixels, cv2.COLOR_RGB2BGR))
        return picture.showing(cv2.cvtColor(retina.getParvo(), cv2.COLOR_BGR2RGB), applied=True)
