"""A run's figures as charts, the same on the page and in the HTML report."""

from collections.abc import Sequence

import numpy as np

from ..charts import COLOURS, Chart, chart, plain
from ..runtime.manifest import Loss
from ..terms import Array
from .classes import Kind
from .curves import Curve, calibration
from .metrics import ratio
from .results import Results
from .sheets import title_of

MOST_POINTS = 600
UNIT = {"range": (-0.02, 1.02)}


def matrix(labels: Sequence[str], counts: Array, *, shares: bool = False, title: str = "Confusion matrix") -> Chart:
    """Cells are bars, because a click on a heat map never reaches Python. `customdata` is the row and the column."""
    rows, columns = np.indices(counts.shape).reshape(2, -1)
    part = ratio(counts, counts.sum(axis=1, keepdims=True)).ravel()
    # Opaque tints, so that dark text can be read on a light page and on a dark one.
    tones = np.where((rows == columns)[:, None], (11, 143, 208), (213, 94, 0))
    colours = 255 + (tones - 255) * (0.07 + 0.6 * np.nan_to_num(part))[:, None]
    figure = chart(title, "Answer", "Truth", max(360, 110 + 34 * len(labels)))
    figure.add_bar(
        x=columns,
        y=[0.96] * len(rows),
        base=rows - 0.48,
        width=0.96,
        customdata=np.column_stack([rows, columns]).tolist(),
        text=["" if np.isnan(each) else f"{each:.0%}" for each in part]
        if shares
        else [f"{each:,}" for each in counts.ravel()],
        textposition="inside",
        insidetextanchor="middle",
        textangle=0,
        hoverinfo="text",
        hovertext=[
            plain(f"{labels[row]} → {labels[column]}: {counts[row, column]:,}")
            for row, column in zip(rows, columns, strict=True)
        ],
        marker={"color": [f"rgb{tuple(each)}" for each in colours.astype(int).tolist()]},
        textfont={"size": 15, "weight": "bold", "color": "#14181d"},
        selected={"textfont": {"color": "#14181d"}},
        unselected={"marker": {"opacity": 0.75}, "textfont": {"color": "#14181d"}},
    )
    ticks = {
        "tickvals": list(range(len(labels))),
        "ticktext": list(map(plain, labels)),
        "showgrid": False,
        "zeroline": False,
        "fixedrange": True,
    }
    figure.update_layout(barmode="overlay", xaxis=ticks, yaxis={**ticks, "autorange": "reversed"}, dragmode=False)
    return figure


def curves(every: Sequence[Results], question: str, threshold: float | None = None) -> list[Chart]:
    """ROC or FROC, precision against recall, and calibration. The threshold is marked on the first run's."""
    boxes = every[0].kind is Kind.BOXES
    first = (
        chart("FROC", "False boxes an image", "Sensitivity")
        if boxes
        else chart("ROC", "1 - specificity", "Sensitivity")
    )
    second, third = (
        chart("Precision and recall", "Recall", "Precision"),
        chart("Calibration", "Stated chance", "Share that is right"),
    )
    for number, results in enumerate(every):
        ranking = results.ranking(question)
        curve, style = (
            Curve.of(ranking, len(results.scored)),
            {"name": plain(results.run.model.name), "marker_color": COLOURS[number % len(COLOURS)]},
        )
        shown = np.unique(np.linspace(0, len(curve.thresholds) - 1, MOST_POINTS).astype(int))
        for figure, x, y in (
            (first, curve.false_an_image if boxes else curve.false_share, curve.sensitivity),
            (second, curve.sensitivity, curve.precision),
        ):
            figure.add_scatter(
                x=x[shown],
                y=y[shown],
                mode="lines",
                hovertext=[f"From {each:.3f}" for each in curve.thresholds[shown]],
                **style,
            )
            if threshold is not None and number == 0:
                at = [curve.point(threshold)]
                figure.add_scatter(x=x[at], y=y[at], mode="markers", marker_size=11, showlegend=False, **style)
        chances, right, counts = calibration(ranking)
        third.add_scatter(
            x=chances, y=right, mode="lines+markers", hovertext=[f"n = {each:,}" for each in counts], **style
        )
    third.add_shape(type="line", x0=0, y0=0, x1=1, y1=1, line={"dash": "dot", "color": "#888", "width": 1})
    for figure in (first, second, third):
        figure.update_layout(
            yaxis=UNIT,
            xaxis={"rangemode": "tozero"} if boxes and figure is first else UNIT,
            showlegend=True,
            height=340 + 20 * len(every),
        )
    return [first, second, third]


def cost(every: Sequence[Results]) -> Chart:
    """Quality against time. A marker's area follows the size of the files."""
    name = every[0].headline[0]
    figure, largest = (
        chart("Quality, time and size", "ms an image on this computer", title_of(name, every[0])),
        max(each.run.size_bytes for each in every),
    )
    for results in every:
        value, low, high = results.headline[1]
        if results.headline[0] == name and results.labels == every[0].labels and value is not None:
            figure.add_scatter(
                x=[results.time_ms],
                y=[value],
                name=plain(f"{results.run.model.name}, {results.run.size_bytes / 1e6:.1f} MB"),
                mode="markers",
                marker_size=6 + 22 * (results.run.size_bytes / largest) ** 0.5,
                error_y=None if low is None or high is None else {"array": [high - value], "arrayminus": [value - low]},
            )
    return figure.update_layout(showlegend=True, xaxis_rangemode="tozero", height=280 + 20 * len(every))


def learning(losses: Sequence[Loss]) -> Chart:
    figure = chart("Learning curves", "Step", "Loss")
    for name in ("training", "validation"):
        if points := [(each.step, loss) for each in losses if (loss := getattr(each, name)) is not None]:
            figure.add_scatter(
                x=[step for step, _ in points],
                y=[loss for _, loss in points],
                name=name.capitalize(),
                mode="lines+markers",
            )
    return figure.update_layout(showlegend=True)
