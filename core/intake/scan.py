"""A scan: what intake makes of any file, and all that the rest of the program knows of one."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np

from ..geometry import Spacing, resize
from ..terms import Array, Eye, Modality
from .files import File, digest_of

NOT_SUPPORTED = "This is not a fundus photograph, an abdominal CT or an ultrasound image."


@dataclass(frozen=True)
class Identity:
    """Whom a DICOM file says that it shows."""

    patient_id: str = ""
    name: str = ""
    birth_date: date | None = None
    sex: str | None = None
    height_cm: float | None = None
    weight_kg: float | None = None


@dataclass(frozen=True)
class SetAside:
    """A file that came with a scan and is no part of it."""

    file: str
    reason: str


@dataclass(frozen=True)
class Frames:
    """Upright frames of one size, grey (h x w) or RGB (h x w x 3), at their full depth.

    `read(index, shrink)` gives a frame at 1/shrink of its size, rounded up. A JPEG does that while it decodes.
    """

    count: int
    width: int
    height: int
    read: Callable[[int, int], Array]

    @classmethod
    def of(cls, volume: Array) -> "Frames":
        count, height, width = volume.shape[:3]

        def read(index: int, shrink: int) -> Array:
            frame = np.asarray(volume[index])
            return frame if shrink == 1 else resize(frame, -(-width // shrink), -(-height // shrink))

        return cls(count, width, height, read)


@dataclass(frozen=True, eq=False)
class Scan:
    """One picture, cine loop or series. Slices run from the feet up, in radiological orientation."""

    frames: Frames
    source: str = ""
    files: tuple[File, ...] = ()
    modality: Modality | None = None
    """What the header says. A picture says nothing."""
    hounsfield: bool = False
    levels: tuple[int, int] = (0, 255)
    """The values shown as black and as white, where they are not Hounsfield units."""
    spacing: Spacing | None = None
    positions_mm: tuple[float, ...] | None = None
    """Each slice's place along the body. Only a scan with a known orientation has them."""
    stacked: bool = False
    """Pictures that the user called one series."""
    frames_per_second: float | None = None
    identity: Identity | None = None
    taken_on: date | None = None
    eye: Eye | None = None
    notes: tuple[str, ...] = ()
    set_aside: tuple[SetAside, ...] = ()

    @classmethod
    def of(cls, pixels: Array, *, hounsfield: bool = False) -> "Scan":
        """A scan of one frame that is already in memory."""
        return cls(Frames.of(pixels[None]), hounsfield=hounsfield)

    @cached_property
    def sha256(self) -> str:
        return digest_of(self.files)

    def frame(self, index: int = 0, shrink: int = 1) -> Array:
        """A frame as int16 Hounsfield units if the scan has them, and otherwise as uint8."""
        pixels = self.frames.read(index, shrink)
        if self.hounsfield or (pixels.dtype == np.uint8 and self.levels == (0, 255)):
            return pixels
        black, white = self.levels
        scaled = (pixels.astype(np.float32) - black) * (256 / (white - black + 1))
        return np.asarray(scaled.clip(0, 255).astype(np.uint8))
