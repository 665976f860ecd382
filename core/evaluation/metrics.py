"""Figures of merit. NaN stands for a figure that is undefined.

Each function prepares its cases once, and gives back a function of weights: one row a case, one column a resample.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..geometry import Box, box_ious
from ..terms import Array

Weighted = Callable[[Array], Array]
LEAST_IOU = 0.5
RECALLS = np.linspace(0, 1, 101)
BANDS = 10


def ratio(part: Array, whole: Array) -> Array:
    return np.asarray(part / np.where(whole == 0, np.nan, whole))


def tally(groups: Array, size: int, cases: Array | None = None, values: Array | None = None) -> Weighted:
    """The weighted count, or sum of `values`, of each group's items. Without `cases`, each item is a case."""
    from scipy.sparse import csr_array

    owners = np.arange(len(groups)) if cases is None else cases
    amounts = np.ones(len(groups)) if values is None else values.astype(float)
    matrix = csr_array((amounts, (groups, owners)), (size, owners.max(initial=-1) + 1))
    return lambda weights: np.asarray(matrix @ weights[: matrix.shape[1]])


def mean(values: Sequence[float] | Array) -> Weighted:
    """NaN values are left out."""
    numbers = np.array(values, float)
    known = ~np.isnan(numbers)
    numbers, counted = np.where(known, numbers, 0), known.astype(float)
    return lambda weights: ratio(numbers @ weights, counted @ weights)


def confusion(truth: Array, given: Array, size: int, cases: Array | None = None) -> Weighted:
    """Truth by answer by resample."""
    count = tally(truth * size + given, size * size, cases)
    return lambda weights: count(weights).reshape(size, size, -1)


def kappa_of(counts: Array) -> Array:
    """Cohen's kappa with quadratic weights."""
    distances = np.square(np.subtract.outer(*[np.arange(len(counts))] * 2))
    by_chance = np.einsum("ij,ir,jr->r", distances, counts.sum(axis=1), counts.sum(axis=0))
    return 1 - ratio(np.einsum("ij,ijr->r", distances, counts) * counts.sum(axis=(0, 1)), by_chance)


def quadratic_kappa(pairs: Sequence[tuple[int, int]]) -> Weighted:
    truth, given = np.array(pairs, int).reshape(-1, 2).T
    counts = confusion(truth, given, max(truth.max(initial=0), given.max(initial=0)) + 1)
    return lambda weights: kappa_of(counts(weights))


def area_under_roc(cases: Sequence[tuple[bool, float]] | Array) -> Weighted:
    """The chance that a positive case scores above a negative one. A tie counts half."""
    truth, scores = np.array(cases, float).reshape(-1, 2).T
    positives, negatives = np.flatnonzero(truth), np.flatnonzero(truth == 0)
    negatives = negatives[scores[negatives].argsort()]
    below, up_to = (np.searchsorted(scores[negatives], scores[positives], side) for side in ("left", "right"))

    def area(weights: Array) -> Array:
        running, own = _running(weights[negatives]), weights[positives]
        return ratio(np.einsum("ir,ir->r", own, running[below] + running[up_to]), 2 * own.sum(axis=0) * running[-1])

    return area


def calibration_error(cases: Sequence[tuple[bool, float]] | Array) -> Weighted:
    """The mean gap between the stated chance and the share that is positive, in ten equal bands of chance."""
    truth, chances = np.array(cases, float).reshape(-1, 2).T
    gaps = tally(band_of(chances), BANDS, values=truth - chances)
    return lambda weights: ratio(np.abs(gaps(weights)).sum(axis=0), weights.sum(axis=0))


def band_of(chances: Array) -> Array:
    return np.asarray(np.minimum(chances * BANDS, BANDS - 1).astype(int))


def iou_of(dice_score: float) -> float:
    return dice_score / (2 - dice_score)


class Pair(NamedTuple):
    """A truth and the answer to it. An empty truth is a false alarm, and an empty answer a miss."""

    truth: str
    given: str
    score: float = 0.0


def matched(truths: Sequence[tuple[str, Box]], found: Sequence[tuple[str, Box, float]]) -> list[Pair]:
    """One image's boxes. As in COCO, the surest takes the free true box of its class that it overlaps most.

    A box that is left over may then take a true box of another class, which shows as a confusion of the two.
    """
    found = sorted(found, key=lambda each: -each[2])
    overlaps = box_ious(*(np.reshape([each[1] for each in boxes], (-1, 4)) for boxes in (found, truths)))
    partners: dict[int, int] = {}
    for same_class in (True, False):
        for index, (label, _, _) in enumerate(found):
            options = [
                (overlaps[index, other], other)
                for other, (truth, _) in enumerate(truths)
                if (truth == label) is same_class and other not in partners.values()
            ]
            if index not in partners and options and max(options)[0] >= LEAST_IOU:
                partners[index] = max(options)[1]
    return [
        *(
            Pair(truths[partners[index]][0] if index in partners else "", label, score)
            for index, (label, _, score) in enumerate(found)
        ),
        *(Pair(truth, "") for other, (truth, _) in enumerate(truths) if other not in partners.values()),
    ]


@dataclass(frozen=True)
class Ranking:
    """The answers of one class, surest first. Among equal scores the earlier image comes first, as in COCO."""

    cases: Array
    hits: Array
    scores: Array
    truths: Array
    """The case of each true object."""

    @classmethod
    def of(cls, images: Sequence[Sequence[Pair]], label: str) -> "Ranking":
        pairs = [(case, pair) for case, image in enumerate(images) for pair in image]
        found = [(case, pair.truth == label, pair.score) for case, pair in pairs if pair.given == label]
        cases, hits, scores = np.array(sorted(found, key=lambda each: -each[2])).reshape(-1, 3).T
        truths = np.array([case for case, pair in pairs if pair.truth == label], int)
        return cls(cases.astype(int), hits > 0, scores, truths)


def average_precision(ranking: Ranking) -> Weighted:
    """COCO's: the mean, over 101 recalls, of the best precision at that recall or a higher one."""
    true_count = tally(np.zeros_like(ranking.truths), 1, ranking.truths)
    # Precision peaks at a hit, so the answers are summed from each hit to the next.
    hit_cases, before = ranking.cases[ranking.hits], ranking.hits.cumsum() - ranking.hits
    answers = tally(before, len(hit_cases) + 1, ranking.cases)

    def area(weights: Array) -> Array:
        found, truths = weights[hit_cases].cumsum(axis=0), true_count(weights)[0]
        precision = found / np.maximum(answers(weights)[:-1].cumsum(axis=0), 1)
        best = np.maximum.accumulate(np.pad(precision, ((0, 1), (0, 0)))[::-1])[::-1]
        recalls = (found / np.maximum(truths, 1)).T
        areas = [best[np.searchsorted(each, RECALLS), column].mean() for column, each in enumerate(recalls)]
        return np.where(truths > 0, areas, np.nan)

    return area


def _running(weights: Array) -> Array:
    """The sums of the first 0, 1, 2 and so on rows."""
    sums = np.zeros((len(weights) + 1, weights.shape[1]))
    np.cumsum(weights, axis=0, out=sums[1:])
    return sums
