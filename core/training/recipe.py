"""What a recipe must say for `train` to make a model of it."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import keras
from numpy.random import Generator

from ..evaluation.labels import LabelledSet
from ..intake.scan import Scan
from ..runtime.anchors import AnchorLevel
from ..runtime.manifest import Figure, Task
from ..runtime.model import Model
from ..steps.base import Picture
from ..steps.pipeline import Pipeline
from ..terms import Array
from .layers import Tensor


@dataclass(frozen=True)
class Schedule:
    rounds: tuple[int, ...]
    """The steps of each round. The rate rises and falls once a round, so a finished run can be given another."""
    batch: int
    rate: float
    seed: int = 0

    @property
    def steps(self) -> int:
        return sum(self.rounds)

    def rate_at(self, step: int) -> float:
        """A short warm-up, then a cosine. Each round peaks at half the rate of the one before."""
        rate = self.rate
        for steps in self.rounds:
            if step < steps:
                break
            step, rate = step - steps, rate / 2
        warm = min(1.0, (step + 1) / min(150, steps / 5))
        return rate * warm * (0.02 + 0.49 * (1 + math.cos(math.pi * step / steps)))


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

    def __init__(self, data: LabelledSet) -> None:
        self.data = data

    @abstractmethod
    def network(self) -> keras.Model:
        """From float pixels, 0 to 255, to named outputs."""

    @abstractmethod
    def sample(self, random: Generator) -> tuple[Array, dict[str, Array]]:
        """One augmented training example, after the pipeline, with its targets."""

    def later_sample(self, random: Generator) -> tuple[Array, dict[str, Array]]:
        """An example for the rounds after the first, which may dwell on what is hard."""
        return self.sample(random)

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
