"""A model's steps in order, from a scan's frame to the pixels that the model gets."""

import time
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from ..geometry import Box, Placement
from ..intake.scan import Scan
from .base import Picture, RegionStep, Step
from .dim import CorrectLight, RetinaFilter
from .graham import KeepInner, SubtractAverage
from .grey import BlankMarkers, Equalise, Normalise, Window
from .local_contrast import LocalContrast
from .regions import Crop, FindBody, FindField, FindSector
from .resize import Colour, Resize

_Region = Crop | FindField | FindBody | FindSector
_Grey = Window | Equalise | BlankMarkers | Normalise
_Fundus = LocalContrast | SubtractAverage | KeepInner | CorrectLight | RetinaFilter
AnyStep = Annotated[_Region | _Grey | _Fundus | Resize | Colour, Field(discriminator="kind")]


class Decode(BaseModel):
    """Reads a frame at 1/2, 1/4 or 1/8 of its size where its shorter side keeps enough pixels."""

    model_config = ConfigDict(frozen=True, extra="forbid")
    title: ClassVar[str] = "Decode"
    kind: Literal["decode"] = "decode"
    least_side_px: int = 640

    def read(self, scan: Scan, index: int, roi: Box | None = None) -> Picture:
        side = min(scan.frames.width, scan.frames.height)
        shrink = next((factor for factor in (8, 4, 2) if side / factor >= self.least_side_px), 1)
        return Picture(
            scan.frame(index, shrink),
            Placement(scale=(shrink, shrink)),
            pixel_aspect=scan.spacing.y_mm / scan.spacing.x_mm if scan.spacing else 1.0,
            chosen_roi=roi,
            found={"reduced_by": shrink},
        )


@dataclass(frozen=True)
class Stage:
    """A step as it was carried out."""

    step: Step | Decode
    picture: Picture
    time_ms: float


@dataclass(frozen=True)
class Prepared:
    stages: tuple[Stage, ...]

    @property
    def picture(self) -> Picture:
        """Exactly what the model gets."""
        return self.stages[-1].picture

    @property
    def region(self) -> Picture | None:
        """The region of interest, as it was cut from the source."""
        return next((stage.picture for stage in self.stages if isinstance(stage.step, RegionStep)), None)


class Pipeline(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")
    decode: Decode = Decode()
    steps: tuple[AnyStep, ...]

    def prepare(self, scan: Scan, index: int = 0, roi: Box | None = None) -> Prepared:
        stages: list[Stage] = []
        chain: tuple[Decode | Step, ...] = (self.decode, *self.steps)
        for step in chain:
            start = time.perf_counter()
            picture = step.read(scan, index, roi) if isinstance(step, Decode) else step.apply(stages[-1].picture)
            stages.append(Stage(step, picture, (time.perf_counter() - start) * 1000))
        return Prepared(tuple(stages))
