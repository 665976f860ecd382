"""Taking the camera's light and colour out of a fundus photograph."""

from typing import ClassVar, Literal

import cv2
import numpy as np

from ..geometry import resize
from .base import Picture, Step

COARSE = 8


class LocalContrast(Step):
    """Each RGB pixel's difference from its surroundings, relative to their light, at one overall contrast.

    The average is taken inside the field alone, so the rim makes no halo. Outside the field all is mid-grey.
    """

    title: ClassVar[str] = "Even out light and contrast"
    kind: Literal["local_contrast"] = "local_contrast"
    sigma_px: float = 16
    target_deviation: float = 13
    gain_range: tuple[float, float] = (200, 700)

    def apply(self, picture: Picture) -> Picture:
        width, height = picture.width, picture.height
        pixels = picture.pixels if picture.pixels.ndim == 3 else cv2.cvtColor(picture.pixels, cv2.COLOR_GRAY2RGB)
        field = np.ones((height, width), np.uint8) if picture.mask is None else picture.mask
        field = cv2.erode(field, np.ones((11, 11), np.uint8), borderValue=0)
        coarse = max(1, width // COARSE), max(1, height // COARSE)
        light, weight = (
            cv2.GaussianBlur(resize(layer, *coarse).astype(np.float32), (0, 0), self.sigma_px / COARSE)
            for layer in (cv2.copyTo(pixels, field), field * np.uint8(255))
        )
        average = light / np.maximum(weight / 255, 1e-3)[..., None]
        # Half of the divisor is the light of all channels, or the noise of a dark blue channel would swamp the rest.
        divisor = (average + average.mean(axis=2, keepdims=True)) / 2 + 8
        contrast = cv2.subtract(pixels, resize(average, width, height), dtype=cv2.CV_32F)
        contrast *= resize(1 / divisor, width, height)
        green = np.abs(contrast[::3, ::3, 1][field[::3, ::3] > 0])
        # Capped, so that the optic disc and large lesions do not lower the gain.
        deviation = float(np.minimum(green, 0.1).mean()) if green.size else 0.0
        gain = float(np.clip(self.target_deviation / max(deviation, 1e-6), *self.gain_range))
        result = cv2.addWeighted(contrast, gain, contrast, 0, 128, dtype=cv2.CV_8U)
        return picture.showing(cv2.copyTo(result, field, np.full_like(result, 128)), gain=round(gain))
