"""What the user draws in the viewer, and the result that follows from it."""

import math
from collections.abc import Iterable
from typing import Literal

import cv2
import numpy as np
from pydantic import Field, NonNegativeInt

from .analysis import Analysis
from .assessment import Request, Value, square_pixels
from .ct import assess as ct
from .ct.findings import CtFindings, Detection, Label
from .errors import TriscopeError
from .fundus.findings import FIRST_REFERABLE, FundusFindings
from .geometry import Box, Outline, Segment, Spacing, crosses_itself, length_mm
from .intake.scan import Scan
from .labelling import LabelFindings
from .result import AnyFindings, Distance, Result
from .ultrasound import assess as ultrasound
from .ultrasound.click import proposed
from .ultrasound.findings import UltrasoundFindings

LEAST_ROI_PX = 16


class Calliper(Value):
    frame: NonNegativeInt
    ends: Segment


class Drawn(Value):
    """An outline on one frame. With no points, the user has removed the model's. One point is a click in the lumen."""

    frame: NonNegativeInt
    points: Outline = Field(max_length=1000)


class Edits(Value):
    """None leaves the model's own."""

    callipers: tuple[Calliper, ...] = ()
    boxes: tuple[Detection, ...] | None = None
    outline: Drawn | None = None
    roi: Box | None = None
    grade: Literal[0, 1, 2, 3, 4, "ungradable"] | None = None
    """The clinician's own, for a fundus photograph."""

    def check(self, scan: Scan) -> None:
        whole = Box(0, 0, scan.frames.width, scan.frames.height).grown(0.5)
        boxes = [each.box for each in self.boxes or ()] + ([self.roi] if self.roi else [])
        points = [
            *(self.outline.points if self.outline else ()),
            *(end for each in self.callipers for end in each.ends),
        ]
        frames: Iterable[int] = [
            *(each.frame for each in self.callipers),
            *(each.slice for each in self.boxes or ()),
            *([self.outline.frame] if self.outline else []),
        ]
        if max(frames, default=0) >= scan.frames.count or not all(
            map(whole.contains, [*points, *(corner for box in boxes for corner in (box[:2], box[2:]))])
        ):
            raise TriscopeError("A mark lies outside the image. Undo it.")
        if any(min(box.width, box.height) <= 0 for box in boxes):
            raise TriscopeError("A box has no area. Undo it.")
        if self.roi and min(self.roi.width, self.roi.height) < LEAST_ROI_PX:
            raise TriscopeError(
                f"The region needs at least {LEAST_ROI_PX} pixels on each side. Undo it, or enlarge it."
            )


def spacing_from(calliper: Calliper, known_mm: float) -> Spacing:
    """The scale at which a drawn line has a known length."""
    length_px = math.dist(*calliper.ends)
    if length_px < 1:
        raise TriscopeError("The line is too short to set a scale. Draw a longer one.")
    return square_pixels(known_mm / length_px)


def revise(analysis: Analysis, request: Request, edits: Edits) -> Result:
    """The result with the user's marks, and with the scale, eye and view of `request`."""
    scan = analysis.scan
    edits.check(scan)
    spacing = scan.spacing or request.spacing
    distances = tuple(
        Distance(
            frame=each.frame,
            ends=each.ends,
            length_px=round(math.dist(*each.ends), 2),
            length_mm=round(length_mm(each.ends, spacing), 2) if spacing else None,
        )
        for each in edits.callipers
    )
    result = analysis.result.with_findings(_findings(analysis, request, edits))
    corrected = edits.boxes is not None or edits.outline is not None or edits.grade is not None
    return result.model_copy(update={"distances": distances, "corrected": corrected})


def _findings(analysis: Analysis, request: Request, edits: Edits) -> AnyFindings:
    scan, found = analysis.scan, analysis.findings
    if isinstance(found, CtFindings):
        boxes = found.detections if edits.boxes is None else edits.boxes
        revised = ct.summarise(
            scan,
            scan.spacing or request.spacing,
            boxes,
            analysis.model.manifest.labels if edits.boxes is None else tuple(Label),
        )
        region = found.second_look_region if revised.frame == found.frame else None
        return revised.model_copy(update={"second_look_region": region})
    if edits.grade is not None:
        own = FundusFindings(eye=scan.eye or request.eye, frame=found.frame)
        if edits.grade == "ungradable":
            return own.model_copy(update={"reason": "The clinician could not grade it."})
        return own.model_copy(update={"grade": edits.grade, "referable": edits.grade >= FIRST_REFERABLE})
    if isinstance(found, LabelFindings):
        return found
    if not isinstance(found, UltrasoundFindings):
        return found.model_copy(update={"eye": scan.eye or request.eye})
    if edits.outline is None:
        lumen = found.outline and ultrasound.Lumen(found.outline, found.confidence or 0, found.runs_off_sector)
        return ultrasound.summarise(scan, request, found.frame, lumen or None)
    frame, points = edits.outline.frame, edits.outline.points
    if not points:
        return ultrasound.summarise(scan, request, frame, None)
    if len(points) == 1:
        points = proposed(analysis.run_on(frame), points[0]) or ()
        if not points:
            raise TriscopeError(
                "No lumen was found around that point. Click inside the gallbladder, or draw around it."
            )
    elif crosses_itself(points):
        raise TriscopeError("The outline crosses itself. Move its points, or undo.")
    if cv2.contourArea(np.array(points, np.float32)) < 4:
        raise TriscopeError("The outline has no area. Move its points, or undo.")
    runs_off = ultrasound.runs_off(points, analysis.run.prepared.picture)
    return ultrasound.summarise(scan, request, frame, ultrasound.Lumen(points, 0, runs_off))
