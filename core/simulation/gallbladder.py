"""Simulated gallbladders, painted into real ultrasound frames with the frame's own speckle."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.random import Generator

from ..geometry import Box, fill
from ..steps.surround import disc
from ..terms import Array
from .camera import blurred, smooth_noise, to_bytes, warp

DEPTH_MM = 160


def pear(random: Generator) -> Array:
    """An outline of length 1 along x, from a round cross-section to a bent sac with a neck."""
    angle = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    width = random.uniform(0.6, 1) if random.random() < 0.35 else random.uniform(0.25, 0.6)
    x = np.cos(angle) / 2
    y = np.sign(np.sin(angle)) * np.abs(np.sin(angle)) ** random.uniform(0.8, 1) * width / 2
    y = y * (1 + random.uniform(0, 1.2) * x) + random.uniform(-0.7, 0.7) * (1 - width) * x**2
    wobble = 1 + sum(random.normal(0, 0.02) * np.sin(k * angle + random.uniform(0, 7)) for k in (2, 3, 4))
    return np.asarray(np.column_stack([x, y]) * np.asarray(wobble)[:, None])


def place(random: Generator, sector: Array, shapes: Sequence[Array] = ()) -> Array | None:
    """A lumen mask, from contracted to distended. None if none fits."""

    def outline() -> Array:
        shape = shapes[int(random.integers(len(shapes)))] if shapes and random.random() < 0.3 else pear(random)
        length = float(np.exp(random.uniform(np.log(0.14), np.log(0.9))))
        return np.asarray(shape * min(length, 0.42 / np.ptp(shape, axis=0).min()))

    return _fitted(random, sector, outline)


def place_distended(random: Generator, sector: Array) -> Array | None:
    """80 to 120 mm by 35 to 50 mm, if the sector is `DEPTH_MM` deep."""

    def outline() -> Array:
        shape = pear(random)
        return np.asarray(shape / np.ptp(shape, axis=0) * random.uniform((80, 35), (120, 50)) / DEPTH_MM)

    return _fitted(random, sector, outline)


def _fitted(random: Generator, sector: Array, outline: Callable[[], Array]) -> Array | None:
    """An outline, in units of the frame's height, somewhere that it lies almost wholly in the sector."""
    height, width = sector.shape
    for _ in range(12):
        rotation = cv2.getRotationMatrix2D((0, 0), random.uniform(0, 360), height)[:, :2]
        centre = width * random.uniform(0.28, 0.72), height * random.uniform(0.22, 0.5)
        lumen = fill(outline() @ rotation.T + centre, width, height)
        if not lumen[: height // 9].any() and (lumen & sector).sum() > 0.92 * lumen.sum():
            return lumen & sector
    return None


def transplant(random: Generator, pixels: Array, sector: Array, donor: Array, lumen: Array) -> tuple[Array, Array]:
    """Another frame's real gallbladder with the tissue next to it, at a new place and size. Also gives its mask."""
    box, (height, width) = Box.around(lumen), sector.shape
    assert box is not None
    matrix = cv2.getRotationMatrix2D(box.centre, random.uniform(-25, 25), float(np.exp(random.uniform(-0.4, 0.5))))
    matrix[:, 2] = matrix[:, 2] + random.uniform((0.3, 0.22), (0.7, 0.55)) * (width, height) - box.centre
    lumen = warp(lumen, matrix, labels=True)
    share = np.maximum(blurred(cv2.dilate(lumen, disc(int(random.integers(7, 20)) * 2 + 1)), 5), lumen)
    return to_bytes(pixels + (warp(donor, matrix) - pixels.astype(np.float32)) * share) * sector, lumen & sector


def vessel(random: Generator, sector: Array) -> Array:
    """A long tube, which is as dark as bile and is no gallbladder."""
    height, width = sector.shape
    x = np.linspace(-0.5, 0.5, 24)
    y = random.uniform(0.4, 0.75) + random.uniform(-0.6, 0.6) * x + random.uniform(-0.5, 0.5) * x**2
    points = np.column_stack([(x + 0.5) * width, y * height]).astype(np.int32)
    thickness = int(height * random.uniform(0.03, 0.1))
    return cv2.bitwise_and(cv2.polylines(np.zeros_like(sector), [points], False, 1, thickness), sector)


def paint(random: Generator, pixels: Array, sector: Array, lumen: Array) -> Array:
    """Fluid with a bright wall and enhancement behind it; sometimes sludge, or stones with their shadows."""
    height, width = lumen.shape
    frame = pixels.astype(np.float32)
    floor, tissue, bright = np.percentile(pixels[::2, ::2][sector[::2, ::2] > 0], (3, 65, 99))
    echo = np.maximum(frame - floor, 0)
    # Taken from elsewhere in the frame, so that the anatomy which the lumen covers does not show through.
    speckle = ((frame + 4) / (blurred(frame, 2) + 4)).clip(0.5, 1.6)[:, ::-1]
    beams = _Beams(width, height)
    inside = blurred(lumen, random.uniform(0.6, 1.4))

    behind = beams.behind(inside) / height
    echo *= 1 + random.uniform(0.1, 0.9) * np.minimum(behind * 9, 1)
    thickness = int(random.choice([3, 5, 7, 11], p=[0.3, 0.4, 0.2, 0.1]))
    wall = blurred(cv2.dilate(lumen, disc(thickness)), 1.0)
    slope_x, slope_y = (cv2.Sobel(blurred(lumen, 3), cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    facing = slope_y**2 / (slope_x**2 + slope_y**2 + 1e-6)
    strength = (0.25 + 0.75 * facing) * (1 + 0.25 * smooth_noise(random, width, height, 10))
    wall_echo = (blurred(echo, 4) * 0.7 + (bright - floor) * random.uniform(0.15, 0.7) * strength) * speckle
    echo += (np.maximum(wall_echo, echo) - echo) * wall

    box = Box.around(lumen)
    assert box is not None
    depth = ((np.arange(height, dtype=np.float32)[:, None] - box.y0) / max(box.height, 1)).clip(0, 1)
    haze = random.uniform(0, 0.55) ** 2 + random.uniform(0, 0.6) * (1 - depth) ** 3
    if random.random() < 0.12:
        haze = haze + random.uniform(0.2, 0.6) / (1 + np.exp((random.uniform(0.55, 0.85) - depth) * 30))
    echo += ((tissue - floor) * haze * speckle - echo) * inside

    if random.random() < 0.22:
        stones = blurred(_stones(random, lumen, box), 0.9)
        echo *= 1 - random.uniform(0.5, 0.95) * np.minimum(beams.behind(stones) / 5, 1)
        echo += ((bright - floor) * random.uniform(0.7, 1.1) * speckle - echo) * stones
    return to_bytes((echo + np.minimum(frame, floor)).astype(np.float32)) * sector


def _stones(random: Generator, lumen: Array, box: Box) -> Array:
    """The lit tops of stones that lie on the far wall."""
    stones = np.zeros_like(lumen)
    for _ in range(random.integers(1, 4)):
        x = int(box.x0 + box.width * random.uniform(0.25, 0.75))
        rows = np.flatnonzero(lumen[:, x])
        if len(rows) > 10:
            radius = max(2, int(len(rows) * random.uniform(0.08, 0.25)))
            cv2.ellipse(stones, (x, int(rows[-1]) - radius), (radius, radius * 2 // 3), 0, 0, 360, 1, cv2.FILLED)
    return stones & lumen


class _Beams:
    """The lines of sight of a curved probe, which meet a little above the frame."""

    def __init__(self, width: int, height: int) -> None:
        x, self.y = np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32))
        spread = (self.y + 0.3 * height) / (1.0 * height)
        self.to_beam = (x - width / 2) * spread + width / 2
        self.from_beam = (x - width / 2) / spread + width / 2

    def behind(self, density: Array) -> Array:
        """How many pixels of something the beam has crossed on its way to each pixel."""
        crossed = np.cumsum(cv2.remap(density, self.to_beam, self.y, cv2.INTER_LINEAR), axis=0)
        return cv2.remap(crossed, self.from_beam, self.y, cv2.INTER_LINEAR)
