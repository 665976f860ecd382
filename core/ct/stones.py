"""The size and density of stones, from the source pixels under their boxes."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..geometry import Box, Spacing, greatest_diameter, resize
from ..intake.scan import Scan
from ..steps.surround import to_grey
from ..terms import Array
from .findings import Detection, Label, Stone

ZOOM = 4
# Brighter than any bile, so a stone that fills its box still has an edge.
MOST_BILE_HU = 40


def measure_stone(scan: Scan, spacing: Spacing | None, track: Sequence[Detection]) -> Stone:
    """The greatest diameter is the larger of that within a slice and the distance from the first slice to the last."""
    sections = [_section(to_grey(scan.frame(each.slice)), each.box, hounsfield=scan.hounsfield) for each in track]
    slices = sorted({each.slice for each in track})
    size_mm = None
    if spacing:
        across_mm = scan.positions_mm[slices[-1]] - scan.positions_mm[slices[0]] if scan.positions_mm else 0
        size_mm = round(max(across_mm, *(greatest_diameter(edge * spacing) for edge, _ in sections)), 1)
    layered = sum(each.box.width * (1 if each.label is Label.MUDDY_STONE else -1) for each in track) > 0
    return Stone(
        kind=Label.MUDDY_STONE if layered else Label.GRANULAR_STONE,
        size_mm=size_mm,
        size_px=round(max(greatest_diameter(edge) for edge, _ in sections), 1),
        density_hu=round(max(density for _, density in sections)) if scan.hounsfield else None,
        slices=tuple(slices),
    )


def _section(pixels: Array, box: Box, *, hounsfield: bool) -> tuple[Array, float]:
    """The stone's edge at half its height above the bile, in pixels, and its density."""
    inside, around = (pixels[each.window()].astype(np.float32) for each in (box, box.grown(1 + 0.05 * box.width)))
    density = float(np.percentile(inside, 90))
    bile = float(np.percentile(pixels[box.grown(3).window()], 25))
    bile = min(max(bile, 0), MOST_BILE_HU) if hounsfield else bile
    fine = resize(around, around.shape[1] * ZOOM, around.shape[0] * ZOOM)
    bright = (fine > (density + bile) / 2).astype(np.uint8)
    contours, _ = cv2.findContours(bright, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if contours and density > bile + 20:
        edge = cv2.convexHull(max(contours, key=cv2.contourArea))[:, 0] / ZOOM
        # An edge that does not fit its box has run into the liver, or has found only a speck of the stone.
        if 0.6 < np.ptp(edge, axis=0).max() / max(box.width, box.height) < 1.15:
            return edge, density
    x, y = box.centre
    return np.array([(box.x0, y), (box.x1, y), (x, box.y0), (x, box.y1)]), density
