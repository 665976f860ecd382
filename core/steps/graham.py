"""Graham's preparation of a fundus photograph (2015)."""

from typing import ClassVar, Literal

import cv2
import numpy as np

from .base import Picture, Step


class SubtractAverage(Step):
    """Each pixel's difference from its surroundings, amplified, around mid-grey."""

    title: ClassVar[str] = "Subtract the local average"
    kind: Literal["subtract_average"] = "subtract_average"
    sigma_share_of_width: float = 1 / 60
    gain: float = 4

    def apply(self, picture: Picture) -> Picture:
        average = cv2.GaussianBlur(picture.pixels, (0, 0), picture.width * self.sigma_share_of_width)
        return picture.showing(cv2.addWeighted(picture.pixels, self.gain, average, -self.gain, 128))


class KeepInner(Step):
    """Mid-grey outside the middle of the field, because its rim leaves a bright ring."""

    title: ClassVar[str] = "Keep the inner part"
    kind: Literal["keep_inner"] = "keep_inner"
    share: float = 0.9

    def apply(self, picture: Picture) -> Picture:
        size = picture.width, picture.height
        field = np.ones(size[::-1], np.uint8) if picture.mask is None else picture.mask
        shrink = cv2.getRotationMatrix2D(((size[0] - 1) / 2, (size[1] - 1) / 2), 0, self.share)
        inner = cv2.warpAffine(field, shrink, size, flags=cv2.INTER_NEAREST)
        return picture.showing(cv2.copyTo(picture.pixels, inner, np.full_like(picture.pixels, 128)))
