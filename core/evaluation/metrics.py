"""Figures of merit, and their intervals. NaN stands for a figure that is undefined."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np

from ..geometry import Box, box_ious
from ..runtime.manifest import Figure
from ..terms import Array

T = TypeVar("T")
RESAMPLES = 500
# With fewer, resampling patients says next to nothing.
LEAST_PATIENTS = 10


def mean(values: Sequence[float]) -> float:
    return float(np.mean(values)) if len(values) else math.nan


def quadratic_kappa(pairs: Sequence[tuple[int, int]]) -> float:
    """Cohen's kappa with quadratic weights, for pairs of a true and a given grade."""
    if not pairs:
        return math.nan
    truth, given = np.array(pairs, float).T
    by_chance = truth.var() + given.var() + (truth.mean() - given.mean()) ** 2
    return float(1 - np.square(truth - given).mean() / by_chance) if by_chance else math.nan


def area_under_roc(cases: Sequence[tuple[bool, float]]) -> float:
    """The chance that a positive case scores above a negative one. A tie counts half."""
    positive, negative = (np.sort([score for truth, score in cases if truth == wanted]) for wanted in (True, False))
    if not len(positive) or not len(negative):
        return math.nan
    below = np.searchsorted(negative, positive, "left") + np.searchsorted(negative, positive, "right")
    return float(below.mean() / (2 * len(negative)))


def calibration_error(cases: Sequence[tuple[bool, float]]) -> float:
    """The mean gap between the stated chance and the share that is positive, in ten equal bands of chance."""
    if not cases:
        return math.nan
    truth, chances = np.array(cases, float).T
    return float(np.abs(np.bincount(np.minimum(chances * 10, 9).astype(int), truth - chances)).sum() / len(cases))


def dice(first: Array, second: Array) -> float:
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return float(2 * np.count_nonzero(np.logical_and(first, second)) / total) if total else math.nan


@dataclass(frozen=True)
class Matched:
    """One image's detections of one class: the score of each, and whether it found a true box."""

    truths: int
    hits: tuple[tuple[float, bool], ...]

    @classmethod
    def of(cls, truths: Sequence[Box], found: Sequence[tuple[float, Box]], least_iou: float = 0.5) -> "Matched":
        left, hits = list(truths), []
        for score, box in sorted(found, reverse=True):
            overlaps = box_ious(np.array([box]), np.reshape(left, (-1, 4)))[0]
            hit = bool(overlaps.max(initial=0) >= least_iou)
            if hit:
                left.pop(int(overlaps.argmax()))
            hits.append((score, hit))
        return cls(len(truths), tuple(hits))


def average_precision(images: Sequence[Matched]) -> float:
    """The area under the precision envelope at every recall, as in PASCAL VOC from 2010."""
    truths = sum(image.truths for image in images)
    if not truths:
        return math.nan
    # Among equal scores, misses come first.
    ranked = sorted((hit for image in images for hit in image.hits), key=lambda hit: (-hit[0], hit[1]))
    hits = np.array([hit for _, hit in ranked], bool)
    precision = hits.cumsum() / np.arange(1, len(hits) + 1)
    return float(np.maximum.accumulate(precision[::-1])[::-1][hits].sum() / truths)


@dataclass(frozen=True)
class Scorer:
    """Makes the figures of one variant on one split."""

    variant: str
    split: str

    def figure(
        self,
        name: str,
        cases: Sequence[tuple[str, T]],
        statistic: Callable[[Sequence[T]], float],
        images: Literal["real", "synthetic"] = "real",
    ) -> Figure:
        """A statistic of (patient, value) cases, with a 95% interval from resampling the patients."""
        by_patient = defaultdict(list)
        for patient, case in cases:
            by_patient[patient].append(case)
        patients, value = list(by_patient.values()), statistic([case for _, case in cases])
        low = high = None
        if len(patients) >= LEAST_PATIENTS and not math.isnan(value):
            draws = np.random.default_rng(0).integers(len(patients), size=(RESAMPLES, len(patients)))
            values = [statistic([case for index in draw for case in patients[index]]) for draw in draws]
            low, high = np.nanpercentile(values, (2.5, 97.5)).round(4).tolist()
        return Figure(
            name=name,
            variant=self.variant,
            split=self.split,
            images=images,
            n=len(cases),
            value=None if math.isnan(value) else round(value, 4),
            low=low,
            high=high,
        )
