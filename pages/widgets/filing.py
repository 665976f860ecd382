"""Picking or creating the patient, seeing their last record, and saving the case."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.analysis import Analysis
from core.assessment import Request
from core.errors import TriscopeError
from core.intake.scan import Identity
from core.records.cases import current
from core.records.patients import SEXES, Patient
from core.settings import local_day

from .. import site
from ..desk import Item
from . import text
from .days import show_day
from .reports import offer_report, show_standing
from .signing import EARLIEST, sign_form

KNOWN, NEW = "Existing patient", "New patient"


def file_case(item: Item, analysis: Analysis, request: Request, whole_day: DeltaGenerator) -> None:
    """Once the case is saved, `whole_day` shows it together with the patient's others of that day."""
    store, scan, today = site.store(), analysis.scan, local_day()
    patient, confirmed, allowed = choose_patient(item.key, scan.identity)
    history = current(store.history(patient.patient_id)) if patient else []
    with st.container():
        if patient:
            earlier = [case for case in history if case.scan_sha256 != scan.sha256]
            last = earlier[-1] if earlier else None
            text.notice(
                "info", f"Last record, {last.taken_on}: {last.result.summary}" if last else "No earlier record."
            )
            if last:
                site.viewed(patient.patient_id)

    with st.container(horizontal=True, vertical_alignment="bottom"):
        filed_on = next((case.taken_on for case in history if case.scan_sha256 == scan.sha256), today)
        key = f"taken-{item.key}-{filed_on}"
        taken_on = scan.taken_on or st.date_input("Taken on", filed_on, EARLIEST, today, key, format="YYYY-MM-DD")
        pressed = st.button("Save", type="primary", width="stretch", disabled=not allowed)
    state = (patient and patient.patient_id, request, item.edits, taken_on)
    if pressed and patient:
        case = store.save(analysis, patient, request=request, edits=item.edits, taken_on=taken_on, confirmed=confirmed)
        item.saved, item.case_id = state, case.case_id
        st.rerun()
    elif pressed:
        text.notice("error", "Pick a patient, or give a new one an ID. Nothing was saved.")
    elif item.saved and item.saved == state and patient:
        text.notice("done", f"Saved for {patient.label}.")
        _sign(item)
        with whole_day:
            show_day(analysis.result.modality, history, taken_on)
    elif item.saved:
        text.notice("warning", "Changed since it was saved. Saving again adds a version, and keeps the first.")


def _sign(item: Item) -> None:
    case = site.store().case(item.case_id)
    if case.signature:
        show_standing(case)
        offer_report(case)
    else:
        with st.expander("Sign it now"):
            sign_form(case, "Sign", lambda _: None)
            text.aside("Or later on the Worklist, where a grade can be changed too.")


def choose_patient(key: str, identity: Identity | None) -> tuple[Patient | None, bool, bool]:
    """The patient for a scan, whether the user confirmed them against its header, and whether it may be filed."""
    store, named = site.store(), identity or Identity()
    starts_new = not store.patient(named.patient_id) if named.patient_id else not store.search(limit=1)
    # Fixed for the case, or saving a new patient would switch the form under the user's hands.
    st.session_state.setdefault(f"mode-{key}", NEW if starts_new else KNOWN)
    mode = st.radio("Patient", (KNOWN, NEW), key=f"mode-{key}", horizontal=True, label_visibility="collapsed")
    try:
        patient = _new(patient_inputs(key, named)) if mode == NEW else pick_patient(key, named.patient_id)
    except TriscopeError as error:
        text.notice("error", str(error))
        patient = None
    if patient and (mismatch := patient.mismatch(identity)):
        text.notice("warning", mismatch)
        confirmed = st.checkbox("I confirm that this is the same person", key=f"confirm-{key}-{patient.patient_id}")
        return patient, confirmed, confirmed
    return patient, False, True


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


def patient_inputs(key: str, identity: Identity) -> Identity:
    today = local_day()
    first, second, third = st.columns(2), st.columns(2), st.columns(2)
    born = identity.birth_date if identity.birth_date and EARLIEST <= identity.birth_date <= today else None
    return Identity(
        patient_id=first[0].text_input("Patient ID", identity.patient_id, key=f"id-{key}").strip(),
        name=first[1].text_input("Name", identity.name, key=f"name-{key}"),
        birth_date=second[0].date_input("Born", born, EARLIEST, today, f"born-{key}", format="YYYY-MM-DD"),
        sex=second[1].selectbox("Sex", SEXES, SEXES.index(identity.sex) if identity.sex else None, key=f"sex-{key}"),
        height_cm=third[0].number_input("Height, cm", value=identity.height_cm, format="%g", key=f"height-{key}"),
        weight_kg=third[1].number_input("Weight, kg", value=identity.weight_kg, format="%g", key=f"weight-{key}"),
    )


def _new(typed: Identity) -> Patient | None:
    if not typed.patient_id:
        return None
    existing = site.store().patient(typed.patient_id)
    if existing and existing.mismatch(typed):
        raise TriscopeError(f"This ID is that of {existing.label}. Use another, or pick them as an existing patient.")
    return existing or Patient.of(typed)
