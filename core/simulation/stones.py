"""Simulated gallstones and their look-alikes, put into real CT slices in Hounsfield units."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from ..geometry import Box, fill, largest_region
from ..steps.surround import disc
from ..terms import Array
from .camera import blurred, white_noise


@dataclass(frozen=True)
class Deposit:
    """What was put into a gallbladder."""

    mask: Array
    layered: bool


def add_stones(random: Generator, hu: Array, lumen: Array, mm_per_pixel: float) -> list[Deposit]:
    """Change `hu` in place: one stone, a few, many, or a layer of sand. Touching stones count as one deposit."""
    room = cv2.erode(lumen, disc(3))
    if room.sum() * mm_per_pixel**2 < 50:
        return []
    bile = float(np.median(hu[room > 0]))
    density = bile + float(np.exp(random.uniform(np.log(50), np.log(900))))
    if random.random() < 0.22:
        layer = _layer(random, room)
        grain = 1 + random.uniform(0, 0.9) * blurred(white_noise(random, hu.shape), 1.0)
        _blend(random, hu, layer, bile + min(density - bile, 450) * grain)
        return [Deposit(layer, layered=True)] if layer.sum() * mm_per_pixel**2 > 10 else []

    count = int(random.choice([1, 2, 3, 5, 9], p=[0.5, 0.2, 0.12, 0.1, 0.08]))
    usual_mm = float(np.exp(random.uniform(np.log(3.5), np.log(30 / count**0.55))))
    rimmed = usual_mm > 8 and random.random() < 0.35
    taken = np.zeros_like(lumen)
    for _ in range(count):
        diameter_px = max(3.0, usual_mm * random.uniform(0.75, 1.2)) / mm_per_pixel
        stone = _settle(random, room & ~taken, diameter_px)
        if stone is None:
            break
        # A small stone shares its voxels with bile, and a faint small one cannot be seen at all.
        values = np.full(hu.shape, max(density, bile + 450 / (diameter_px * mm_per_pixel)), np.float32)
        if rimmed:
            values += 40
            values[cv2.erode(stone, disc(int(random.choice([5, 7])))) > 0] = bile + random.uniform(-40, 60)
        _blend(random, hu, stone, values * (1 + 0.3 * blurred(white_noise(random, hu.shape), 1.2)))
        taken |= stone
    found, parts = cv2.connectedComponents(taken)
    return [Deposit((parts == part).astype(np.uint8), layered=False) for part in range(1, found)]


def add_look_alikes(random: Generator, hu: Array, allowed: Array, mm_per_pixel: float) -> None:
    """Change `hu` in place: dense spots such as clips, kidney stones, calcified vessels and contrast in the bowel."""
    rows, columns = np.nonzero(allowed)
    for index in random.integers(len(rows), size=random.integers(1, 4)) if len(rows) else ():
        spot = _pebble(random, hu.shape, (columns[index], rows[index]), random.uniform(2, 12) / mm_per_pixel)
        _blend(random, hu, spot & allowed, np.float32(random.uniform(150, 1200)) + np.zeros_like(hu))


def add_bowel(random: Generator, hu: Array, lumen: Array, mm_per_pixel: float) -> None:
    """Change `hu` in place: a loop full of contrast that presses against the gallbladder's wall."""
    wall = cv2.dilate(lumen, disc(int(random.choice([3, 3, 5, 7]))))
    radius_px = random.uniform(7, 20) / mm_per_pixel
    away = cv2.distanceTransform(1 - wall, cv2.DIST_L2, 3)
    rows, columns = np.nonzero(np.abs(away - radius_px * random.uniform(0.3, 0.8)) < 1)
    if len(rows):
        # Mostly behind it, where stones lie too.
        index = int(np.argmax(rows + 0.4 * columns + random.normal(0, 25, len(rows))))
        loop = _pebble(random, hu.shape, (columns[index], rows[index]), 2 * radius_px) & (1 - wall)
        texture = 1 + random.uniform(0, 1.2) * blurred(white_noise(random, hu.shape), 1.5)
        _blend(random, hu, loop, random.uniform(130, 500) * texture)


def add_folds(random: Generator, hu: Array, lumen: Array, mm_per_pixel: float) -> None:
    """Change `hu` in place, at times: soft tissue in the lumen, as a fold of the wall or a slice that grazes it."""
    rows, columns = np.nonzero(lumen)
    if not len(rows) or random.random() < 0.6:
        return
    index, angle = random.integers(len(rows)), random.uniform(0, 2 * np.pi)
    y, x = (np.indices(lumen.shape, np.float32) - np.reshape([rows[index], columns[index]], (2, 1, 1))) * mm_per_pixel
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    if random.random() < 0.5:
        bent = across + random.uniform(-0.04, 0.04) * along**2
        share = np.exp(-np.square(bent / random.uniform(0.7, 1.6))) * (along > 0)
    else:
        share = (0.5 + across / random.uniform(14, 40)).clip(0, 1) * random.uniform(0.4, 0.8)
    hu += blurred(share * lumen, 0.8) * random.uniform(25, 80)


def _pebble(random: Generator, shape: tuple[int, ...], centre: tuple[int, int], diameter_px: float) -> Array:
    angle = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    facets = 1 + random.uniform(0, 0.1) * np.sin(random.integers(3, 6) * angle + random.uniform(0, 7))
    points = np.column_stack([np.cos(angle), np.sin(angle) * random.uniform(0.65, 1)]) * facets[:, None]
    rotation = cv2.getRotationMatrix2D((0, 0), random.uniform(0, 180), max(diameter_px - 1, 1) / 2)[:, :2]
    return fill(points @ rotation.T + centre + 0.5, shape[1], shape[0])


def _settle(random: Generator, room: Array, diameter_px: float) -> Array | None:
    """A stone where gravity puts it, toward the patient's back. A few float or are wedged elsewhere."""
    clearance = cv2.distanceTransform(room, cv2.DIST_L2, 3)
    if clearance.max() < 1.9:
        return None
    diameter_px = min(diameter_px, 2.2 * float(clearance.max()))
    rows, columns = np.nonzero(clearance >= 0.42 * diameter_px)
    scatter = 100 if random.random() < 0.15 else 2.5
    index = int(np.argmax(rows + random.uniform(-0.5, 0.5) * columns + random.normal(0, scatter, len(rows))))
    return _pebble(random, room.shape, (columns[index], rows[index]), diameter_px) & room


def _layer(random: Generator, room: Array) -> Array:
    box = Box.around(room)
    assert box is not None
    rows, columns = np.indices(room.shape)
    level = box.y1 - max(4, box.height * random.uniform(0.12, 0.5))
    return largest_region(room & (rows + random.uniform(-0.12, 0.12) * (columns - box.centre[0]) >= level))


def _blend(random: Generator, hu: Array, mask: Array, values: Array) -> None:
    """Through the scanner's blur. The slice's own noise stays."""
    noise = hu - blurred(hu, 1.5)
    hu += (values + noise.clip(-30, 30) - hu) * blurred(mask, random.uniform(0.5, 1.1))
