"""Real retinal lesions moved to other eyes, and the flaws of fundus cameras."""

from dataclasses import dataclass
from enum import StrEnum

import cv2
import numpy as np
from numpy.random import Generator

from ..steps.surround import disc
from ..terms import Array
from .camera import smooth_noise, to_bytes, turn, warp

MICROANEURYSM, HAEMORRHAGE, HARD_EXUDATE, SOFT_EXUDATE = LESIONS = (1, 2, 3, 4)


class Spoiling(StrEnum):
    BLURRED = "blurred"
    DARKENED = "darkened"
    HALF_COVERED = "half-covered"


@dataclass(frozen=True)
class Lesions:
    """One eye's lesions as the share by which each pixel differs from the healthy retina around it."""

    change: Array
    labels: Array

    @classmethod
    def lift(cls, pixels: Array, labels: Array) -> "Lesions":
        labels = np.where(np.isin(labels, LESIONS), labels, 0).astype(np.uint8)
        area = cv2.dilate((labels > 0).astype(np.uint8), disc(5))
        healthy = cv2.inpaint(pixels, area, 3, cv2.INPAINT_TELEA).astype(np.float32)
        feather = cv2.GaussianBlur(area.astype(np.float32), (0, 0), 0.7)[..., None]
        change = (pixels - healthy) / (healthy + 20) * feather
        # The donors' camera records almost no blue, so blue follows green.
        change[..., 2] = 0.6 * change[..., 1]
        return cls(change, labels)

    def graft(self, random: Generator, pixels: Array, field: Array, *, only_dots: bool) -> tuple[Array, Array]:
        """Some of the lesions on a healthy eye of the same size: its pixels, and the labels of what was added."""
        height, width = field.shape
        count, found = cv2.connectedComponents(cv2.dilate((self.labels > 0).astype(np.uint8), disc(7)))
        parts = np.asarray(found, np.intp)
        kept = random.random(count) < random.uniform(0.1, 1) ** (1 if only_dots else 2)
        kept[0] = False
        if only_dots:
            kept[parts[self.labels > MICROANEURYSM]] = False
        chosen = kept[parts].astype(np.uint8)
        matrix = turn(random, width, height, degrees=180, zoom=(0.85, 1.2))
        labels = warp(self.labels * chosen, matrix, labels=True) * field
        change = warp(cv2.copyTo(self.change, chosen), matrix) * np.float32(random.uniform(0.8, 1.4))
        return to_bytes(pixels + cv2.copyTo(change, field) * (pixels + np.float32(20))), labels


def uneven_light(random: Generator, pixels: Array, field: Array) -> Array:
    """Shadow, haze, and the pale specks and reflections of a dirty lens, which are not exudates."""
    height, width = field.shape
    shade: Array = np.exp(smooth_noise(random, 64, 64, 3) * random.uniform(0, 0.25))
    haze: Array = np.maximum(smooth_noise(random, 64, 64, 3) + 0.7, 0) * random.uniform(0, 1) ** 2 * 25
    shade, haze = (cv2.resize(each.astype(np.float32), (width, height)) for each in (shade, haze))
    if random.random() < 0.3:
        specks = np.zeros_like(haze)
        for _ in range(random.integers(1, 5)):
            centre = int(random.integers(width)), int(random.integers(height))
            cv2.circle(specks, centre, int(random.integers(5, 16)), random.uniform(-8, 22), cv2.FILLED)
        haze = cv2.add(haze, cv2.GaussianBlur(specks, (0, 0), random.uniform(1.5, 3)))
    lit = cv2.merge([cv2.add(channel * shade, haze, dtype=cv2.CV_8U) for channel in cv2.split(pixels)])
    return cv2.copyTo(lit, field)


def spoilt(random: Generator, pixels: Array, how: Spoiling) -> Array:
    """A copy that nobody could grade."""
    if how is Spoiling.BLURRED:
        return cv2.GaussianBlur(pixels, (0, 0), len(pixels) * random.uniform(0.01, 0.025))
    if how is Spoiling.DARKENED:
        return to_bytes(pixels * np.float32(random.uniform(0.04, 0.12)))
    turns = int(random.integers(4))
    covered = np.rot90(pixels, turns).copy()
    covered[: len(covered) // 2] = random.choice([0, 0, int(random.integers(256))])
    return np.ascontiguousarray(np.rot90(covered, -turns))
