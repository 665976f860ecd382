"""A patient's findings over time."""

from collections.abc import Iterator, Sequence

import streamlit as st

from core.charts import COLOURS
from core.ct.findings import CtFindings, Label
from core.fundus.findings import FundusFindings
from core.records.cases import Case
from core.records.study import examination_of
from core.ultrasound.examination import Feature
from core.ultrasound.findings import UltrasoundFindings

GRADE = "Retinopathy grade"


def show_trends(cases: Sequence[Case]) -> None:
    """One chart for each measure that has two days to compare. The worst value of a day stands for it."""
    points = [(case.taken_on, *point) for case in cases for point in _points(case)]
    examinations = {day: examination_of(cases, day) for day in {case.taken_on for case in cases}}
    whole = {day: each.features[Feature.VOLUME] for day, each in examinations.items() if each.is_whole}
    points += [(day, "Gallbladder's volume, mL", "Both views", volume_ml) for day, volume_ml in whole.items()]
    days = {measure: {day for day, each, *_ in points if each == measure} for _, measure, *_ in points}
    measures = [measure for measure, seen in days.items() if len(seen) > 1]
    if not measures:
        return
    import pandas as pd
    import plotly.graph_objects as go

    worst = (
        pd.DataFrame(points, columns=["day", "measure", "line", "value"])
        .groupby(["measure", "line", "day"])
        .value.max()
    )
    for column, measure in zip(st.columns(max(2, len(measures))), measures, strict=False):
        figure = go.Figure(layout={"title": measure, "height": 280, "showlegend": True, "colorway": COLOURS})
        for line, values in worst[measure].groupby("line"):
            figure.add_scatter(x=values.index.get_level_values("day"), y=values, name=line, mode="lines+markers")
        figure.update_yaxes({"range": (-0.3, 4.3), "dtick": 1} if measure == GRADE else {"rangemode": "tozero"})
        column.plotly_chart(figure, config={"displayModeBar": False})


def _points(case: Case) -> Iterator[tuple[str, str, float]]:
    """A measure, the line that it belongs to, and its value. An eye that nobody named belongs to no line."""
    match case.result.findings:
        case FundusFindings(grade=int(grade), eye=eye) if eye:
            yield GRADE, f"{eye.capitalize()} eye", grade
        case CtFindings(stones=stones) if stones:
            for stone in stones:
                if stone.kind is Label.GRANULAR_STONE and stone.size_mm:
                    yield "Largest stone, mm", "CT", stone.size_mm
        case UltrasoundFindings(short_axis_mm=float(width_mm), view=view, runs_off_sector=False):
            yield "Gallbladder's short axis, mm", view.capitalize() if view else "View not given", width_mm
