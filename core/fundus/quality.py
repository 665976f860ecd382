"""Whether a photograph shows enough of the retina, brightly and sharply enough, to be graded."""

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from ..geometry import resize
from ..steps.base import Picture
from ..steps.pipeline import Prepared
from ..steps.regions import FindField
from ..steps.resize import Resize
from ..steps.surround import brightness

SIDE_PX, CELLS = 256, 16
LEAST_FIELD_PX = 200
# Set on the training and validation photographs, and on spoilt copies of them.
LEAST_LIGHT = 42
LEAST_DETAIL = 0.004
LEAST_FOCUS = 0.6
LEAST_SYMMETRY = 0.92
LEAST_VISIBLE = 0.7


@dataclass(frozen=True)
class Quality:
    light: float
    """The grey level of the brightest channel that a quarter of the field exceeds."""
    detail: float
    """The contrast of vessel-sized detail in green, relative to the light, where there is most of it."""
    focus: float
    """Vessel-sized detail over detail twice as large. Blur lowers it, however strong the contrast."""
    symmetry: float
    """How well the field covers itself when turned by half a circle. A covered one does not."""
    visible: float
    """The share of the field that is lit and shows any detail."""

    @classmethod
    def of(cls, field: Picture) -> "Quality":
        pixels = resize(field.pixels, SIDE_PX, SIDE_PX)
        mask = np.ones((SIDE_PX, SIDE_PX), np.uint8) if field.mask is None else resize(field.mask, SIDE_PX, SIDE_PX)
        inner = resize(cv2.erode(mask, np.ones((13, 13), np.uint8), borderValue=0) * np.uint8(255), CELLS, CELLS) > 240
        if not inner.any():
            return cls(0, 0, 0, 0, 0)
        green = (pixels if pixels.ndim == 2 else pixels[..., 1]).astype(np.float32)
        blurs = [cv2.GaussianBlur(green, (0, 0), sigma_px) for sigma_px in (0.8, 1.6, 3.2)]
        level = resize(green, CELLS, CELLS) + 20
        detail, coarse = ((resize(cv2.absdiff(*pair), CELLS, CELLS) / level)[inner] for pair in pairwise(blurs))
        light = resize(brightness(pixels), CELLS, CELLS)[inner]
        bright, sharp = float(np.percentile(light, 75)), float(np.percentile(detail, 80))
        return cls(
            light=bright,
            detail=sharp,
            focus=float(np.percentile(detail / (coarse + 1e-4), 75)),
            symmetry=float((mask & mask[::-1, ::-1]).sum() / mask.sum()),
            visible=float(((light > 0.2 * bright) & (detail > 0.12 * sharp)).mean()),
        )


def why_ungradable(prepared: Prepared) -> str | None:
    field = prepared.region or FindField().apply(prepared.stages[0].picture)
    # A large field has been shrunk already, by the next step.
    later = [stage.picture for stage in prepared.stages if prepared.region and isinstance(stage.step, Resize)]
    quality = Quality.of(next((each for each in later if 2 * SIDE_PX <= each.width < field.width), field))
    if quality.light < LEAST_LIGHT:
        return "The photograph is too dark. Retake it."
    if field.pixels.ndim == 2:
        return "The photograph has no colour. Retake it in colour."
    if quality.symmetry < LEAST_SYMMETRY or quality.visible < LEAST_VISIBLE:
        return "Too much of the retina is covered or off the field. Retake the photograph."
    if max(field.on_source.width, field.on_source.height) < LEAST_FIELD_PX:
        return f"The retina is under {LEAST_FIELD_PX} pixels wide, too few to show lesions. Retake it larger."
    if quality.detail < LEAST_DETAIL or quality.focus < LEAST_FOCUS:
        return "The photograph is too blurred. Retake it."
    return None
