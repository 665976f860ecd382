"""Stacks of slices: where they are held, and how they are turned to radiological orientation.

Directions are in DICOM's patient frame: x to the patient's left, y to the back, z to the head.
"""

import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from ..geometry import Spacing
from ..terms import Array

IN_MEMORY_BYTES = 256 * 1024**2
# A gantry tilts by 30 degrees at most.
AXIAL_COSINE = math.cos(math.radians(31))


def new_volume(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An empty volume. A large one is mapped to a nameless temporary file, which the system can page out."""
    if math.prod(shape) * np.dtype(dtype).itemsize <= IN_MEMORY_BYTES:
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile() as backing:
        return np.memmap(backing, dtype, "w+", shape=shape)


@dataclass(frozen=True)
class Plane:
    """The directions in which a slice's column and row numbers grow (PS3.3 C.7.6.2.1.1)."""

    across: Array
    down: Array

    @property
    def normal(self) -> Array:
        """The unit normal that points toward the head."""
        normal = np.cross(self.across, self.down)
        return np.asarray(normal / max(float(np.linalg.norm(normal)), 1e-9) * (1 if normal[2] >= 0 else -1))

    @property
    def axial(self) -> bool:
        return bool(self.normal[2] >= AXIAL_COSINE)

    @property
    def _sideways(self) -> bool:
        return bool(abs(self.across[1]) > abs(self.across[0]))

    def upright(self, pixels: Array) -> Array:
        """An axial slice with the patient's front at the top and their right on the left."""
        across, down = self.across, self.down
        if self._sideways:
            pixels, across, down = pixels.swapaxes(0, 1), down, across
        return pixels[:: 1 if down[1] > 0 else -1, :: 1 if across[0] > 0 else -1]

    def upright_spacing(self, spacing: Spacing) -> Spacing:
        return Spacing(spacing.y_mm, spacing.x_mm) if self._sideways else spacing


def gaps(positions_mm: Sequence[float]) -> list[int]:
    """The slices after which the next one lies much further away than is usual in the series."""
    steps = np.diff(positions_mm)
    if len(steps) < 2:
        return []
    return [int(index) for index in np.flatnonzero(steps > 1.5 * np.quantile(steps, 0.5, method="lower"))]


def hounsfield(stored: Array, slope: float, intercept: float) -> Array:
    """Stored values as int16 Hounsfield units (PS3.3 C.11.1.1.2)."""
    values = stored.astype(np.float32)
    values *= slope
    values += intercept
    return np.asarray(np.rint(values, out=values).clip(-32768, 32767).astype(np.int16))
