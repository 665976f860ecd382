"""Putting a record right: details, follow-up, a misfiled case, a duplicate, erasure."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from core.errors import TriscopeError
from core.intake.scan import Identity
from core.records import housekeeping
from core.records.accounts import Role
from core.records.cases import Case
from core.records.follow_up import follow_up_of, plan
from core.records.patients import Patient

from .. import access, site
from . import text
from .filing import choose_patient, patient_inputs, pick_patient
from .signing import follow_up_inputs


def attempt(action: Callable[[], object]) -> None:
    """Draw the page again if it works, and say why if not."""
    try:
        action()
    except TriscopeError as error:
        text.notice("error", str(error))
    else:
        st.rerun()


def manage(patient: Patient) -> None:
    tasks = {"Follow-up": _follow_up, "Details": _details, "Merge a duplicate": _merge}
    tasks |= {"Erase": _erase} if access.user().role is Role.ADMIN else {}
    if task := st.pills("Change", tasks, key=f"manage-{patient.patient_id}", label_visibility="collapsed"):
        with st.container(border=True):
            tasks[task](patient)


def file_under(case: Case, identity: Identity | None, label: str) -> None:
    """Nobody is picked for the user, and a scan that names someone else needs their word."""
    target, confirmed, allowed = choose_patient(f"move-{case.case_id}", identity)
    if st.button(label, disabled=not (target and allowed)) and target:
        attempt(partial(housekeeping.move, site.store(), case.case_id, target, confirmed=confirmed))


def _follow_up(patient: Patient) -> None:
    # The form's key follows the record, so a form that someone else has overtaken saves nothing.
    shown = follow_up_of(site.store(), patient.patient_id)
    with st.form(f"follow-up-{patient.patient_id}-{shown}", border=False):
        planned = follow_up_inputs(shown, patient.patient_id)
        if st.form_submit_button("Save the follow-up"):
            attempt(partial(plan, site.store(), patient.patient_id, shown, planned))


def _details(patient: Patient) -> None:
    key = f"details-{hash(patient)}"
    with st.form(key, border=False):
        typed = patient_inputs(key, Identity(**patient.model_dump()))
        if st.form_submit_button("Save the details"):
            attempt(lambda: housekeeping.edit(site.store(), patient, Patient.of(typed)))


def _merge(patient: Patient) -> None:
    text.aside(f"The duplicate's cases move to {patient.label}, and the duplicate is removed.")
    if duplicate := pick_patient(f"duplicate-{patient.patient_id}"):
        text.notice("warning", duplicate.details, duplicate.label)
        sure = st.checkbox(
            "I confirm that they are one person", key=f"sure-{patient.patient_id}-{duplicate.patient_id}"
        )
        if st.button("Merge", disabled=not sure):
            attempt(partial(housekeeping.merge, site.store(), duplicate.patient_id, patient.patient_id))


def _erase(patient: Patient) -> None:
    text.notice(
        "warning",
        "Their details, cases and files are erased for good. Backups, exports and the PACS keep their own copies.",
    )
    typed = st.text_input("Type the patient's ID to confirm", key=f"erase-{patient.patient_id}")
    if st.button("Erase for good", disabled=typed.strip() != patient.patient_id):
        attempt(partial(housekeeping.erase, site.store(), patient.patient_id))
