"""A run's tables, the same on the page, in the terminal, in a CSV file and in the HTML report."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..tables import as_csv
from ..terms import Status
from .classes import GRADE_LABELS, Kind
from .data_set import MOST_GROUPS, DataSet
from .intervals import Estimate
from .paired import Paired
from .results import MEASURES, NOTHING, Results
from .scoring import LEFT_OUT, Outcome

Cell = str | int | float | Estimate | None
TITLES = {
    "qwk": "Quadratic kappa",
    "auc": "AUC",
    "map50": "Mean AP50",
    "ap50": "AP50",
    "iou": "IoU",
    "f1": "F1",
    "macro_f1": "Macro F1",
}
BLANK = "(blank)"


@dataclass(frozen=True)
class Sheet:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def texts(self) -> list[list[str]]:
        def text(cell: Cell) -> str:
            return "" if cell is None else f"{cell:,}" if isinstance(cell, int | float) else str(cell)

        return [list(map(text, row)) for row in self.rows]

    def csv(self) -> bytes:
        """A figure with an interval takes three columns."""
        wide = [any(isinstance(row[place], Estimate) for row in self.rows) for place in range(len(self.header))]
        header = [
            each
            for name, three in zip(self.header, wide, strict=True)
            for each in ((name, f"{name}, low", f"{name}, high") if three else (name,))
        ]

        def cells(cell: Cell, three: bool) -> Sequence[object]:
            if isinstance(cell, Estimate):
                return ("undefined", None, None) if cell.value is None else cell
            return (cell, None, None) if three else (cell,)

        return as_csv(
            [header, *([each for pair in zip(row, wide, strict=True) for each in cells(*pair)] for row in self.rows)]
        )


def title_of(name: str, results: Results) -> str:
    positive = results.run.classes.positive
    title = TITLES.get(name) or name.replace("_percent", ", %").replace("_mm", ", mm").replace("_", " ").capitalize()
    about = positive and name in ("sensitivity", "specificity", "auc", "calibration_error")
    return f"{title}, {positive[0]}" if positive and about else title


def coverage(results: Results) -> str:
    """What the figures are of, and what they leave out."""
    counts = results.statuses
    unsure = (
        "which count as misses where there is something to find" if results.kind is not Kind.CLASSES else "in no figure"
    )
    parts = [
        f"{len(results.scored):,} images of {len(set(results.patients)):,} patients are scored",
        f"{counts[Status.NOT_ASSESSED]:,} not assessed{f', {unsure}' * bool(counts[Status.NOT_ASSESSED])}",
        f"{counts[Status.REFUSED]:,} refused",
        f"{counts[LEFT_OUT] + len(results.data.problems):,} left out",
    ]
    return "; ".join(parts) + "."


def leaderboard(every: Sequence[Results]) -> Sheet:
    """Best first, among those with the same headline figure."""
    ranked = sorted(
        every,
        key=lambda each: (
            each.headline[0],
            each.labels,
            each.headline[1].value is None,
            -(each.headline[1].value or 0),
        ),
    )
    rows = [
        (
            each.run.model.name,
            title_of(each.headline[0], each),
            each.headline[1],
            len(each.scored),
            each.not_assessed,
            each.time_ms and round(each.time_ms, 1),
            round(each.run.size_bytes / 1e6, 2),
        )
        for each in ranked
    ]
    return Sheet("Leaderboard", ("Model", "Figure", "Value", "Scored", "Not assessed", "ms an image", "MB"), rows)


def overall(results: Results) -> Sheet:
    return Sheet("Figures", ("Figure", "Value"), _plain(results.estimates, results))


def per_class(results: Results) -> Sheet:
    labels, estimates = results.run.classes.labels, results.estimates
    names = [name.partition(":")[0] for name in estimates if name.partition(":")[2] == labels[0]]
    rows: list[Sequence[Cell]] = [
        (label, int(results.matrix[place].sum()), *(estimates[f"{name}:{label}"] for name in names))
        for place, label in enumerate(labels)
    ]
    return Sheet("Classes", ("Class", "True", *(title_of(name, results) for name in names)), rows if names else [])


def matrix(results: Results) -> Sheet:
    rows = [(label, *counts) for label, counts in zip(results.labels, results.matrix.tolist(), strict=True)]
    return Sheet("Confusion matrix", ("Truth, by answer", *results.labels), rows)


def differences(paired: Paired) -> Sheet:
    title = f"{paired.first.run.model.name} less {paired.second.run.model.name}"
    return Sheet(title, ("Figure", "Difference"), _plain(paired.differences, paired.first))


def verdict(paired: Paired) -> str:
    first, second = (each.run.model.name for each in (paired.first, paired.second))
    test = "undefined" if paired.p_value is None else f"p = {paired.p_value:.3g}"
    return (
        f"Both are scored on {len(paired.shared):,} images, and they differ on {len(paired.differing):,}. "
        f"{first} does better in {paired.wins[0]:,} patients, and {second} in {paired.wins[1]:,}. "
        f"McNemar's exact test: {test}."
    )


def groups_of(data: DataSet, column: str) -> dict[str, list[int]]:
    """A column of many numbers is cut into quarters. Of many other values, the rarest are taken together."""
    values = data.values(column)
    if len(set(values)) > 12:
        try:
            numbers = {each: float(each.replace(",", ".")) for each in set(values) - {""}}
        except ValueError:
            numbers = {}
        if numbers and np.isfinite(list(numbers.values())).all():
            edges = np.unique(
                np.quantile([numbers[each] for each in values if each], np.linspace(0, 1, 5), method="lower")
            )
            bands = {text: int(np.searchsorted(edges[1:-1], number)) for text, number in numbers.items()}
            spans = {band: [numbers[text] for text in bands if bands[text] == band] for band in set(bands.values())}
            names = {band: f"{min(span):g} to {max(span):g}" for band, span in spans.items()}
            values = [names[bands[each]] if each else "" for each in values]
    groups, spelling = defaultdict(list), dict[str, str]()
    for index, value in enumerate(values):
        groups[spelling.setdefault(value.casefold(), value or BLANK)].append(index)
    kept = sorted(groups, key=lambda name: -len(groups[name]))[:MOST_GROUPS]
    rest = sorted(index for name in groups.keys() - set(kept) for index in groups[name])
    return {name: groups[name] for name in sorted(kept)} | ({"(all others)": rest} if rest else {})


def subgroups(column: str, groups: Mapping[str, Results]) -> Sheet:
    first = next(iter(groups.values()))
    names = [
        name
        for name in first.estimates
        if name in (first.headline[0], "accuracy", "sensitivity", "specificity", "false_outlines")
    ]
    rows: list[Sequence[Cell]] = [
        (name, len(each.scored), each.not_assessed, *(each.estimates[name] for name in names))
        for name, each in groups.items()
    ]
    return Sheet(f"By {column}", (column, "Scored", "Not assessed", *(title_of(name, first) for name in names)), rows)


def cases(results: Results) -> Sheet:
    labels, columns = results.run.classes.labels, results.data.column_names
    chances = labels if results.kind is Kind.CLASSES else ()
    measures = MEASURES if results.kind is Kind.OUTLINES else ()
    values = [results.data.values(column) for column in columns]
    rows = []
    for index in results.indices:
        outcome = results.run.outcomes[index]
        sides = ("; ".join(pair[side] or NOTHING for pair in outcome.pairs) for side in (0, 1))  # type: ignore[misc]
        numbers = (
            *(outcome.chances or [None] * len(chances)),
            *((outcome.measures or {}).get(name) for name in measures),
        )
        rows.append(
            (
                results.data.examples[index].file,
                outcome.status,
                outcome.reason,
                *sides,
                *numbers,
                *(each[index] for each in values),
            )
        )
    return Sheet(
        "Cases",
        (
            "file",
            "status",
            "reason",
            "truth",
            "answer",
            *(f"chance of {each}" for each in chances),
            *measures,
            *columns,
        ),
        rows,
    )


def problems(results: Results) -> Sheet:
    return Sheet("Left out or refused", ("Where", "Why"), results.problems())


def said(outcome: Outcome, labels: Sequence[str]) -> str:
    """One case in a line."""
    if not outcome.pairs:
        return outcome.reason or "Nothing there, and nothing marked"
    grade = "grade " * (labels == GRADE_LABELS)
    wrong = [pair for pair in outcome.pairs if pair.truth != pair.given] or outcome.pairs
    words = [
        f"{grade}{pair.truth or NOTHING} → {pair.given or NOTHING}{f' ({pair.score:.0%})' * bool(pair.score)}"
        for pair in wrong[:3]
    ]
    overlap = (outcome.measures or {}).get("dice")
    return ", ".join(words) if overlap is None else f"Dice {overlap:.2f}"


def _plain(estimates: Mapping[str, Estimate], results: Results) -> list[tuple[str, Estimate]]:
    return [(title_of(name, results), each) for name, each in estimates.items() if ":" not in name]
