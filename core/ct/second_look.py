"""A second look at the gallbladder, at the scan's own resolution: where its lumen ends, and what lies in it."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from ..geometry import Box
from ..intake.scan import Scan
from ..runtime.model import Model, Run, sigmoid
from ..settings import cores
from ..terms import Array
from .findings import Detection, Label

PARTS = ("lumen", "stone", "sand")
MARGIN, LEAST_SHARE_OF_BODY = 1.35, 0.24
# In the model's input, where a pixel is about 0.65 mm.
LEAST_LUMEN_PX, LEAST_STONE_PX, LEAST_SAND_PX = 30, 6, 30
# Beyond the detector's last box, only a sure lumen is followed.
LEAST_SCORE_TO_FOLLOW = 0.8


@dataclass(frozen=True)
class Look:
    """One slice's gallbladder and stones."""

    region: Box
    gallbladder: Detection
    stones: tuple[Detection, ...]


def region_around(gallbladder: Box, body_px: float) -> Box:
    """A square with the whole wall in it. A small section gets the same scale as a middling one."""
    side = max(MARGIN * max(gallbladder.width, gallbladder.height), LEAST_SHARE_OF_BODY * body_px)
    return Box(*gallbladder.centre * 2).grown(side / 2)


def follow(scan: Scan, model: Model, chain: Sequence[Detection], body_px: float, gaps: Sequence[int]) -> list[Look]:
    """Every slice from the first of a detector's boxes to its last, and on from there until the lumen ends."""

    def in_chain(index: int) -> Look | None:
        nearest = min(chain, key=lambda each: abs(each.slice - index))
        return look(scan, model, index, nearest.box, body_px)

    with ThreadPoolExecutor(cores()) as workers:
        looks = list(filter(None, workers.map(in_chain, range(chain[0].slice, chain[-1].slice + 1))))
    for direction, last in zip((-1, 1), (*looks[:1], *looks[-1:]), strict=False):
        index = last.gallbladder.slice + direction
        while 0 <= index < scan.frames.count and min(index, index - direction) not in gaps:
            further = look(scan, model, index, last.gallbladder.box, body_px)
            if further is None or (further.gallbladder.score or 0) < LEAST_SCORE_TO_FOLLOW:
                break
            looks.append(last := further)
            index += direction
    return sorted(looks, key=lambda each: each.gallbladder.slice)


def look(scan: Scan, model: Model, index: int, expected: Box, body_px: float) -> Look | None:
    """A lumen that reaches the edge of its square gets a larger one."""
    found = None
    for _ in range(3):
        region = region_around(expected, body_px)
        found = _read(index, model.run(scan, index, region), region, expected)
        if found is None:
            break
        expected = found.gallbladder.box
        inner = region.grown(-0.04 * region.width)
        if inner.contains(expected[:2]) and inner.contains(expected[2:]):
            break
    return found


def _read(index: int, run: Run, region: Box, expected: Box) -> Look | None:
    picture, source = run.prepared.picture, run.prepared.stages[0].picture.on_source
    lumen, stone, sand = np.moveaxis(sigmoid(run.outputs["parts"]), -1, 0)

    def detection(label: Label, mask: Array, score: float) -> Detection:
        box = Box(*picture.placement.to_source(np.array(Box.around(mask))).round(1).tolist())
        return Detection(slice=index, label=label, box=box.clipped(source.x1, source.y1), score=round(score, 4))

    window = picture.placed(expected).window()
    inside = max(_islands(lumen, LEAST_LUMEN_PX), key=lambda each: lumen[window][each[window]].sum(), default=None)
    if inside is None or not inside[window].any():
        return None
    stones, dense = [], np.minimum(stone + sand, 1)
    for spot in _islands(dense, LEAST_STONE_PX):
        layered = sand[spot].sum() > stone[spot].sum() and spot.sum() >= LEAST_SAND_PX
        if inside[spot].mean() > 0.5:
            label = Label.MUDDY_STONE if layered else Label.GRANULAR_STONE
            stones.append(detection(label, spot, float(np.percentile((dense * lumen)[spot], 90))))
    # A thin rim can fall into pieces.
    whole = [each for each in stones if each.label is Label.GRANULAR_STONE]
    stones = [
        each
        for each in stones
        if not any(other.box.width > each.box.width and other.box.contains(each.box.centre) for other in whole)
    ]
    return Look(region, detection(Label.GALLBLADDER, inside, float(lumen[inside].mean())), tuple(stones))


def _islands(chances: Array, least_px: int) -> list[Array]:
    count, parts, stats, _ = cv2.connectedComponentsWithStats((chances >= 0.5).astype(np.uint8), connectivity=4)
    return [parts == part for part in range(1, count) if stats[part, cv2.CC_STAT_AREA] >= least_px]
