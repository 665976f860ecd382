"""What a detector finds in a series."""

from enum import StrEnum
from typing import Literal

from pydantic import NonNegativeInt

from ..assessment import Findings, Value
from ..geometry import Box, Spacing
from ..terms import bare

NOT_FOUND = "No gallbladder was found. It may have been removed, be contracted, or lie outside these slices."
NOT_SOUGHT = "This model does not look for stones."
NOT_PLACED = "This model marked no stone, and cannot tell whether the gallbladder is in these slices."


class Label(StrEnum):
    LIVER = "liver"
    GALLBLADDER = "gallbladder"
    SPINE = "spine"
    GRANULAR_STONE = "granular_stone"
    MUDDY_STONE = "muddy_stone"

    @property
    def is_stone(self) -> bool:
        return self in (Label.GRANULAR_STONE, Label.MUDDY_STONE)


ANY_STONE = "stone"
SPELLINGS = {
    **{label.replace("_", ""): label.value for label in Label},
    **dict.fromkeys(("sand", "sludge"), Label.MUDDY_STONE.value),
    **dict.fromkeys(("stone", "gallstone"), ANY_STONE),
}


def label_named(text: str) -> str | None:
    """A `Label`, or `ANY_STONE`, for a class's name in somebody else's data or model."""
    return SPELLINGS.get(bare(text).removesuffix("s"))


class Detection(Value):
    slice: NonNegativeInt
    label: Label
    box: Box
    score: float | None = None
    """None for a box that the user drew or moved."""


class Stone(Value):
    """One stone, stones that touch, or the layer of sand."""

    kind: Label
    size_mm: float | None
    size_px: float
    density_hu: float | None
    slices: tuple[int, ...]


class CtFindings(Findings):
    kind: Literal["ct"] = "ct"
    detections: tuple[Detection, ...] = ()
    stones: tuple[Stone, ...] | None = None
    slice_count: int
    gallbladder_covered: bool = False
    """Whether the slices run, without a gap, from below the gallbladder to above it."""
    mm_per_pixel: Spacing | None = None
    second_look_region: Box | None = None
    """What the second look saw of the slice `frame`."""
