"""The seven published classifiers, and the one that a site has adopted."""

from collections.abc import Mapping
from datetime import date
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np

from ..assessment import Value
from ..terms import Array
from ..ultrasound.examination import Feature

# How far past the cohort's range a size may lie, as a share of that range.
MOST_BEYOND = 0.25


class Kind(StrEnum):
    SVM_LINEAR = "svm-linear"
    SVM_RBF = "svm-rbf"
    SVM_POLYNOMIAL = "svm-polynomial"
    SVM_SIGMOID = "svm-sigmoid"
    KNN = "knn"
    LOGISTIC = "logistic-regression"
    NAIVE_BAYES = "naive-bayes"

    @property
    def label(self) -> str:
        names = {Kind.KNN: "KNN", Kind.SVM_RBF: "SVM, RBF", Kind.NAIVE_BAYES: "Naive Bayes"}
        return names.get(self, self.capitalize().replace("Svm-", "SVM, ").replace("-", " "))


def fitted(kind: Kind, values: Array, acute: Array) -> Any:
    """The scaling is part of it, so it learns from the same rows. Stored classifiers depend on these settings."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.naive_bayes import GaussianNB
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    others = {
        Kind.KNN: KNeighborsClassifier(5, algorithm="kd_tree"),
        Kind.LOGISTIC: LogisticRegression(C=1, max_iter=1000),
        Kind.NAIVE_BAYES: GaussianNB(),
    }
    kernel = kind.removeprefix("svm-").replace("polynomial", "poly")
    classifier = others[kind] if kind in others else SVC(C=1, kernel=kernel, degree=3, gamma="scale")
    return make_pipeline(StandardScaler(), classifier).fit(values, acute)


class Estimate(Value):
    """None where it is undefined."""

    value: float | None
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        interval = "" if self.low is None else f" [{self.low:.0%}, {self.high:.0%}]"
        return "undefined" if self.value is None else f"{self.value:.0%}{interval}"


class Adopted(Value):
    """Plain data. It holds the cohort's rows, with no identity, and is fitted to them again when it is used."""

    kind: Kind
    cohort: str
    adopted_on: date
    features: tuple[Feature, ...]
    values: tuple[tuple[float, ...], ...]
    acute: tuple[bool, ...]
    answers: tuple[bool, ...]
    """What it said of those rows when it was adopted."""
    figures: dict[str, Estimate]
    """From cross-validation."""

    @cached_property
    def _classifier(self) -> Any:
        classifier = fitted(self.kind, np.array(self.values), np.array(self.acute))
        return classifier if tuple(classifier.predict(np.array(self.values))) == self.answers else None

    def verdict(self, measured: Mapping[Feature, float]) -> str:
        if self._classifier is None:
            return "No answer: it no longer gives the answers that it gave when it was adopted. Adopt it again."
        case, values = np.array([measured[feature] for feature in self.features]), np.array(self.values)
        margin = MOST_BEYOND * np.ptp(values, axis=0)
        beyond = (case < values.min(axis=0) - margin) | (case > values.max(axis=0) + margin)
        if unlike := [each.label.lower() for each, far in zip(self.features, beyond, strict=True) if far and each.unit]:
            return f"No answer: the {unlike[0]} lies far outside the cohort's range."
        acute = self._classifier.predict(case[None])[0]
        return f"Like the cohort's patients {'with' if acute else 'without'} acute cholecystitis."

    def __str__(self) -> str:
        figures = ", ".join(f"{name} {estimate}" for name, estimate in self.figures.items())
        return (
            f"{self.kind.label}, adopted on {self.adopted_on}, from {self.cohort}: {len(self.acute)} patients, "
            f"{sum(self.acute)} with acute cholecystitis. In cross-validation: {figures}."
        )
