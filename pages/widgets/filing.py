"""Picking or creating the patient, seeing their last record, and saving the case."""

from datetime import date, datetime

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.analysis import Analysis
from core.assessment import Request
from core.errors import TriscopeError
from core.intake.scan import Identity
from core.records.patients import SEXES, Patient
from core.records.store import current

from .. import site
from ..desk import Item
from . import text
from .days import show_day

EARLIEST = date(1900, 1, 1)
KNOWN, NEW = "Existing patient", "New patient"


def file_case(item: Item, analysis: Analysis, request: Request, whole_day: DeltaGenerator) -> None:
    """Once the case is saved, `whole_day` shows it together with the patient's others of that day."""
    store, scan = site.store(), analysis.scan
    identity, today = scan.identity or Identity(), datetime.now().astimezone().date()
    starts_new = not store.patient(identity.patient_id) if identity.patient_id else not store.search(limit=1)
    # Fixed for the case, or saving a new patient would switch the form under the user's hands.
    mode_key = f"mode-{item.key}"
    st.session_state.setdefault(mode_key, NEW if starts_new else KNOWN)
    mode = st.radio("Patient", (KNOWN, NEW), key=mode_key, horizontal=True, label_visibility="collapsed")
    try:
        patient = _new(item.key, identity, today) if mode == NEW else pick_patient(item.key, identity.patient_id)
    except TriscopeError as error:
        text.notice("error", str(error))
        patient = None

    mismatch, history = None, current(store.history(patient.patient_id)) if patient else []
    if patient:
        earlier = [case for case in history if case.scan_sha256 != scan.sha256]
        last = earlier[-1] if earlier else None
        text.notice("info", f"Last record, {last.taken_on}: {last.result.summary}" if last else "No earlier record.")
        mismatch = patient.mismatch(scan.identity)
    confirmed = False
    if patient and mismatch:
        text.notice("warning", mismatch)
        confirmed = st.checkbox(
            "I confirm that this is the same person", key=f"confirm-{item.key}-{patient.patient_id}"
        )

    with st.container(horizontal=True, vertical_alignment="bottom"):
        filed_on = next((case.taken_on for case in history if case.scan_sha256 == scan.sha256), today)
        key = f"taken-{item.key}-{filed_on}"
        taken_on = scan.taken_on or st.date_input("Taken on", filed_on, EARLIEST, today, key, format="YYYY-MM-DD")
        pressed = st.button("Save", type="primary", width="stretch", disabled=bool(mismatch) and not confirmed)
    state = (patient and patient.patient_id, request, item.edits, taken_on)
    if pressed and patient:
        store.save(analysis, patient, request=request, edits=item.edits, taken_on=taken_on, confirmed=confirmed)
        item.saved = state
        st.rerun()
    elif pressed:
        text.notice("error", "Pick a patient, or give a new one an ID. Nothing was saved.")
    elif item.saved and item.saved == state and patient:
        text.notice("done", f"Saved for {patient.label}.")
        with whole_day:
            show_day(analysis.result.modality, history, taken_on)
    elif item.saved:
        text.notice("warning", "Changed since it was saved. Saving again adds a version, and keeps the first.")


def pick_patient(key: str, patient_id: str = "") -> Patient | None:
    """Nobody is picked for the user, unless the search is exactly a patient's ID."""
    left, right = st.columns(2)
    query = left.text_input("Search by name or ID", patient_id, max_chars=200, key=f"search-{key}")
    found = {each.patient_id: each for each in site.store().search(query)}
    chosen = right.selectbox(
        "Patient",
        found,
        index=0 if query.strip() in found else None,
        format_func=lambda each: found[each].label,
        placeholder="Choose a patient" if found else "Nobody found",
        key=f"patient-{key}-{query}",
    )
    return found.get(chosen or "")


def _new(key: str, identity: Identity, today: date) -> Patient | None:
    first, second, third = st.columns(2), st.columns(2), st.columns(2)
    born = identity.birth_date if identity.birth_date and EARLIEST <= identity.birth_date <= today else None
    typed = Identity(
        patient_id=first[0].text_input("Patient ID", identity.patient_id, key=f"id-{key}").strip(),
        name=first[1].text_input("Name", identity.name, key=f"name-{key}"),
        birth_date=second[0].date_input("Born", born, EARLIEST, today, f"born-{key}", format="YYYY-MM-DD"),
        sex=second[1].selectbox("Sex", SEXES, SEXES.index(identity.sex) if identity.sex else None, key=f"sex-{key}"),
        height_cm=third[0].number_input("Height, cm", value=identity.height_cm, format="%g", key=f"height-{key}"),
        weight_kg=third[1].number_input("Weight, kg", value=identity.weight_kg, format="%g", key=f"weight-{key}"),
    )
    if not typed.patient_id:
        return None
    existing = site.store().patient(typed.patient_id)
    if existing and existing.mismatch(typed):
        raise TriscopeError(f"This ID is that of {existing.label}. Use another, or pick them as an existing patient.")
    return existing or Patient.of(typed)
