"""What a run says: its figures, its matrix and rankings, and the cases behind each."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..terms import Array, Status
from . import metrics
from .bench import Run
from .classes import GALLBLADDER, GRADE_LABELS, Kind
from .data_set import DataSet, Problem
from .intervals import Estimate, Figures, estimate
from .metrics import Pair, Ranking, Weighted, ratio
from .scoring import LEFT_OUT

NOTHING = "nothing"
MEASURES = (
    *("dice", "iou", "dice_where_found"),
    *(f"{name}_error_percent" for name in ("long_axis", "short_axis", "area")),
    *(f"{name}_error_mm" for name in ("long_axis", "short_axis")),
)


@dataclass(frozen=True, eq=False)
class Results:
    data: DataSet
    run: Run
    indices: Sequence[int]
    """The examples in view: all of them, or a subgroup."""

    @classmethod
    def of(cls, data: DataSet, run: Run) -> "Results":
        return cls(data, run, range(len(data.examples)))

    def within(self, indices: Sequence[int]) -> "Results":
        return Results(self.data, self.run, indices)

    @property
    def kind(self) -> Kind:
        return self.run.classes.kind

    @cached_property
    def scored(self) -> list[int]:
        """The examples that the figures are of. A case's number below is its place in this list."""
        counting = {Status.OK} if self.kind is Kind.CLASSES else {Status.OK, Status.NOT_ASSESSED}
        return [index for index in self.indices if self.run.outcomes[index].status in counting]

    @cached_property
    def statuses(self) -> Counter[str]:
        return Counter(self.run.outcomes[index].status for index in self.indices)

    @property
    def n(self) -> int:
        return len(self.indices) - self.statuses[LEFT_OUT]

    @property
    def not_assessed(self) -> int:
        """Those that `analyze` would not answer, whether it refuses them or cannot tell."""
        return self.n - self.statuses[Status.OK]

    @cached_property
    def patients(self) -> list[str]:
        return [self.data.examples[index].owner for index in self.scored]

    def with_status(self, *statuses: str) -> list[int]:
        return [index for index in self.indices if self.run.outcomes[index].status in statuses]

    def problems(self) -> list[Problem]:
        """Whatever is in no figure for a fault of the data."""
        faulty = self.with_status(LEFT_OUT, Status.REFUSED)
        return [
            *self.data.problems,
            *(Problem(self.data.examples[index].file, self.run.outcomes[index].reason) for index in faulty),
        ]

    @property
    def labels(self) -> tuple[str, ...]:
        """Of the matrix."""
        return (*self.run.classes.labels, *[NOTHING] * (self.kind is not Kind.CLASSES))

    @cached_property
    def _images(self) -> list[tuple[Pair, ...]]:
        return [self.run.outcomes[index].pairs for index in self.scored]

    @cached_property
    def _pairs(self) -> tuple[Array, Array, Array, Array]:
        """The case, truth, answer and score of every pair."""
        number = {label: place for place, label in enumerate((*self.run.classes.labels, ""))}
        pairs = [pair for image in self._images for pair in image]
        return (
            np.repeat(np.arange(len(self._images)), [len(image) for image in self._images]),
            np.array([number[pair.truth] for pair in pairs], int),
            np.array([number[pair.given] for pair in pairs], int),
            np.array([pair.score for pair in pairs]),
        )

    @cached_property
    def _confusion(self) -> Weighted:
        cases, truth, given, _ = self._pairs
        return metrics.confusion(truth, given, len(self.labels), cases)

    @cached_property
    def matrix(self) -> Array:
        """Rows are the truth."""
        return self._confusion(np.ones((len(self.scored), 1)))[..., 0].astype(int)

    def in_cell(self, row: int, column: int) -> list[int]:
        _, truth, given, _ = self._pairs
        return self._surest_first((truth == row) & (given == column))

    def mistakes(self) -> list[int]:
        if self.kind is not Kind.OUTLINES:
            return self._surest_first(self._pairs[1] != self._pairs[2])
        # A sure outline in the wrong place is the worst, then a miss.
        overlaps = np.nan_to_num(self._measure("dice"), nan=0)
        wrong = np.flatnonzero((overlaps < metrics.LEAST_IOU) & ((self._pairs[1] == 0) | (self._pairs[2] == 0)))
        return self._surest_first(np.isin(np.arange(len(overlaps)), wrong))

    def _surest_first(self, chosen: Array) -> list[int]:
        cases, _, _, scores = self._pairs
        ordered = cases[chosen][np.argsort(-scores[chosen], kind="stable")]
        return [self.scored[case] for case in dict.fromkeys(ordered.tolist())]

    @cached_property
    def _chances(self) -> Array:
        """Cases by classes. It has no columns for a model that gives none."""
        return (
            np.array([self.run.outcomes[index].chances for index in self.scored]).reshape(len(self.scored), -1)
            if self.scored
            else np.zeros((0, 0))
        )

    @cached_property
    def questions(self) -> dict[str, tuple[int, ...]]:
        """The classes that count as yes, for each question that has a curve."""
        if self.kind is Kind.OUTLINES or (self.kind is Kind.CLASSES and not self._chances.size):
            return {}
        each = {label: (place,) for place, label in enumerate(self.run.classes.labels)}
        return dict([self.run.classes.positive] if self.run.classes.positive else []) | each

    def ranking(self, question: str) -> Ranking:
        if self.kind is Kind.BOXES:
            return Ranking.of(self._images, question)
        truth, chances = self._asked(self.questions[question]).T
        order = np.argsort(-chances, kind="stable")
        return Ranking(order, truth[order] > 0, chances[order], np.flatnonzero(truth))

    def _asked(self, classes: tuple[int, ...]) -> Array:
        """For each case, whether it is of these classes, and the chance that the model gave that."""
        return np.column_stack([np.isin(self._pairs[1], classes), self._chances[:, classes].sum(axis=1).round(6)])

    def _measure(self, name: str) -> Array:
        return np.array([(self.run.outcomes[index].measures or {}).get(name, np.nan) for index in self.scored])

    @cached_property
    def figures(self) -> Figures:
        """The first is the headline."""
        make: Callable[[], Figures] = {
            Kind.CLASSES: self._of_classes,
            Kind.BOXES: self._of_boxes,
            Kind.OUTLINES: self._of_outlines,
        }[self.kind]
        return make()

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        return estimate(self.patients, self.figures)

    @property
    def headline(self) -> tuple[str, Estimate]:
        return next(iter(self.estimates.items()))

    @cached_property
    def time_ms(self) -> float | None:
        """The median for an image: steps and model, without reading the file."""
        times = [ms for index in self.scored if (ms := self.run.outcomes[index].time_ms)]
        return float(np.median(times)) if times else None

    def _of_classes(self) -> Figures:
        confusion, labels, positive = self._confusion, self.labels, self.run.classes.positive
        curves: dict[str, Weighted] = {}
        if positive and self._chances.size:
            asked = self._asked(positive[1])
            curves = {"auc": metrics.area_under_roc(asked), "calibration_error": metrics.calibration_error(asked)}
        yes = np.isin(np.arange(len(labels)), positive[1] if positive else ())

        def figures(weights: Array) -> dict[str, Array]:
            counts = confusion(weights)
            each, met = _per_class(counts), (counts.sum(axis=0) + counts.sum(axis=1) > 0).sum(axis=0)
            found = {"qwk": metrics.kappa_of(counts)} if labels == GRADE_LABELS else {}
            found["accuracy"] = ratio(counts.trace(), counts.sum(axis=(0, 1)))
            # As in scikit-learn: over the classes that occur, with 0 for one whose figure is undefined.
            found |= {f"macro_{name}": ratio(np.nansum(values, axis=0), met) for name, values in each.items()}
            for name, side in (("sensitivity", yes), ("specificity", ~yes)) if positive else ():
                found[name] = ratio(counts[side][:, side].sum(axis=(0, 1)), counts[side].sum(axis=(0, 1)))
            return found | {name: curve(weights) for name, curve in curves.items()} | _by_label(each, labels)

        return figures

    def _of_boxes(self) -> Figures:
        confusion, labels = self._confusion, self.run.classes.labels
        precisions = {label: metrics.average_precision(self.ranking(label)) for label in labels}

        def figures(weights: Array) -> dict[str, Array]:
            areas, counts = np.array([each(weights) for each in precisions.values()]), confusion(weights)
            false = counts[:, :-1].sum(axis=(0, 1)) - counts[:-1, :-1].trace()
            return {
                "map50": ratio(np.nansum(areas, axis=0), (~np.isnan(areas)).sum(axis=0)),
                "false_boxes_an_image": ratio(false, weights.sum(axis=0)),
                **_by_label({"ap50": areas, **_per_class(counts)}, labels),
            }

        return figures

    def _of_outlines(self) -> Figures:
        confusion, measures = self._confusion, {name: self._measure(name) for name in MEASURES}
        means = {
            name: metrics.mean(values)
            for name, values in measures.items()
            if not name.endswith("_mm") or not np.isnan(values).all()
        }

        def figures(weights: Array) -> dict[str, Array]:
            shares = ratio(confusion(weights)[:, 0], confusion(weights).sum(axis=1))
            found = {f"{GALLBLADDER}s_found": shares[0], "false_outlines": shares[1]}
            return {name: mean(weights) for name, mean in means.items()} | found

        return figures

    def line(self) -> dict[str, Any]:
        """One model's entry in `evaluate --json`."""
        return {
            **self.run.model.model_dump(include={"id", "variant", "sha256"}),
            "data_sha256": self.run.data_sha256,
            "n": self.n,
            "not_assessed": self.not_assessed,
            "refused": self.statuses[Status.REFUSED],
            "patients": len(set(self.patients)),
            "metrics": {name: each._asdict() for name, each in self.estimates.items()},
            "confusion": {"labels": self.labels, "counts": self.matrix.tolist()},
            "time_ms": self.time_ms,
            "size_bytes": self.run.size_bytes,
            "warnings": [*self.data.warnings, *self.run.warnings],
            "problems": [each._asdict() for each in self.problems()],
        }


def _per_class(counts: Array) -> dict[str, Array]:
    right, given, true = counts.diagonal().T, counts.sum(axis=0), counts.sum(axis=1)
    return {"precision": ratio(right, given), "recall": ratio(right, true), "f1": ratio(2 * right, given + true)}


def _by_label(figures: dict[str, Array], labels: Sequence[str]) -> dict[str, Array]:
    return {f"{name}:{label}": values[place] for place, label in enumerate(labels) for name, values in figures.items()}
