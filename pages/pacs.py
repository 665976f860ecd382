"""PACS: find a study, and put it on the worklist."""

import streamlit as st

from core.jobs import inbox
from core.site import site_settings

from . import site
from .widgets import text
from .widgets.jobs import show_jobs


def render() -> None:
    if site_settings().pacs is None:
        text.notice("info", "No PACS is set up. Put its DICOMweb address in site.toml in the data folder:")
        st.code('[pacs]\nurl = "https://pacs.example.org/dicom-web"\nuser = "triscope"\npassword = "..."', "toml")
        return
    from core.exchange import pacs

    store = site.store()
    with st.form("search", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        name, patient_id = st.text_input("Name", max_chars=64), st.text_input("Patient ID", max_chars=64)
        since = st.date_input("Since", None, format="YYYY-MM-DD")
        if st.form_submit_button("Search", type="primary"):
            st.session_state.pop("studies", None)
            st.session_state["studies"] = pacs.search(store, name, patient_id, since)
    show_jobs(inbox.JOB)
    studies: list[pacs.Study] | None = st.session_state.get("studies")
    if studies is not None and len(studies) in (0, pacs.MOST_STUDIES):
        text.notice(
            "info", f"These are the first {len(studies)}. Narrow the search." if studies else "No study was found."
        )
    for number, study in enumerate(studies or ()):
        who = study.identity
        with st.container(horizontal=True, vertical_alignment="center", border=True):
            about = (
                who.name,
                who.patient_id,
                who.birth_date and f"born {who.birth_date}",
                study.day,
                study.modalities,
                study.description,
            )
            text.plain(" · ".join(str(each) for each in about if each))
            pulling = st.button("Pull", f"pull-{number}-{study.uid}")
        if pulling:
            with st.spinner("Pulling the study"):
                site.foreman().add(
                    inbox.JOB, "A study from the PACS", inbox.receive(store, pacs.pull(store, study.uid))
                )
            text.notice("done", "It is being analysed, and will appear on the Worklist.")
