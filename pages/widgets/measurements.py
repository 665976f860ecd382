"""Stored timings and parity checks."""

from collections.abc import Sequence

import streamlit as st

from core.android.measurements import INFERENCE_ONLY, Parity, Timing, parity_rows, stored, timing_rows
from core.charts import Chart, chart, plain
from core.evaluation.sheets import Sheet

from .. import site
from . import text
from .tables import show_chart, show_sheet

PAPER_MS = 4000


def show_measurements() -> None:
    measurements = stored(site.store().database)
    header, *rows = parity_rows([each for each in measurements if isinstance(each, Parity)])
    show_sheet(Sheet("Same answers", header, rows))
    timings = [each for each in measurements if isinstance(each, Timing)]
    if not timings:
        return
    if real := [each for each in timings if not each.device.emulated]:
        show_chart(_chart(real))
    text.aside(f"{INFERENCE_ONLY} Emulated devices are not charted.")
    names, *figures = timing_rows(timings)
    show_sheet(Sheet("Timings", list(map(str, names)), figures))
    labels = [f"{each.at:%Y-%m-%d %H:%M:%S}, {each.device.name}, {_setting(each)}" for each in timings]
    chosen = timings[st.selectbox("Details of", range(len(timings)), format_func=labels.__getitem__)]
    program = f"{chosen.program}, SHA-256 {chosen.program_sha256}" if chosen.program_sha256 else chosen.program
    warmth = " to ".join(f"{each.temperature_c} °C" for each in (chosen.before, chosen.after) if each.temperature_c)
    text.aside("\n".join(filter(None, (f"Model {chosen.model}", f"Program {program}", chosen.device.chip, warmth))))
    rows_of_operators = [(each.kind, each.name, each.time_ms) for each in chosen.operators]
    show_sheet(Sheet("Slowest operators", ("Operator", "Name", "ms"), rows_of_operators))


def _setting(timing: Timing) -> str:
    return f"{timing.model.name}, {timing.ran_on}, {timing.threads} thread{'s' * (timing.threads > 1)}"


def _chart(timings: Sequence[Timing]) -> Chart:
    """The latest timing of each setting on each device. Older programs print no median, and give their mean."""
    latest = {(each.device.serial, _setting(each)): each for each in reversed(timings)}
    figure = chart("Inference time", "ms: median, and up to p95", height=170 + 40 * len(latest))
    for serial in dict.fromkeys(serial for serial, _ in latest):
        own = [each for (other, _), each in latest.items() if other == serial]
        middles = [each.times.median_ms or each.times.mean_ms or 0 for each in own]
        figure.add_bar(
            x=middles,
            y=[plain(_setting(each)).replace(", ", "<br>", 1) for each in own],
            orientation="h",
            name=plain(own[0].device.name),
            text=[f"{ms:.3g}{' (throttled)' * each.throttled}" for ms, each in zip(middles, own, strict=True)],
            insidetextanchor="start",
            error_x={
                "array": [(each.times.p95_ms or ms) - ms for ms, each in zip(middles, own, strict=True)],
                "arrayminus": [0] * len(own),
            },
        )
    figure.add_bar(
        x=[PAPER_MS],
        y=["The paper's phones,<br>whole process"],
        orientation="h",
        name="Quoted",
        text=["under 4,000"],
        marker_color="#999",
    )
    return figure.update_layout(xaxis_type="log", xaxis_dtick=1, yaxis_autorange="reversed", showlegend=True)
