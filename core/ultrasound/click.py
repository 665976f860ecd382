"""An outline from one click inside the lumen."""

from collections.abc import Iterator

import cv2
import numpy as np

from ..geometry import Outline, Point, largest_region, trace
from ..runtime.model import Run
from ..steps.surround import disc
from ..terms import Array
from .assess import LEAST_AREA_PX, lumen_chances

# How much the model's opinion counts beside the wall's contrast.
MODEL_WEIGHT = 1.0
MOST_SHARE_OF_SECTOR = 0.4


def proposed(run: Run, click: Point) -> Outline | None:
    """Of the regions around the click that the echoes or the model suggest, the one that both like best."""
    picture, chances = run.prepared.picture, lumen_chances(run)
    x, y = picture.placement.from_source(np.array(click)).astype(int)
    sector = np.ones_like(picture.pixels) if picture.mask is None else picture.mask
    if not (0 <= x < picture.width and 0 <= y < picture.height and sector[y, x]):
        return None
    echoes = cv2.GaussianBlur(picture.pixels.astype(np.float32), (0, 0), picture.height / 200)
    believed = (chances >= min(0.5, max(0.05, float(chances[y, x]) / 2))).astype(np.uint8) & sector
    believed = _around(believed, (x, y))
    regions = [
        region
        for region in (believed, *_pools(echoes, sector, (x, y)))
        if LEAST_AREA_PX <= region.sum() <= MOST_SHARE_OF_SECTOR * sector.sum()
    ]
    if not regions:
        return None
    trust = MODEL_WEIGHT * float(chances[believed > 0].mean()) if believed.any() else 0

    def merit(region: Array) -> float:
        agreement = 2 * float((region & believed).sum()) / float(region.sum() + believed.sum())
        return _walled(echoes, sector, region) + trust * agreement

    points = picture.placement.to_source(trace(max(regions, key=merit)))
    return tuple((x, y) for x, y in points.round(2).tolist())


def _pools(echoes: Array, sector: Array, click: tuple[int, int]) -> Iterator[Array]:
    """The dark region around the click at each rising level, with necks of several widths cut through."""
    floor = float(echoes[click[::-1]])
    for rise in (6, 10, 15, 21, 28, 36, 46, 58, 72):
        dark = (echoes < floor + rise).astype(np.uint8) & sector
        for neck_px in (3, 7, 13, 25):
            yield _around(cv2.morphologyEx(dark, cv2.MORPH_OPEN, disc(neck_px)), click)


def _around(mask: Array, click: tuple[int, int]) -> Array:
    parts = cv2.connectedComponents(mask, connectivity=4)[1]
    return largest_region((parts == parts[click[::-1]]) & (mask > 0))


def _walled(echoes: Array, sector: Array, region: Array) -> float:
    """How much brighter it is just outside than just inside, all the way round, and how like a sac its shape is."""
    contour = cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0][0]
    points = contour[:, 0].astype(np.float32)
    tangents = np.roll(points, -3, axis=0) - np.roll(points, 3, axis=0)
    normals = tangents[:, ::-1] * (-1, 1) / (np.linalg.norm(tangents, axis=1, keepdims=True) + 1e-6)

    def at(values: Array, outward_px: float) -> Array:
        places = (points + normals * outward_px).astype(np.float32)[None]
        return np.asarray(cv2.remap(values, places[..., 0].copy(), places[..., 1].copy(), cv2.INTER_LINEAR)[0])

    inside, outside = at(echoes, -2), at(echoes, 3)
    rises = ((outside - inside) / (outside + inside + 20)).clip(0, 0.3) / 0.3 * at(sector, 3)
    solidity = cv2.contourArea(contour) / max(cv2.contourArea(cv2.convexHull(contour)), 1)
    return float(rises.mean() * solidity)
