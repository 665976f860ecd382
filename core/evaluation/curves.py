"""What a ranking gives at every threshold."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..terms import Array
from .intervals import Estimate
from .metrics import BANDS, Ranking, band_of, ratio


@dataclass(frozen=True)
class Curve:
    """The true and false answers from each threshold up. The first point, above every score, has none."""

    thresholds: Array
    hits: Array
    false: Array
    truths: int
    images: int

    @classmethod
    def of(cls, ranking: Ranking, images: int) -> Self:
        ends = np.flatnonzero(np.diff(ranking.scores, append=-1))
        hits, false = (np.r_[0, each.cumsum()[ends]] for each in (ranking.hits, ~ranking.hits))
        return cls(np.r_[np.inf, ranking.scores[ends]], hits, false, len(ranking.truths), images)

    @property
    def sensitivity(self) -> Array:
        return ratio(self.hits, np.array(self.truths))

    @property
    def precision(self) -> Array:
        return ratio(self.hits, self.hits + self.false)

    @property
    def false_share(self) -> Array:
        """Of the negative cases. Only a classifier has those."""
        return ratio(self.false, np.array(self.images - self.truths))

    @property
    def false_an_image(self) -> Array:
        return ratio(self.false, np.array(self.images))

    def point(self, threshold: float) -> int:
        return int((self.thresholds >= threshold).sum()) - 1

    def at(self, threshold: float, *, boxes: bool) -> dict[str, Estimate | int]:
        point = self.point(threshold)
        other = {"False boxes an image": self.false_an_image} if boxes else {"Specificity": 1 - self.false_share}
        shares = {"Sensitivity": self.sensitivity, **other, "Precision": self.precision}
        found = {name: Estimate(None if np.isnan(each[point]) else float(each[point])) for name, each in shares.items()}
        return {**found, "Missed": self.truths - int(self.hits[point]), "False alarms": int(self.false[point])}


def calibration(ranking: Ranking) -> tuple[Array, Array, Array]:
    """For each band of chance that has answers: their mean chance, the share that is right, and how many there are."""
    chances, right, counts = (
        np.bincount(band_of(ranking.scores), each, BANDS) for each in (ranking.scores, ranking.hits, None)
    )
    met = counts > 0
    return chances[met] / counts[met], right[met] / counts[met], counts[met]
