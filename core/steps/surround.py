"""Telling an image from what surrounds it: black, a white page, or the frame of a screenshot."""

import cv2
import numpy as np

from ..terms import Array


def brightness(pixels: Array) -> Array:
    """The brightest channel."""
    return pixels if pixels.ndim == 2 else np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2])


def to_grey(pixels: Array) -> Array:
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def disc(diameter_px: int) -> Array:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter_px, diameter_px))


def without_frame(thumbnail: Array) -> Array:
    """The thumbnail's brightness, with any flat, lit area that reaches a corner turned black."""
    light, grey = brightness(thumbnail), to_grey(thumbnail)
    edge = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])
    frame = np.zeros((grey.shape[0] + 2, grey.shape[1] + 2), np.uint8)
    for x in (0, grey.shape[1] - 1):
        for y in (0, grey.shape[0] - 1):
            # No anatomy holds one grey level along a tenth of the edge.
            if grey[y, x] > 6 and (edge == grey[y, x]).mean() > 0.1:
                cv2.floodFill(grey, frame, (x, y), 0, 3, 3, 4 | cv2.FLOODFILL_FIXED_RANGE | cv2.FLOODFILL_MASK_ONLY)
    return np.where(cv2.dilate(frame[1:-1, 1:-1], disc(3)), 0, light).astype(np.uint8)


def hull(mask: Array) -> Array:
    """The convex hull of a uint8 mask."""
    filled = np.zeros_like(mask)
    if mask.any():
        cv2.fillConvexPoly(filled, cv2.convexHull(cv2.findNonZero(mask)), 1)
    return filled


def main_parts(mask: Array, least_share: float) -> Array:
    """The connected parts of a uint8 mask that have at least this share of the largest one's area."""
    count, parts, statistics, _ = cv2.connectedComponentsWithStats(mask)
    areas = statistics[:, cv2.CC_STAT_AREA]
    areas[0] = 0
    return (
        np.asarray((areas >= max(1, least_share * areas.max())).take(parts.astype(np.intp)), np.uint8)
        if count > 1
        else mask
    )
