"""One evaluation: its leaderboard, and the views of each run."""

from collections import Counter
from collections.abc import Callable, Sequence

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.evaluation import charts, report, sheets
from core.evaluation.bench import Bench, Evaluation
from core.evaluation.classes import Kind
from core.evaluation.curves import Curve
from core.evaluation.data_set import DataSet
from core.evaluation.paired import Paired
from core.evaluation.results import Results
from core.evaluation.sheets import Sheet
from core.terms import Status

from ..widgets import text
from ..widgets.tables import file_name, settings_for, show_chart, show_sheet
from .gallery import gallery

BY_IDENTITY: dict[str | type[object], Callable[[Results], object]] = {
    Results: lambda each: (each.run.data_sha256, each.run.method_sha256, each.data.folder, hash(each.indices))
}


@st.cache_resource(show_spinner=False, max_entries=2)
def _data_set(_bench: Bench, key: str) -> DataSet:
    return _bench.data_set(key)


@st.cache_resource(show_spinner=False, max_entries=12)
def _results(_bench: Bench, data_set: str, key: int, saved: object) -> Results:
    return Results.of(_data_set(_bench, data_set), _bench.run(key))


@st.cache_resource(show_spinner=False, max_entries=4, hash_funcs=BY_IDENTITY)
def _groups(results: Results, column: str) -> dict[str, Results]:
    return {name: results.within(tuple(indices)) for name, indices in sheets.groups_of(results.data, column).items()}


@st.cache_resource(show_spinner=False, max_entries=4, hash_funcs=BY_IDENTITY)
def _paired(first: Results, second: Results) -> Paired:
    return Paired(first, second)


def show_evaluation(bench: Bench, evaluation: Evaluation, tools: DeltaGenerator) -> None:
    runs = sorted(evaluation.runs.items())
    every = {name: _results(bench, evaluation.data_set, run[0], (run, evaluation.saved_at)) for name, run in runs}
    listed = list(every.values())
    with tools:
        st.download_button(
            "HTML report",
            lambda: report.page(listed),
            f"{file_name(evaluation.name)}.html",
            "text/html",
            on_click="ignore",
        )
        st.popover("Delete").button("Delete these runs", on_click=bench.delete, args=(evaluation,))
    left, right = st.columns([3, 2], gap="medium")
    with left:
        show_sheet(sheets.leaderboard(listed))
        text.aside(f"{report.METHOD} Data: SHA-256 {evaluation.data_sha256}")
        for warning in (*listed[0].data.warnings, *(each for results in listed for each in results.run.warnings)):
            text.notice("warning", warning)
    with right:
        show_chart(charts.cost(listed))

    st.divider()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        results = every[st.selectbox("Model", every, key=f"model-{evaluation.data_sha256}")]
        column = st.selectbox("Subgroups by", results.data.column_names, None, placeholder="Any column")
        groups = _groups(results, column) if column else {}
        group = st.selectbox("Only", groups, None, placeholder="All images", disabled=not groups)
        results = groups[group] if group else results
        st.download_button(
            "Cases as CSV", lambda: sheets.cases(results).csv(), "cases.csv", "text/csv", on_click="ignore"
        )
    if column:
        show_sheet(sheets.subgroups(column, groups))
    text.notice("info", sheets.coverage(results))
    others = [each for each in listed if each.run is not results.run and Paired.is_possible(each, results)]
    others = [each.within(results.indices) for each in others] if group else others
    view = st.segmented_control("View", VIEWS, default=next(iter(VIEWS)), required=True, label_visibility="collapsed")
    VIEWS[str(view)](results, others)
    text.aside(f"Model {results.run.model}")


def _matrix(results: Results, _others: Sequence[Results]) -> None:
    left, right = st.columns([3, 2], gap="medium")
    with left:
        chart = charts.matrix(results.labels, results.matrix, shares=st.toggle("Shares of each row"))
        key = f"matrix-{results.run.method_sha256}-{results.run.data_sha256}"
        clicked = st.plotly_chart(
            chart, config=settings_for(chart), on_select="rerun", selection_mode="points", key=key
        )
    with right:
        show_sheet(sheets.overall(results))
    with st.container():
        for point in clicked["selection"]["points"][-1:]:
            row, column = divmod(point["point_index"], len(results.labels))
            gallery(
                f"Truth {results.labels[row]}, answer {results.labels[column]}", results.in_cell(row, column), [results]
            )
        if not clicked["selection"]["points"]:
            text.aside("Click a cell to see its images.")
    show_sheet(sheets.per_class(results))
    with st.expander("The matrix as a table"):
        show_sheet(sheets.matrix(results))


def _curves(results: Results, others: Sequence[Results]) -> None:
    if not results.questions:
        text.notice("info", "There are no curves: this model gives no chance to set a threshold on.")
        return
    left, right = st.columns([1, 3], gap="medium")
    question = left.selectbox("Counts as yes", results.questions)
    own = results.run.threshold if question == "referable" else None
    threshold = right.slider("Threshold", 0.0, 1.0, own or 0.5, 0.001, "%.3f", key=f"threshold-{question}-{own}")
    ranking = results.ranking(question)
    found = Curve.of(ranking, len(results.scored)).at(threshold, boxes=results.kind is Kind.BOXES)
    show_sheet(Sheet("At this threshold", list(found), [list(found.values())]))
    shown = [results, *(each for each in others if question in each.questions)]
    for place, chart in zip(st.columns(3), charts.curves(shown, question, threshold), strict=True):
        with place:
            show_chart(chart)
    text.aside(
        "The slider changes nothing in a review. A threshold that you pick on these images will look too good on them."
    )
    above = ranking.scores >= threshold
    missed = ranking.truths.tolist() if results.kind is Kind.BOXES else ranking.cases[::-1][ranking.hits[::-1]].tolist()
    found_in = Counter(ranking.cases[above & ranking.hits].tolist())
    lists = {"False alarms": ranking.cases[above & ~ranking.hits].tolist(), "Missed": list(Counter(missed) - found_in)}
    if which := st.pills("Show", lists):
        gallery(
            f"{which} at {threshold:.3f}", [results.scored[case] for case in dict.fromkeys(lists[which])], [results]
        )


def _mistakes(results: Results, _others: Sequence[Results]) -> None:
    gallery("Mistakes, the most confident first", results.mistakes(), [results])


def _versus(results: Results, others: Sequence[Results]) -> None:
    names = {each.run.model.name: each for each in others}
    if not names:
        text.notice(
            "info", "Evaluate another model or variant with the same classes on these images, and it appears here."
        )
        return
    paired = _paired(results, names[st.selectbox("Against", names)])
    text.plain(sheets.verdict(paired))
    show_sheet(sheets.differences(paired))
    gallery("Where they differ", paired.differing, [paired.first, paired.second])


def _unanswered(results: Results, _others: Sequence[Results]) -> None:
    gallery("Not assessed or refused", results.with_status(Status.NOT_ASSESSED, Status.REFUSED), [results])
    show_sheet(sheets.problems(results))


VIEWS = {
    "Matrix": _matrix,
    "Curves": _curves,
    "Mistakes": _mistakes,
    "Against another": _versus,
    "Unanswered": _unanswered,
}
