"""Boxes, outlines, spacing, and the way back to source pixels.

Coordinates are continuous: pixel (column, row) covers [column, column + 1) x [row, row + 1).
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np

from .terms import Array

# Cases and slices already run one to a core, and OpenCV's own threads would only contend with them.
cv2.setNumThreads(1)

Point = tuple[float, float]
Segment = tuple[Point, Point]
Outline = tuple[Point, ...]


class Spacing(NamedTuple):
    """The width and height of one pixel."""

    x_mm: float
    y_mm: float


class Box(NamedTuple):
    x0: float
    y0: float
    x1: float
    y1: float

    @classmethod
    def around(cls, mask: Array) -> Self | None:
        """The tightest box around the non-zero pixels, if there are any."""
        x, y, width, height = cv2.boundingRect(mask.astype(np.uint8, copy=False))
        return cls(x, y, x + width, y + height) if width else None

    @property
    def width(self) -> float:
        return self.x1 - self.x0

    @property
    def height(self) -> float:
        return self.y1 - self.y0

    @property
    def centre(self) -> Point:
        return (self.x0 + self.x1) / 2, (self.y0 + self.y1) / 2

    def contains(self, point: Point) -> bool:
        return self.x0 <= point[0] <= self.x1 and self.y0 <= point[1] <= self.y1

    def grown(self, margin: float) -> "Box":
        return Box(self.x0 - margin, self.y0 - margin, self.x1 + margin, self.y1 + margin)

    def clipped(self, width: float, height: float) -> "Box":
        limits = (width, height, width, height)
        return Box(*(min(max(value, 0), limit) for value, limit in zip(self, limits, strict=True)))

    def window(self) -> tuple[slice, slice]:
        """The rows and columns that the box touches."""
        return (
            slice(max(0, math.floor(self.y0)), max(0, math.ceil(self.y1))),
            slice(max(0, math.floor(self.x0)), max(0, math.ceil(self.x1))),
        )


def box_ious(first: Array, second: Array) -> Array:
    """Intersection over union of each of n boxes with each of m boxes, as n x m."""
    a, b = first[:, None], second[None]
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(-1)
    areas = (a[..., 2:] - a[..., :2]).prod(-1) + (b[..., 2:] - b[..., :2]).prod(-1)
    return np.asarray(shared / np.maximum(areas - shared, 1e-9))


@dataclass(frozen=True)
class Placement:
    """Where a processed picture lies on its source: source = picture * scale + offset."""

    scale: Point = (1.0, 1.0)
    offset: Point = (0.0, 0.0)

    def then(self, scale: Point = (1.0, 1.0), offset: Point = (0.0, 0.0)) -> "Placement":
        """The placement of a picture that lies on this one with the given scale and offset."""
        x, y = self.to_source(np.array(offset))
        return Placement((self.scale[0] * scale[0], self.scale[1] * scale[1]), (float(x), float(y)))

    def to_source(self, coordinates: Array) -> Array:
        """Map points or boxes: any array whose last axis alternates x and y."""
        return np.asarray(coordinates.reshape(-1, 2) * self.scale + self.offset).reshape(coordinates.shape)

    def from_source(self, coordinates: Array) -> Array:
        return np.asarray((coordinates.reshape(-1, 2) - self.offset) / self.scale).reshape(coordinates.shape)

    def sample(self, source: Array, width: int, height: int) -> Array:
        """A label image of the source, as it falls on a picture of the given size."""
        (scale_x, scale_y), (x, y) = self.scale, self.offset
        matrix = np.array([[scale_x, 0, x + (scale_x - 1) / 2], [0, scale_y, y + (scale_y - 1) / 2]])
        return cv2.warpAffine(source, matrix, (width, height), flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)


def length_mm(segment: Segment, spacing: Spacing) -> float:
    (x0, y0), (x1, y1) = segment
    return math.hypot((x1 - x0) * spacing.x_mm, (y1 - y0) * spacing.y_mm)


def greatest_diameter(points: Array) -> float:
    return float(np.linalg.norm(points[:, None] - points[None], axis=-1).max())


def largest_region(mask: Array) -> Array:
    """The largest connected part of a mask, with its holes filled, as uint8 0 or 1."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    region = np.zeros(mask.shape, np.uint8)
    if contours:
        cv2.drawContours(region, [max(contours, key=cv2.contourArea)], -1, 1, cv2.FILLED)
    return region


def trace(mask: Array, tolerance_px: float = 0.4) -> Array:
    """The edge of a mask's largest part as n x 2 points; empty for an empty mask."""
    # OpenCV's contours join the centres of edge pixels, half a pixel inside the edge. Enlarging shrinks that bias.
    zoom = 4
    fine = cv2.resize(mask.astype(np.uint8) * 255, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_LINEAR) > 127
    contours, _ = cv2.findContours(fine.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not contours:
        return np.empty((0, 2))
    points = cv2.approxPolyDP(max(contours, key=cv2.contourArea), tolerance_px * zoom, closed=True)
    return np.asarray((points[:, 0] + 0.5) / zoom)


def fill(outline: Outline | Array, width: int, height: int) -> Array:
    """The pixels inside an outline, as uint8 0 or 1."""
    mask = np.zeros((height, width), np.uint8)
    if len(outline):
        cv2.fillPoly(mask, [np.round((np.array(outline) - 0.5) * 16).astype(np.int32)], 1, shift=4)
    return mask


def dice(first: Array, second: Array) -> float:
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return float(2 * np.count_nonzero(np.logical_and(first, second)) / total) if total else math.nan


def crosses_itself(outline: Outline) -> bool:
    start = np.array(outline, float)
    edge = np.roll(start, -1, axis=0) - start

    def side(points: Array) -> Array:
        to = points[None] - start[:, None]
        return np.asarray(edge[:, None, 0] * to[..., 1] - edge[:, None, 1] * to[..., 0])

    straddles = side(start) * side(start + edge) < -1e-9
    return bool((straddles & straddles.T).any())


@dataclass(frozen=True)
class Shape:
    """An outline's size, in the unit of the spacing that it was measured with. Axis ends are in pixels."""

    long_axis: float
    short_axis: float
    area: float
    eccentricity: float
    long_ends: Segment
    short_ends: Segment


def measure(outline: Outline, spacing: Spacing) -> Shape:
    """The greatest diameter, the longest chord at right angles to it, the area and the eccentricity."""
    points = np.array(outline) * spacing
    distances = np.linalg.norm(points[:, None] - points[None], axis=-1)
    first, last = np.unravel_index(distances.argmax(), distances.shape)
    long_axis = float(distances[first, last])
    along = (points[last] - points[first]) / long_axis
    axes = np.array([along, [-along[1], along[0]]])
    chord = _widest_chord(points @ axes.T)
    short_axis = float(chord[1, 1] - chord[0, 1])
    x, y = (points - points[0]).T
    (x0, y0), (x1, y1) = (chord @ axes / spacing).tolist()
    return Shape(
        long_axis=long_axis,
        short_axis=short_axis,
        area=abs(float(x @ np.roll(y, 1) - y @ np.roll(x, 1))) / 2,
        eccentricity=math.sqrt(max(0.0, 1 - (short_axis / long_axis) ** 2)),
        long_ends=(outline[int(first)], outline[int(last)]),
        short_ends=((x0, y0), (x1, y1)),
    )


def _widest_chord(polygon: Array) -> Array:
    """The two ends of the longest vertical chord that stays inside a polygon."""
    (x0, y0), (x1, y1) = polygon.T, np.roll(polygon, -1, axis=0).T
    # Width changes linearly between vertices, so it peaks beside one.
    at = np.concatenate([x0 - 1e-7, x0 + 1e-7])[:, None]
    crossed = (x0 <= at) != (x1 <= at)
    heights = np.sort(np.where(crossed, y0 + (at - x0) * (y1 - y0) / np.where(x1 == x0, 1, x1 - x0), np.nan))
    pairs = heights[:, : len(polygon) // 2 * 2].reshape(len(at), -1, 2)
    line, pair = np.unravel_index(np.nanargmax(pairs[..., 1] - pairs[..., 0]), pairs.shape[:2])
    return np.column_stack([np.repeat(at[line], 2), pairs[line, pair]])


def resize(pixels: Array, width: int, height: int) -> Array:
    """The one resize. It averages areas when it shrinks, because bilinear sampling erases small lesions."""
    # Halving an even size is exact, and many times faster than OpenCV's general averaging.
    while not (pixels.shape[0] | pixels.shape[1]) & 1 and min(len(pixels) / height, pixels.shape[1] / width) > 4:
        pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    enlarging = width >= pixels.shape[1] and height >= pixels.shape[0]
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_LINEAR if enlarging else cv2.INTER_AREA)
