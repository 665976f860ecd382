"""What a recipe must say for `train` to make a model of it."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import keras
import numpy as np
from numpy.random import Generator

from ..errors import TriscopeError
from ..evaluation.labels import LabelledSet, Row
from ..intake.scan import Scan
from ..runtime.anchors import AnchorLevel
from ..runtime.manifest import Figure, Task
from ..runtime.model import Model
from ..steps.base import Picture
from ..steps.pipeline import Pipeline
from ..terms import Array
from .layers import Tensor
from .schedule import Schedule

Example = tuple[Array, dict[str, Array]]
"""A model's input, with its targets."""
HELD_OUT = 32


class Recipe(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    task: ClassVar[Task]
    labels: ClassVar[tuple[str, ...]]
    pipeline: ClassVar[Pipeline]
    schedule: ClassVar[Schedule]
    outputs: ClassVar[tuple[str, ...]]
    """Those of the network's outputs that are exported."""
    thresholds: ClassVar[dict[str, float]]
    levels: ClassVar[tuple[AnchorLevel, ...]] = ()
    method: ClassVar[str]
    """For the card: how the model is made and measured."""
    limits: ClassVar[tuple[str, ...]]
    quoted: ClassVar[tuple[str, ...]] = ()
    """What the method's source reports."""
    default: ClassVar[bool] = True
    """Whether it ships as a default, with a float16 variant beside int8."""
    pretrained: ClassVar[bool] = True
    second_look: ClassVar[str | None] = None

    def __init__(self, data: LabelledSet) -> None:
        self.data = data

    @abstractmethod
    def network(self) -> keras.Model:
        """From float pixels, 0 to 255, to named outputs."""

    @abstractmethod
    def sample(self, random: Generator) -> Example:
        """One augmented training example, after the pipeline."""

    def later_sample(self, random: Generator) -> Example:
        """An example for the rounds after the first, which may dwell on what is hard."""
        return self.sample(random)

    def ranges(self, random: Generator, count: int) -> list[Array]:
        """Whole inputs, from which int8 takes its ranges."""
        return [self.sample(random)[0] for _ in range(count)]

    def held_out(self) -> list[Example]:
        """A few validation examples, varied as in training, for the learning curve and for stopping early."""
        other, random = type(self)(self.data.validation_as_training(HELD_OUT)), np.random.default_rng(0)
        try:
            return [other.sample(random) for _ in range(min(HELD_OUT, len(other.data.split("train"))))]
        except (LookupError, ValueError, TriscopeError):
            # So few rows can lack a class that sampling needs. There is then no validation curve.
            return []

    def seen(self) -> dict[str, list[Row]]:
        """The images that the model learns from, and those that it is tuned on."""
        return {split: self.data.split(split) for split in ("train", "val")}

    @abstractmethod
    def loss(self, outputs: dict[str, Tensor], targets: dict[str, Tensor]) -> Tensor: ...

    @abstractmethod
    def measure(self, model: Model, split: str) -> list[Figure]:
        """The first figure decides between the variants."""

    def tune(self, _model: Model) -> dict[str, Any]:
        """Fields of the manifest that are fitted to the exported file on the validation split."""
        return {}

    def sources(self) -> set[str]:
        return {row["source"] for row in self.data.split("train")}

    def prepare(self, pixels: Array) -> Picture:
        return self.pipeline.prepare(Scan.of(pixels)).picture
