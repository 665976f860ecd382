"""Patients: search, and each patient's cases in time order."""

import streamlit as st

from core.intake.scan import Scan
from core.records.cases import Case, current, latest
from core.records.follow_up import Referral, follow_up_of

from . import site
from .widgets import text
from .widgets.days import show_day
from .widgets.filing import pick_patient
from .widgets.findings import show_provenance, show_result
from .widgets.housekeeping import file_under, manage
from .widgets.reports import offer_report, show_standing
from .widgets.signing import OnBench, edit_and_sign
from .widgets.trends import show_trends
from .widgets.viewing import Layer, viewer


def render() -> None:
    store = site.store()
    if not store.search(limit=1):
        text.notice("info", "There are no patients yet. Save a case on the Review page, and it appears here.")
        return
    patient = pick_patient("records")
    if patient is None:
        site.viewed_list("Patients")
        matches = store.search(st.session_state["search-records"])
        text.table(
            ((each.patient_id, each.name, str(each.birth_date or "")) for each in matches), ("ID", "Name", "Born")
        )
        return
    site.viewed(patient.patient_id)
    follow_up = follow_up_of(store, patient.patient_id)
    referral = f"referral {follow_up.referral}" * (follow_up.referral is not Referral.NONE)
    about = (patient.details, referral, f"next due {follow_up.due_on}" * bool(follow_up.due_on))
    text.notice("info", ", ".join(filter(None, about)), patient.label)
    manage(patient)
    cases = store.history(patient.patient_id)
    if not cases:
        return
    counting = latest(cases)
    rows = [(str(number), *_columns(case, replaced=case not in counting)) for number, case in enumerate(cases, 1)]
    text.table(rows, ("Case", "Taken on", "Modality", "Result", "Signed"))

    labels = [f"{number}. {', '.join(columns[:3])}" for number, *columns in rows]
    left, right = st.columns(2)
    key = f"{patient.patient_id}-{hash(tuple(case.case_id for case in cases))}"
    shown = left.selectbox("Show", range(len(cases)), len(cases) - 1, labels.__getitem__, f"shown-{key}")
    comparable = [index for index, case in enumerate(cases) if index != shown and _alike(case, cases[shown])]
    placeholder = "Another visit" if comparable else "No other visit of this kind"
    other = right.selectbox(
        "Beside it", comparable, None, labels.__getitem__, f"other-{key}-{shown}", placeholder=placeholder
    )
    case, actions = cases[shown], ("Amend" if cases[shown].signature else "Correct and sign", "Move to another patient")
    action = st.pills(
        "This case", actions, key=f"action-{case.case_id}", label_visibility="collapsed", disabled=case not in counting
    )
    if action == actions[0]:
        edit_and_sign(case, f"{patient.label}\n{case.taken_on}", "Sign", lambda _: None)
    else:
        with st.container(border=bool(action)):
            if action:
                file_under(case, OnBench.of(case).opened.scan.identity, "Move it")
        _show([cases[index] for index in (shown, other) if index is not None])
    with st.container():
        show_day(cases[shown].result.modality, cases, cases[shown].taken_on)
    show_trends(current(cases))


def _columns(case: Case, *, replaced: bool) -> tuple[str, ...]:
    summary = f"{case.result.summary}{' (replaced by a later version)' * replaced}"
    signed = f"{case.signature.verdict.capitalize()}: {case.signature.signer}" if case.signature else "Draft"
    return str(case.taken_on), case.result.modality.label if case.result.modality else "", summary, signed


def _alike(first: Case, second: Case) -> bool:
    return first.result.modality is second.result.modality


def _show(cases: list[Case]) -> None:
    """The session holds the pixels of the cases on show, and no others."""
    held: dict[str, tuple[Scan, Layer]] = st.session_state.get("held", {})
    st.session_state["held"] = held = {case.case_id: held.get(case.case_id) or _read(case) for case in cases}
    columns = st.columns(2 if len(cases) > 1 else [5, 3], gap="medium")
    for index, case in enumerate(cases):
        with columns[index]:
            title = f"{case.taken_on}\n{case.result.summary}"
            viewer(f"visit-{index}", *held[case.case_id], title=title, result=case.result, link="visits")
        with columns[index if len(cases) > 1 else 1]:
            show_result(case.result)
            if case.result.corrected:
                text.aside(f"The model's own answer: {case.model_result.summary}")
            show_standing(case)
            offer_report(case)
            show_provenance(case.result)
            text.aside(
                f"Case {case.case_id}, saved {case.saved_at.astimezone():%Y-%m-%d %H:%M} from {case.result.source}"
            )


def _read(case: Case) -> tuple[Scan, Layer]:
    site.viewed(case.patient_id, case.case_id)
    scan = site.store().scan(case.case_id)
    return scan, Layer.of_scan(scan)
