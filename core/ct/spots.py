"""Fitting the detector's stone boxes to the dense spots under them.

The detector says well where a stone is, and badly how far it reaches: it often puts several small boxes on one large
stone, and sometimes one on the edge of the bowel. The pixels settle both.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..geometry import Box
from ..terms import Array
from .findings import Detection, Label

# In grey levels of the model's window, each about 1.6 HU.
LEAST_CONTRAST, LEVEL_STEP, WHITE = 22, 10, 245
ROUND = 1.3


@dataclass(frozen=True)
class _Spot:
    box: Box
    mask: Array


def fitted(stones: Sequence[Detection], gallbladder: Box, grey: Array) -> list[Detection]:
    """One box for each spot that a stone box lies on, with the best of their scores."""
    rows, columns = gallbladder.grown(4 + 0.4 * max(gallbladder.width, gallbladder.height)).window()
    corner = np.array([columns.start, rows.start] * 2)
    patch = cv2.GaussianBlur(grey[rows, columns], (0, 0), 0.6)
    bile = float(
        np.percentile(grey[gallbladder.grown(-0.15 * min(gallbladder.width, gallbladder.height)).window()], 30)
    )
    spots = list(_spots(patch, min(bile, 170)))

    kept: dict[Box, Detection] = {}
    for stone in sorted(stones, key=lambda each: -(each.score or 0)):
        under = Box(*(stone.box.grown(1) - corner)).window()
        if not gallbladder.grown(stone.box.width).contains(stone.box.centre) or not patch[under].size:
            kept[stone.box] = stone
            continue
        spot = max(spots, key=lambda each: int(each.mask[under].sum()), default=None)
        # A speck does not stand for a layer of sand.
        if spot and spot.mask[under].mean() > (0.2 if stone.label is Label.MUDDY_STONE else 0):
            box = Box(*(spot.box + corner).tolist())
            label = Label.GRANULAR_STONE if box.width < ROUND * box.height else stone.label
            kept.setdefault(box, stone.model_copy(update={"box": box, "label": label}))
        # With no edge of its own, what is white is bowel or bone. What is faint may merge with the liver.
        elif bile + LEAST_CONTRAST < patch[under].max() < WHITE:
            kept[stone.box] = stone
    return list(kept.values())


def _spots(patch: Array, bile: float) -> Iterator[_Spot]:
    """Bright islands, each outlined at half its height above the bile, or as near to that as keeps it an island."""
    height, width = patch.shape
    taken = np.zeros_like(patch)
    for level in range(round(bile) + LEAST_CONTRAST // 2, WHITE + LEVEL_STEP, LEVEL_STEP):
        bright = ((patch > min(level, WHITE)) & (taken == 0)).astype(np.uint8)
        # Not only the outermost: the liver can enclose the gallbladder.
        contours, tree = cv2.findContours(bright, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        for contour, (*_, parent) in zip(contours, tree[0] if contours else (), strict=True):
            x, y, across, down = cv2.boundingRect(contour)
            if parent >= 0 or across * down < 4 or min(x, y) == 0 or x + across == width or y + down == height:
                continue
            mask = cv2.drawContours(np.zeros_like(patch), [contour], -1, 1, cv2.FILLED)
            peak = int(cv2.minMaxLoc(patch, mask)[1])
            if bile + LEAST_CONTRAST <= peak <= 2 * level + LEVEL_STEP - bile:
                taken |= mask
                yield _Spot(Box(x, y, x + across, y + down), mask)
