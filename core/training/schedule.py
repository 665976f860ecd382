"""How long, how fast and with which optimiser a network learns."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import keras

OPTIMISERS: dict[str, Callable[..., keras.optimizers.Optimizer]] = {
    "AdamW": partial(keras.optimizers.AdamW, weight_decay=0.01, beta_2=0.99),
    "Adam": keras.optimizers.Adam,
    "Nadam": keras.optimizers.Nadam,
    "RMSprop": keras.optimizers.RMSprop,
    "AdaGrad": keras.optimizers.Adagrad,
    "Adadelta": keras.optimizers.Adadelta,
    "SGD": partial(keras.optimizers.SGD, momentum=0.9),
}
RISE = 30


@dataclass(frozen=True)
class Schedule:
    rounds: tuple[int, ...]
    """The steps of each round. A finished run can be given another."""
    batch: int
    rate: float
    seed: int = 0
    optimisers: tuple[str, ...] = ("AdamW",)
    """One for each round. The last serves all later rounds."""
    course: Literal["cosine", "constant", "rising"] = "cosine"
    patience: int | None = None
    """Stop after this many checkpoints with no lower validation loss, and keep the best."""

    @property
    def steps(self) -> int:
        return sum(self.rounds)

    def round_at(self, step: int) -> tuple[int, int]:
        """The round, and the step within it."""
        number = 0
        while step >= self.rounds[number]:
            number, step = number + 1, step - self.rounds[number]
        return number, step

    def rate_at(self, step: int) -> float:
        number, step = self.round_at(step)
        steps = self.rounds[number]
        if self.course != "cosine":
            return self.rate * (RISE ** min(1.0, 4 * step / steps) if self.course == "rising" else 1)
        # A short warm-up first. Each round peaks at half the rate of the one before.
        warm = min(1.0, (step + 1) / min(150, steps / 5))
        return self.rate * 0.5**number * warm * (0.02 + 0.49 * (1 + math.cos(math.pi * step / steps)))

    def __str__(self) -> str:
        course = {
            "cosine": f"at {self.rate:g} with a cosine decay",
            "constant": f"at {self.rate:g}",
            "rising": f"rising from {self.rate:g} to {self.rate * RISE:g} over the first quarter",
        }
        return (
            f"{'up to ' * bool(self.patience)}{' + '.join(f'{steps:,}' for steps in self.rounds)} steps of "
            f"{self.batch} images, {' then '.join(self.optimisers)} {course[self.course]}, "
            f"{'early stopping' if self.patience else 'averaged weights'}, seed {self.seed}"
        )
