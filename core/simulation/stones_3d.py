"""One simulated stone of a known size in a real series, as a scanner would cut it into slices."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.ndimage import distance_transform_edt

from ..geometry import Box
from ..terms import Array
from .camera import blurred

PLANES_A_SLICE = 5
BLUR_PX, RIM_MM = 0.7, 2.0


@dataclass(frozen=True)
class Planted:
    diameter_mm: float
    contrast_hu: float
    """Above the bile."""
    boxes: dict[int, Box]


def plant(random: Generator, hu: Array, lumen: Array, voxel_mm: tuple[float, float, float]) -> Planted | None:
    """Change the slices `hu` in place: an ellipsoid of 3 to 30 mm, toward the back. None if there is no room.

    Its longest axis lies in the plane of the slices. One in three of those above 8 mm is calcified only at its rim.
    """
    corner = np.maximum(np.argwhere(lumen).min(axis=0) - (0, 4, 4), 0)
    part = tuple(map(slice, corner, np.argwhere(lumen).max(axis=0) + np.array([1, 5, 5])))
    hu, lumen = hu[part], lumen[part]
    room_mm = distance_transform_edt(np.pad(lumen, 1), sampling=voxel_mm)[1:-1, 1:-1, 1:-1]
    largest_mm = min(30, 2 * room_mm.max())
    if largest_mm < 3:
        return None
    diameter_mm = float(np.exp(random.uniform(np.log(3), np.log(largest_mm))))
    places = np.argwhere(room_mm >= min(diameter_mm / 2 + 0.5, room_mm.max())) * voxel_mm
    centre = places[np.argmax(places[:, 1] + random.normal(0, 2, len(places)))]
    centre[0] += random.uniform(-0.5, 0.5) * voxel_mm[0]
    radii = diameter_mm / 2 * np.array([random.uniform(0.8, 1), random.uniform(0.7, 1), 1])
    contrast_hu = float(np.exp(random.uniform(np.log(80), np.log(900))))
    rimmed, angle = diameter_mm > 8 and random.random() < 1 / 3, random.uniform(0, np.pi)

    y, x = np.indices(hu.shape[1:]) * voxel_mm[1] - centre[1:, None, None]
    across, along = y * np.cos(angle) - x * np.sin(angle), x * np.cos(angle) + y * np.sin(angle)
    flat, boxes = (across / radii[1]) ** 2 + (along / radii[2]) ** 2, {}
    for index in range(len(hu)):
        z = (index + (np.arange(PLANES_A_SLICE) + 0.5) / PLANES_A_SLICE - 0.5) * voxel_mm[0] - centre[0]
        radius = np.sqrt(flat + (z[:, None, None] / radii[0]) ** 2)
        solid = (radius <= 1) & (radius >= (1 - 2 * RIM_MM / diameter_mm) * rimmed)
        if box := Box.around((radius <= 1).any(axis=0)):
            hu[index] += contrast_hu * blurred(solid.mean(axis=0), BLUR_PX)
            boxes[int(index + corner[0])] = Box(*(np.array(box) + [corner[2], corner[1]] * 2))
    return Planted(diameter_mm, contrast_hu, boxes)
