"""Research export: a clinician checks each image for burned-in text, and anyone can then take the cleared cases."""

import io
from functools import partial

import streamlit as st

from core.exchange import research
from core.records.cases import Case
from core.records.store import Store

from . import access, site
from .widgets import text
from .widgets.housekeeping import attempt
from .widgets.viewing import Layer, is_on_screen, viewer


def render() -> None:
    store = site.store()
    counts = research.counts(store)
    with st.container(horizontal=True, vertical_alignment="center"):
        text.notice(
            "info", f"Signed cases: {counts[True]} cleared, {counts[None]} to be checked, {counts[False]} withheld."
        )
        st.download_button(
            "Download the cleared cases",
            partial(_zip, store),
            "research.zip",
            "application/zip",
            on_click="ignore",
            disabled=not counts[True],
        )
    text.aside(
        "The zip holds pixels and labels, with an age band and sex. It holds no name, ID, note, file name or date."
    )
    if access.user().sees_identities and (case := research.next_unchecked(store)):
        _check(store, case)


def _check(store: Store, case: Case) -> None:
    if st.session_state.get("checking", (None,))[0] != case.case_id:
        scan, _ = research.shared(store, case)
        st.session_state["checking"] = case.case_id, scan, Layer.of_scan(scan)
        site.viewed(case.patient_id, case.case_id)
    _, scan, layer = st.session_state["checking"]
    pictures, side = st.columns([5, 3], gap="medium")
    with pictures:
        viewer("checking-viewer", scan, layer, reports=True)
    with side:
        text.plain(
            "These are exactly the pixels that would leave. Look at every slice. Do they show a name, an ID or a date?"
        )
        for label, clean in (("No: clear it", True), ("Yes: withhold it", False)):
            if st.button(label, f"{clean}-{case.case_id}", disabled=not is_on_screen(layer), width="stretch"):
                attempt(partial(research.clear, store, case.case_id, scan, clean=clean))


def _zip(store: Store) -> bytes:
    stream = io.BytesIO()
    research.export(store, stream)
    return stream.getvalue()
