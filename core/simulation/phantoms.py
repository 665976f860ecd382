"""Drawn images of our own making, whose truth is known."""

import cv2
import numpy as np

from ..geometry import Point
from ..terms import Array


def retina(side: int = 512) -> Array:
    random = np.random.default_rng(1)
    pixels = np.full((side, side, 3), (190, 95, 40), np.uint8)
    disc = (side * 3 // 4, side // 2)
    for angle in np.linspace(0, 2 * np.pi, 26):
        turns = angle + random.normal(0, 0.18, 30).cumsum()
        points = disc + np.column_stack([np.cos(turns), np.sin(turns)]).cumsum(axis=0) * side / 36
        cv2.polylines(pixels, [points.astype(np.int32)], False, (130, 45, 25), side // 200, cv2.LINE_AA)
    cv2.circle(pixels, disc, side // 14, (245, 200, 130), cv2.FILLED)
    field = cv2.circle(np.zeros((side, side), np.uint8), (side // 2, side // 2), side * 15 // 32, 1, cv2.FILLED)
    return pixels * field[..., None]


def abdomen(side: int = 256, stone_px: float = 0, gallbladder: float = 1) -> Array:
    """Hounsfield units, with a gallbladder around (90, 100) of 256, and a round stone in it."""
    zoom = 4
    hu = np.full((256 * zoom, 256 * zoom), -1000, np.float32)
    parts = [
        ((128, 128), (230, 170), -90),
        ((128, 128), (210, 150), 45),
        ((75, 125), (95, 115), 110),
        ((90, 100), (40 * gallbladder, 44 * gallbladder), 10),
        ((128, 175), (36, 36), 400),
        ((90, 105), (stone_px, stone_px), 300),
    ]
    for centre, axes, value in parts:
        if axes[0]:
            cv2.ellipse(hu, (np.multiply(centre, zoom).tolist(), np.multiply(axes, zoom).tolist(), 0), value, -1)
    return cv2.resize(hu, (side, side), interpolation=cv2.INTER_AREA).round().astype(np.int16)


def sector(axes: tuple[float, float] | None = (110, 56), degrees: float = 20) -> Array:
    """Speckle in a fan, with a dark ellipse around (200, 120)."""
    speckle = cv2.GaussianBlur(np.random.default_rng(2).rayleigh(70, (300, 400)), (5, 3), 0)
    gain = np.ones((300, 400))
    for value, thickness in ((2.0, 7), (0.08, cv2.FILLED)) if axes else ():
        cv2.ellipse(gain, ((200, 120), axes or (0, 0), degrees), value, thickness)
    fan = cv2.ellipse(np.zeros((300, 400)), (200, -40), (335, 335), 90, -33, 33, 1, cv2.FILLED)
    return np.asarray((speckle * cv2.GaussianBlur(gain, (0, 0), 1.2) * fan).clip(0, 255) // 4 * 4, np.uint8)


def ellipse(centre: Point, long_axis: float, short_axis: float, degrees: float, points: int = 180) -> Array:
    angle, turn = np.linspace(0, 2 * np.pi, points, endpoint=False), np.radians(degrees)
    flat = np.cos(angle) * long_axis / 2 + 1j * np.sin(angle) * short_axis / 2
    turned = flat * np.exp(1j * turn)
    return np.asarray(np.column_stack([turned.real, turned.imag]) + centre)
