"""The published analysis of a cohort, and cross-validation beside it."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import RepeatedStratifiedKFold, train_test_split

from ..assessment import Value
from ..errors import TriscopeError
from ..terms import Array
from ..ultrasound.examination import Feature
from ..ultrasound.findings import DISTENDED_MM
from .classifiers import Adopted, Estimate, Kind, fitted
from .cohort import Cohort

FOLDS, REPEATS, RESAMPLES = 5, 10, 1000
WIDTH_RULE = "width-rule"
FIGURES = ("accuracy", "precision", "sensitivity", "specificity")
Figures = dict[str, Estimate]


class Scores(Value):
    train: Figures
    test: Figures
    """The 80% and the 20% of one stratified split."""
    cross_validated: Figures


@dataclass(frozen=True)
class Study:
    cohort: Cohort
    importances: dict[Feature, float]
    """A random forest's mean decrease in Gini impurity, the greatest first."""
    scores: dict[str, Scores]
    """For each kind of classifier, and for the width rule."""
    test_patients: int

    def tables(self) -> dict[str, list[list[str]]]:
        """By title, each with its header first."""
        parts = [(part, name) for part in ("train", "test") for name in FIGURES[:3]]
        return {
            f"{FOLDS}-fold cross-validation, {REPEATS} times, with 95% intervals": [
                ["Classifier", *map(str.capitalize, FIGURES)],
                *([label(method), *map(str, each.cross_validated.values())] for method, each in self.scores.items()),
            ],
            f"One 80/20 split, as published, with {self.test_patients} test patients": [
                ["Classifier", *(f"{part.capitalize()} {name}" for part, name in parts)],
                *(
                    [label(method), *(str(getattr(each, part)[name]) for part, name in parts)]
                    for method, each in self.scores.items()
                ),
            ],
        }

    def line(self) -> dict[str, Any]:
        cohort = self.cohort
        return {
            "cohort": cohort.name,
            "simulated": cohort.simulated,
            "n": len(cohort.acute),
            "acute": int(cohort.acute.sum()),
            "notes": cohort.notes,
            "importances": self.importances,
            "classifiers": {method: each.model_dump() for method, each in self.scores.items()},
        }

    def adopt(self, kind: Kind, today: date) -> Adopted:
        cohort = self.cohort
        if cohort.simulated:
            raise TriscopeError("A simulated cohort cannot be adopted: it says nothing about real patients.")
        return Adopted(
            kind=kind,
            cohort=cohort.name,
            adopted_on=today,
            features=cohort.features,
            values=cohort.values.tolist(),
            acute=cohort.acute.tolist(),
            answers=fitted(kind, cohort.values, cohort.acute).predict(cohort.values).tolist(),
            figures=self.scores[kind].cross_validated,
        )


def label(method: str) -> str:
    return f"Width rule, {DISTENDED_MM} mm" if method == WIDTH_RULE else Kind(method).label


def compare(cohort: Cohort) -> Study:
    values, acute = cohort.values, cohort.acute
    train, test = train_test_split(np.arange(len(acute)), test_size=0.2, stratify=acute, random_state=0)
    folds = list(RepeatedStratifiedKFold(n_splits=FOLDS, n_repeats=REPEATS, random_state=0).split(values, acute))
    widths = np.maximum(cohort.column(Feature.LONGITUDINAL_SHORT), cohort.column(Feature.TRANSVERSE_SHORT))

    def answers(method: str, learn: Array, ask: Array) -> Array:
        if method == WIDTH_RULE:
            return np.asarray(widths[ask] >= DISTENDED_MM)
        return np.asarray(fitted(Kind(method), values[learn], acute[learn]).predict(values[ask]))

    def scores(method: str) -> Scores:
        called_acute = np.zeros(len(acute))
        for learn, ask in folds:
            called_acute[ask] += answers(method, learn, ask) / REPEATS
        return Scores(
            train=_figures(acute[train], answers(method, train, train)),
            test=_figures(acute[test], answers(method, train, test)),
            cross_validated=_figures(acute, called_acute, intervals=True),
        )

    scored = {method: scores(method) for method in (*Kind, WIDTH_RULE)}
    gini = RandomForestClassifier(200, random_state=0).fit(values, acute).feature_importances_.round(4).tolist()
    return Study(
        cohort, dict(sorted(zip(cohort.features, gini, strict=True), key=lambda each: -each[1])), scored, len(test)
    )


def _figures(acute: Array, called_acute: Array, *, intervals: bool = False) -> Figures:
    """`called_acute` is the share of its tests in which each patient was called acute. Patients are resampled."""
    count = len(acute)
    draws = np.random.default_rng(0).multinomial(count, [1 / count] * count, RESAMPLES * intervals)
    weights = np.vstack([np.ones(count), draws])
    hits, rejections = weights @ (acute * called_acute), weights @ (~acute * (1 - called_acute))
    with np.errstate(invalid="ignore"):
        shares = (
            (hits + rejections) / count,
            hits / (weights @ called_acute),
            hits / (weights @ acute),
            rejections / (weights @ ~acute),
        )
    figures = {}
    for name, (value, *resampled) in zip(FIGURES, shares, strict=True):
        defined = not np.isnan(value)
        low, high = (
            np.nanpercentile(resampled, (2.5, 97.5)).round(4).tolist() if intervals and defined else (None, None)
        )
        figures[name] = Estimate(value=round(value, 4) if defined else None, low=low, high=high)
    return figures
