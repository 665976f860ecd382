"""A segmenter's outputs to findings."""

from dataclasses import dataclass
from itertools import groupby

import cv2
import numpy as np

from ..assessment import Progress, Request, run_frames
from ..geometry import Outline, Spacing, fill, measure, resize, trace
from ..intake.scan import Scan
from ..runtime.model import Model, Run, sigmoid
from ..steps.base import Picture
from ..terms import Array
from .findings import DISTENDED_MM, UltrasoundFindings

NOT_FOUND = "No gallbladder was found in this view."
LEAST_FRAMES = 3
LEAST_SHARE_IN_SECTOR = 0.75
LEAST_AREA_PX = 40
"""In the model's input."""


@dataclass(frozen=True)
class Lumen:
    outline: Outline
    confidence: float
    runs_off_sector: bool


def assess(
    scan: Scan, model: Model, request: Request, progress: Progress
) -> tuple[UltrasoundFindings, dict[str, float]]:
    """In a cine loop, the frame with the largest section is measured."""
    thresholds = model.manifest.thresholds

    def read(index: int, run: Run) -> UltrasoundFindings:
        lumen = likeliest_lumen(run, thresholds["lumen"])
        found = lumen if lumen and lumen.confidence >= thresholds["found"] else None
        return summarise(scan, request, index, found)

    frames, timings = run_frames(scan, model, request.roi, read, progress)
    # What flickers up for a frame or two of a long loop is a fluke.
    least = min(LEAST_FRAMES, 1 + len(frames) // 10)
    runs = (list(run) for shows, run in groupby(frames, lambda each: each.outline is not None) if shows)
    steady = [each for run in runs if len(run) >= least for each in run]
    return max(steady, key=lambda each: each.area_px or 0, default=summarise(scan, request, 0, None)), timings


def lumen_chances(run: Run) -> Array:
    return sigmoid(resize(run.outputs["lumen"][..., 0], run.prepared.picture.width, run.prepared.picture.height))


def likeliest_lumen(run: Run, threshold: float) -> Lumen | None:
    picture, chance = run.prepared.picture, lumen_chances(run)
    count, parts = cv2.connectedComponents((chance >= threshold).astype(np.uint8), connectivity=4)
    sector = np.ones(chance.shape, bool) if picture.mask is None else picture.mask > 0

    def sums(values: Array) -> Array:
        return np.bincount(parts.ravel(), values.ravel(), count)[1:]

    # The eighth power favours a sure part over a large, doubtful one. The black around the sector is no fluid.
    weights = sums(chance**8) * (sums(sector) >= LEAST_SHARE_IN_SECTOR * sums(np.ones_like(chance)))
    if not weights.any():
        return None
    region = (parts == 1 + weights.argmax()) & sector
    points = picture.placement.to_source(trace(region))
    if region.sum() < LEAST_AREA_PX or len(points) < 3 or _shows_flow(points, run.prepared.stages[0].picture):
        return None
    outline = tuple((x, y) for x, y in points.round(2).tolist())
    return Lumen(outline, round(float(chance[region].mean()), 4), runs_off(outline, picture))


def _shows_flow(outline: Array, source: Picture) -> bool:
    """Colour Doppler inside it: the model sees only grey, and bile does not flow."""
    if source.pixels.ndim == 2:
        return False
    inside = source.pixels[fill(source.placement.from_source(outline), source.width, source.height) > 0]
    return bool((np.ptp(inside, axis=1) > 80).sum() > 0.25 * len(inside))


def runs_off(outline: Outline, picture: Picture) -> bool:
    """Whether the outline touches the edge of the sector that a step found."""
    lumen = fill(picture.placement.from_source(np.array(outline)), picture.width, picture.height)
    sector = np.ones_like(lumen) if picture.mask is None else picture.mask
    return bool((lumen > cv2.erode(sector, np.ones((5, 5), np.uint8), borderValue=0)).sum() > 8)


def summarise(scan: Scan, request: Request, frame: int, lumen: Lumen | None) -> UltrasoundFindings:
    """Findings from an outline that is taken as true: the model's, or the user's."""
    spacing = scan.spacing or request.spacing
    if lumen is None:
        return UltrasoundFindings(reason=NOT_FOUND, view=request.view, mm_per_pixel=spacing, frame=frame)
    in_px = measure(lumen.outline, Spacing(1, 1))
    shape = measure(lumen.outline, spacing) if spacing else in_px
    wide = round(shape.short_axis, 2) >= DISTENDED_MM
    return UltrasoundFindings(
        frame=frame,
        confidence=lumen.confidence or None,
        view=request.view,
        outline=lumen.outline,
        mm_per_pixel=spacing,
        long_axis_mm=round(shape.long_axis, 2) if spacing else None,
        short_axis_mm=round(shape.short_axis, 2) if spacing else None,
        area_mm2=round(shape.area, 2) if spacing else None,
        eccentricity=round(shape.eccentricity, 4),
        long_axis_px=round(in_px.long_axis, 2),
        short_axis_px=round(in_px.short_axis, 2),
        area_px=round(in_px.area, 2),
        long_axis=shape.long_ends,
        short_axis=shape.short_ends,
        runs_off_sector=lumen.runs_off_sector,
        distended=wide if spacing and (wide or not lumen.runs_off_sector) else None,
    )
