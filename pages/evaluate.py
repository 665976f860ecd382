"""Evaluate: models on labelled images, where every number leads to its cases."""

import streamlit as st

from core.evaluation.bench import Bench
from core.evaluation.run import JOB

from . import site
from .bench.new import new_evaluation
from .bench.results import show_evaluation
from .widgets.jobs import show_jobs


def render() -> None:
    bench = Bench(site.store().database)
    evaluations = bench.evaluations()
    with st.expander("New evaluation", expanded=not evaluations and not site.foreman().queue.jobs(JOB)):
        new_evaluation(bench, evaluations)
    show_jobs(JOB)
    if not evaluations:
        return
    known = {each.data_set + each.data_sha256: each for each in evaluations}
    labels = {
        key: f"{each.name} ({each.size:,} images, {each.saved_at.astimezone():%Y-%m-%d %H:%M})"
        for key, each in known.items()
    }
    with st.container(horizontal=True, vertical_alignment="bottom"):
        # The key follows the latest run, so that one that has just ended is the one on show.
        chosen = known[
            st.selectbox("Evaluation", known, format_func=labels.__getitem__, key=f"of-{evaluations[0].saved_at}")
        ]
        tools = st.container(horizontal=True, width="content")
    show_evaluation(bench, chosen, tools)
