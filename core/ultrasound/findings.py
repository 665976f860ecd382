"""What a segmenter finds in one view."""

from typing import Literal

from ..assessment import Findings
from ..geometry import Outline, Segment, Spacing
from ..terms import View

DISTENDED_MM = 35


class UltrasoundFindings(Findings):
    kind: Literal["ultrasound"] = "ultrasound"
    view: View | None = None
    outline: Outline | None = None
    mm_per_pixel: Spacing | None = None
    long_axis_mm: float | None = None
    short_axis_mm: float | None = None
    area_mm2: float | None = None
    eccentricity: float | None = None
    long_axis_px: float | None = None
    short_axis_px: float | None = None
    area_px: float | None = None
    long_axis: Segment | None = None
    short_axis: Segment | None = None
    runs_off_sector: bool = False
    """Part of the lumen is not in the picture, so its sizes are lower bounds."""
    distended: bool | None = None
    """The width rule. None without a scale, or if a lumen that is cut off could be wider."""
