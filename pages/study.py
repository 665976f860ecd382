"""Cholecystitis study: from a cohort to the classifier that a site adopts."""

import streamlit as st

from core.records.accounts import Role
from core.records.study import saved_cohort
from core.settings import local_day
from core.study.classifiers import Kind
from core.study.cohort import Cohort, simulated
from core.study.table import as_csv, from_table
from core.tables import MOST_BYTES

from . import access, site
from .widgets import text

TABLE, SAVED, SIMULATED = "A table", "Signed cases", "A simulated cohort"
COLOURS = {"No acute cholecystitis": "#0b8fd0", "Acute cholecystitis": "#e69f00"}


def render() -> None:
    store, may_adopt = site.store(), access.user().role is not Role.RESEARCHER
    if adopted := store.classifier():
        with st.container(horizontal=True, vertical_alignment="center"):
            text.notice("done", str(adopted), "The site's classifier")
            st.button("Stop using it", on_click=store.adopt, args=(None,), disabled=not may_adopt)
    cohort = _cohort()
    if cohort is None:
        return
    # scikit-learn takes a second to import, which the other pages should not wait for.
    from core.study.compare import compare

    def exported() -> str:
        store.log("exported a cohort")
        return as_csv(cohort)

    key = (cohort.name, cohort.sha256, cohort.features, cohort.simulated)
    if st.session_state.get("studied") != key:
        with st.spinner("Fitting seven classifiers"):
            st.session_state.update(study=compare(cohort), studied=key)
    study = st.session_state["study"]
    text.notice("warning" if cohort.simulated or cohort.notes else "info", " ".join([str(cohort), *cohort.notes]))
    for title, (header, *rows) in study.tables().items():
        st.subheader(title, anchor=False)
        text.table(rows, header)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        kind = st.selectbox("Classifier", list(Kind), None, lambda each: each.label, disabled=cohort.simulated)
        if (
            st.button("Adopt for this site", type="primary", disabled=kind is None or cohort.simulated or not may_adopt)
            and kind
            and may_adopt
        ):
            store.adopt(study.adopt(kind, local_day()))
            st.rerun()
        st.download_button("Download the cohort", exported, "cohort.csv", "text/csv", on_click="ignore")
    text.aside(
        "A simulated cohort cannot be adopted: it says nothing about real patients."
        if cohort.simulated
        else "The best of seven looks better here than it will on new patients. Prefer the width rule if it is as good."
    )
    st.subheader("Gini importance", anchor=False)
    text.table((feature.label, value, f"{value:.3f}") for feature, value in study.importances.items())
    st.subheader("Pair plot", anchor=False)
    _pair_plot(cohort)


def _cohort() -> Cohort | None:
    source = st.radio("Cohort", (TABLE, SAVED, SIMULATED), horizontal=True)
    if source != TABLE:
        return saved_cohort(site.store()) if source == SAVED else simulated()
    file = st.file_uploader("A CSV or Excel table", max_upload_size=MOST_BYTES // 1_000_000)
    if file is None:
        text.aside(
            "One row for each patient, with an outcome (yes or no) and the long and short axis of both views, in mm or "
            "cm. Areas, eccentricities and the volume are optional. The simulated cohort downloads as an example."
        )
    return from_table(file.name, file.getvalue()) if file else None


def _pair_plot(cohort: Cohort) -> None:
    import plotly.graph_objects as go

    labels = [f"{each.label.replace(' ', '<br>', 1)} {each.unit}" for each in cohort.features]
    figure = go.Figure(layout={"height": 1000, "font": {"size": 11}, "legend": {"x": 0.7}, "margin": {"t": 0}})
    for acute, (name, colour) in enumerate(COLOURS.items()):
        columns = cohort.values[cohort.acute == acute].T
        figure.add_splom(
            dimensions=[{"label": label, "values": values} for label, values in zip(labels, columns, strict=True)],
            name=name,
            marker={"color": colour, "size": 4, "opacity": 0.7},
            showupperhalf=False,
            diagonal={"visible": False},
        )
    st.plotly_chart(figure, config={"displayModeBar": False})
