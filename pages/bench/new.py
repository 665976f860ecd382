"""Choosing labelled images and models, and starting the run."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import streamlit as st

from core.errors import TriscopeError
from core.evaluation.bench import Bench, Evaluation
from core.evaluation.classes import classes_for
from core.evaluation.data_set import DataSet, some
from core.evaluation.run import JOB
from core.evaluation.sheets import Sheet
from core.evaluation.sources.opening import open_data_set, open_zip
from core.evaluation.sources.signed import signed_cases
from core.evaluation.sources.table import ROLES, UnclearColumnsError
from core.intake.files import File
from core.records.accounts import Role
from core.terms import Modality

from .. import access, site
from ..widgets import text
from ..widgets.tables import show_sheet

HERE, ZIP, SIGNED, EARLIER = "On this computer", "Upload a zip", "This site's signed cases", "An earlier data set"
LAYOUTS = (
    "A labels table (CSV or Excel), a folder for each class, COCO or YOLO boxes, images with masks, or a zip of any."
)
NONE = "(none)"


def new_evaluation(bench: Bench, evaluations: Sequence[Evaluation]) -> None:
    try:
        data = _data_set(bench, evaluations)
        if data:
            _start(bench, data)
    except TriscopeError as error:
        text.notice("error", str(error))


def _data_set(bench: Bench, evaluations: Sequence[Evaluation]) -> DataSet | None:
    # A path could name the site's own originals, or any other file of the server.
    sources = (*[HERE] * (access.user().role is Role.ADMIN), ZIP, SIGNED, *[EARLIER] * bool(evaluations))
    source = st.radio("Images", sources, horizontal=True, on_change=st.session_state.pop, args=("data", None))
    if source == SIGNED:
        modality = st.selectbox("Modality", list(Modality), format_func=lambda each: each.label) or Modality.FUNDUS
        return _held(modality, lambda: signed_cases(site.store(), modality))
    if source == EARLIER:
        names = {each.data_set: f"{each.name} ({each.size:,} images)" for each in evaluations}
        key = st.selectbox("Data set", names, format_func=names.__getitem__)
        return _held(key, lambda: bench.data_set(key))
    if source == ZIP:
        sent = st.file_uploader("A zip of images and their labels", "zip", help=LAYOUTS)
        if sent is None:
            return None
        return _matched(sent.file_id, lambda columns: open_zip(File.holding(sent.name, sent.getvalue()), columns))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        typed = st.text_input("Path", help=LAYOUTS, placeholder=LAYOUTS).strip().strip("\"'")
        st.button("Read again", on_click=st.session_state.pop, args=("data", None), disabled=not typed)
    return _matched(typed, lambda columns: open_data_set(Path(typed).expanduser(), columns)) if typed else None


def _matched(source: str, read: Callable[[dict[str, str]], DataSet]) -> DataSet | None:
    """The user is asked about columns only once one has proved unclear."""
    asked: dict[str, list[str]] = st.session_state.setdefault("columns", {})
    chosen = {}
    for place, role in zip(st.columns(len(ROLES)), ROLES, strict=True) if source in asked else ():
        options = [*asked[source], *[NONE] * (role != "file")]
        if name := place.selectbox(
            f"Column of the {role}", options, None, key=f"{role}-{source}", placeholder="By its name"
        ):
            chosen[role] = "" if name == NONE else name
    try:
        return _held((source, chosen), lambda: read(chosen))
    except UnclearColumnsError as error:
        if asked.get(source) != error.columns:
            asked[source] = error.columns
            st.rerun()
        text.notice("info", f"Choose the column of the {error.role}.")
        return None


def _held(key: object, read: Callable[[], DataSet]) -> DataSet:
    if st.session_state.get("data", (None,))[0] != key:
        with st.spinner("Reading the labels"):
            st.session_state["data"] = key, read()
    data: DataSet = st.session_state["data"][1]
    return data


def _start(bench: Bench, data: DataSet) -> None:
    library, splits = site.library(), data.splits
    left, right = st.columns([1, 3])
    first = splits.index("test") if "test" in splits and len(splits) > 1 else None
    split = left.selectbox(
        "Split", [*splits, None], len(splits) if first is None else first, lambda each: each or "All images"
    )
    data = data.only(split) if split else data
    names = right.multiselect("Models", library.names(), placeholder="Choose one or more", select_all=False)
    counts = Counter(each.label for each in data.examples if each.label)
    labels = some([f"{label} ({count:,})" for label, count in counts.most_common()])
    patients = len({each.owner for each in data.examples})
    text.plain(f"{len(data.examples):,} images of {patients:,} patients." + f" Labels: {labels}." * bool(labels))
    for warning in data.warnings:
        text.notice("warning", warning)
    show_sheet(Sheet("Left out", ("Where", "Why"), data.problems))
    for name in names:
        classes = classes_for(library.bundles[name.partition(":")[0]].manifest, data)
        if classes.kind == "classes" and (
            odd := [f"{each} ({counts[each]:,})" for each in counts if each not in classes.meanings]
        ):
            text.notice("warning", f"Odd labels, which {name} will not be scored on: {some(odd)}.")
    if st.button("Evaluate", type="primary", disabled=not names, key="start"):
        site.foreman().add(JOB, data.name, {"data_set": bench.keep(data), "models": names})
        st.rerun()
