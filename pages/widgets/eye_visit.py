"""Both eyes on one day: their grades, what the clinician adds, and the advice for the patient."""

from collections.abc import Sequence
from datetime import date

import streamlit as st

from core.fundus.findings import GRADES
from core.fundus.visit import Examination, EyeResult, Outcome, Sign
from core.records.cases import Case
from core.records.follow_up import visit_of
from core.terms import Eye

from .. import site
from . import text


def show_visit(cases: Sequence[Case], day: date) -> None:
    """`cases` are one patient's history."""
    store, patient_id = site.store(), cases[0].patient_id
    recorded = store.recorded(Examination, patient_id, day)
    conclusion = visit_of(store, cases, day)
    calm = conclusion.outcome in (Outcome.NO_REFERRAL, Outcome.SPECIALIST)
    text.notice("info" if calm else "warning", conclusion.advice, f"Eye visit of {day}: {conclusion.outcome}")
    text.table(
        (f"{eye.capitalize()} eye" if eye else "Eye not named", _describe(result, absent=eye in recorded.absent_eyes))
        for eye, result in conclusion.eyes.items()
        if eye or result.photographs
    )
    # The key follows the record, so that a change by someone else shows.
    key = f"{patient_id}-{day}-{recorded.model_dump_json()}"
    with st.form(f"visit-{key}", border=False):
        signs = st.pills(
            "Present",
            list(Sign),
            selection_mode="multi",
            default=recorded.signs,
            format_func=lambda sign: sign.label,
            key=f"signs-{key}",
        )
        absent = st.pills(
            "Absent eye",
            list(Eye),
            selection_mode="multi",
            default=recorded.absent_eyes,
            format_func=lambda eye: f"No {eye} eye",
            key=f"absent-{key}",
        )
        if st.form_submit_button("Record"):
            store.record(
                patient_id, day, Examination(signs=tuple(sorted(signs)), absent_eyes=tuple(sorted(absent))), recorded
            )
            st.rerun()


def _describe(result: EyeResult, *, absent: bool) -> str:
    if not result.photographs:
        return "Absent" if absent else "No photograph"
    grade = "No grade" if result.grade is None else f"Grade {result.grade}: {GRADES[result.grade].lower()}"
    return f"{grade} ({result.photographs - result.ungradable} of {result.photographs} photographs graded)"
