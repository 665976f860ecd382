"""95% intervals from resampling patients, with all their images, and McNemar's test."""

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from ..runtime.manifest import Figure
from ..settings import cores
from ..terms import Array
from .metrics import Weighted

T = TypeVar("T")
Figures = Callable[[Array], Mapping[str, Array]]
"""Named figures as a function of the cases' weights."""
RESAMPLES, AT_ONCE = 500, 10
# With fewer, resampling patients says next to nothing.
LEAST_PATIENTS = 10


class Estimate(NamedTuple):
    """`value` is None where the figure is undefined, and the limits where there is no interval."""

    value: float | None
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        if self.value is None:
            return "undefined"
        return f"{self.value:.3f}" + ("" if self.low is None else f" [{self.low:.3f}, {self.high:.3f}]")


def estimate(patients: Sequence[str], figures: Figures) -> dict[str, Estimate]:
    """`patients` names the patient of each case."""
    numbers: dict[str, int] = {}
    owners = np.array([numbers.setdefault(patient, len(numbers)) for patient in patients], int)
    values = {name: float(each[0]) for name, each in figures(np.ones((len(owners), 1))).items()}

    def resampled(seed: int) -> Mapping[str, Array]:
        draws = np.random.default_rng(seed).integers(len(numbers), size=(AT_ONCE, len(numbers)))
        times = np.stack([np.bincount(each, minlength=len(numbers)) for each in draws], axis=1, dtype=float)
        return figures(times.take(owners, axis=0))

    with ThreadPoolExecutor(cores()) as workers:
        batches = list(workers.map(resampled, range(RESAMPLES // AT_ONCE if len(numbers) >= LEAST_PATIENTS else 0)))

    def of(name: str, value: float) -> Estimate:
        if math.isnan(value) or not batches:
            return Estimate(None if math.isnan(value) else value)
        return Estimate(value, *np.nanpercentile(np.hstack([batch[name] for batch in batches]), (2.5, 97.5)).tolist())

    return {name: of(name, value) for name, value in values.items()}


def mcnemar(only_first_right: int, only_second_right: int) -> float | None:
    """The exact two-sided p value. None where the two never differ."""
    from scipy.special import bdtr

    differing = only_first_right + only_second_right
    return min(1.0, 2 * float(bdtr(min(only_first_right, only_second_right), differing, 0.5))) if differing else None


@dataclass(frozen=True)
class Scorer:
    """Makes a card's figures of one variant on one split."""

    variant: str
    split: str

    def figure(
        self,
        name: str,
        cases: Sequence[tuple[str, T]],
        statistic: Callable[[Sequence[T]], Weighted],
        images: Literal["real", "synthetic"] = "real",
    ) -> Figure:
        """A statistic of (patient, value) cases."""
        weighted = statistic([case for _, case in cases])
        found = estimate([patient for patient, _ in cases], lambda weights: {name: weighted(weights)})[name]
        value, low, high = (None if each is None else round(each, 4) for each in found)
        return Figure(
            name=name,
            variant=self.variant,
            split=self.split,
            images=images,
            n=len(cases),
            value=value,
            low=low,
            high=high,
        )
