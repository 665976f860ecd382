"""What a user says about a file, since a .tflite file does not say it of itself."""

import re
from enum import StrEnum
from typing import Any, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from ..assessment import Value
from ..errors import UsageError
from ..runtime.manifest import NAME, BoxOrder
from ..steps.graham import KeepInner, SubtractAverage
from ..steps.grey import BlankMarkers, Equalise, Normalise, Window
from ..steps.local_contrast import LocalContrast
from ..steps.pipeline import AnyStep, Pipeline
from ..steps.regions import FindBody, FindField, FindSector
from ..steps.resize import Colour, Resize
from ..terms import Modality, bare

MOST_BYTES = 500_000_000
STEPS: dict[Modality, tuple[AnyStep, ...]] = {
    Modality.FUNDUS: (FindField(), LocalContrast(), SubtractAverage(), KeepInner()),
    Modality.CT: (FindBody(), Equalise()),
    Modality.ULTRASOUND: (FindSector(), BlankMarkers(), Normalise()),
}
"""The first finds the region. The others follow the resize, in this order."""


class Kind(StrEnum):
    CLASSIFIER = "classifier"
    DETECTOR = "detector"
    SEGMENTER = "segmenter"


class Scaling(StrEnum):
    """The numbers that the file's first layer expects for black and white."""

    BYTES = "0..255"
    UNIT = "0..1"
    SIGNED = "-1..1"
    IMAGENET = "imagenet"

    @property
    def mean_and_deviation(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        if self is Scaling.IMAGENET:
            return (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
        mean, deviation = {Scaling.BYTES: (0, 1), Scaling.UNIT: (0, 255), Scaling.SIGNED: (127.5, 127.5)}[self]
        return (mean,), (deviation,)


class Form(Value):
    id: str
    modality: Modality
    kind: Kind
    labels: tuple[str, ...] = Field(max_length=1000)
    """In the order of the file's outputs."""
    scaling: Scaling
    steps: tuple[str, ...] = ()
    keep_proportions: bool = False
    blue_first: bool = False
    box_order: BoxOrder | None = None
    threshold: float = Field(default=0.5, gt=0, lt=1)

    @classmethod
    def of(cls, **answers: Any) -> Self:
        try:
            return cls(**answers)
        except ValidationError as error:
            first = error.errors()[0]
            own = first.get("ctx", {}).get("error")
            raise UsageError(str(own or f"The {first['loc'][0]} cannot be used. {first['msg']}.")) from error

    @field_validator("labels", mode="before")
    @classmethod
    def _split(cls, labels: object) -> object:
        typed = re.split(r"[,;\r\n]", labels) if isinstance(labels, str) else None
        return labels if typed is None else [each.strip() for each in typed if each.strip()]

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if not re.fullmatch(NAME, self.id):
            raise ValueError(f"{self.id!r} cannot be an id. Use up to 64 lower-case letters, digits, dots and dashes.")
        only = {Kind.DETECTOR: Modality.CT, Kind.SEGMENTER: Modality.ULTRASOUND}.get(self.kind, self.modality)
        if self.modality is not only:
            raise ValueError(f"Triscope can use a {self.kind} only on {only.noun}.")
        if len({bare(label) for label in self.labels} - {""}) < len(self.labels):
            raise ValueError("Each label needs a name of its own.")
        known = [step.kind for step in STEPS[self.modality]]
        if unknown := [name for name in self.steps if name not in known]:
            raise ValueError(
                f"There is no step {unknown[0]!r} for {self.modality.noun}. There are: {', '.join(known)}."
            )
        return self

    def pipeline(self, height: int, width: int, channels: int) -> Pipeline:
        region, *later = (step if step.kind in self.steps else None for step in STEPS[self.modality])
        steps = (
            Window() if self.modality is Modality.CT else None,
            region,
            Resize(width_px=width, height_px=height, keep_proportions=self.keep_proportions),
            *later,
            Colour() if channels == 3 else Window(),
        )
        return Pipeline(steps=tuple(step for step in steps if step))
