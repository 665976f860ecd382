"""Worklist: a day's files in, the most urgent case first, sign and next."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np
import streamlit as st

from core.charts import chart
from core.evaluation.charts import matrix
from core.evaluation.sheets import Sheet
from core.fundus.findings import GRADES
from core.jobs import inbox
from core.records import housekeeping, worklist
from core.records.cases import UNFILED, Case, Verdict
from core.records.signing import ANSWERS, MOST_NOTE, add_reading
from core.records.urgency import Urgency
from core.records.worklist import MOST_LISTED, Entry
from core.settings import local_day
from core.terms import Modality

from . import access, site
from .widgets import text
from .widgets.days import show_day
from .widgets.findings import show_result
from .widgets.housekeeping import attempt, file_under
from .widgets.jobs import show_jobs
from .widgets.reports import show_standing
from .widgets.signing import OnBench, edit_and_sign, signer_name
from .widgets.tables import show_chart, show_sheet
from .widgets.upload import files_of
from .widgets.viewing import is_on_screen, viewer

MOST_CHARTED = 2000


def render() -> None:
    views = {"To sign": _to_sign, "Second reading": _second_reading, "Overdue": _overdue, "Agreement": _agreement}
    st.session_state.setdefault("worklist-view", "To sign")
    view = st.segmented_control("View", views, key="worklist-view", required=True, label_visibility="collapsed")
    site.viewed_list(str(view))
    views[str(view)]()


def _to_sign() -> None:
    store, foreman, number = site.store(), site.foreman(), st.session_state.setdefault("deliveries", 0)
    with st.container(horizontal=True, vertical_alignment="center"):
        place = st.container()
        folder = st.toggle("Folder")
    sent = place.file_uploader(
        "A day's files",
        accept_multiple_files="directory" if folder else True,
        key=f"day-{number}",
        label_visibility="collapsed",
    )
    if sent:
        foreman.add(inbox.JOB, f"{len(sent)} file{'s' * (len(sent) > 1)}", inbox.receive(store, files_of(sent)))
        st.session_state["deliveries"] += 1
        st.rerun()
    inbox.tidy(store, foreman.queue)
    show_jobs(inbox.JOB)
    with st.container(horizontal=True):
        name = st.text_input("Patient", placeholder="Any patient", max_chars=200, label_visibility="collapsed")
        modalities = st.multiselect(
            "Modalities",
            list(Modality),
            format_func=lambda each: each.label,
            placeholder="Any modality",
            label_visibility="collapsed",
        )
        urgencies = st.multiselect(
            "Urgencies",
            list(Urgency),
            format_func=lambda each: each.label,
            placeholder="Any urgency",
            label_visibility="collapsed",
        )
    entries = worklist.waiting(store, modalities, urgencies, name)
    with st.container():
        if done := st.session_state.pop("just-signed", None):
            text.notice("done", done)
    entry = _pick(
        "signing",
        entries,
        (name, modalities, urgencies),
        "Nothing waits for a signature. Drop in files above, or save a case in Review.",
    )
    if entry is None:
        return
    case, filed = entry.case, entry.case.patient_id != UNFILED

    def signed(done: Case) -> None:
        st.session_state["just-signed"] = f"{entry.who}: {done.result.summary}. {done.signature}."
        del st.session_state["open-signing"]

    def filing() -> None:
        if not filed:
            text.notice("warning", "It names no patient, or contradicts their record. File it before you sign it.")
            file_under(case, OnBench.of(case).opened.scan.identity, "File it")
            if st.button("Discard this scan"):
                attempt(partial(housekeeping.discard, store, case.case_id))

    edit_and_sign(case, f"{entry.who}\n{case.taken_on}", "Sign and next", signed, filing)
    if filed:
        show_day(case.result.modality, store.history(case.patient_id), case.taken_on)
    rows = [
        (
            each.urgency.label if each.urgency is not None else "",
            each.who,
            str(each.case.taken_on),
            str(each.case.result.summary),
        )
        for each in entries
    ]
    text.heading(f"Waiting: {len(entries)}" + " or more" * (len(entries) == MOST_LISTED))
    text.table(rows, ("Urgency", "Patient", "Taken on", "Result"))


def _pick(name: str, entries: Sequence[Entry], filters: object, empty: str) -> Entry | None:
    """The open case stays open when others arrive or leave, so that nobody signs one that has just slipped in."""
    key, known = f"open-{name}", {each.case.case_id: each for each in entries}
    held, filtered = st.session_state.get(key, (None, None))
    if held and filtered == filters and held.case.case_id not in known:
        gone = not site.store().has_case(held.case.case_id)
        known = known if gone else {held.case.case_id: held, **known}
    if not known:
        text.notice("info", empty)
        return None
    labels = {
        case_id: f"{number}. "
        + ", ".join(
            filter(
                None,
                (
                    "" if each.urgency is None else each.urgency.label,
                    each.who,
                    each.case.result.modality and each.case.result.modality.label,
                    str(each.case.taken_on),
                ),
            )
        )
        for number, (case_id, each) in enumerate(known.items(), 1)
    }
    box = f"case-{name}"
    st.session_state[box] = (
        held.case.case_id if held and held.case.case_id in known and filtered == filters else next(iter(known))
    )

    def turn() -> None:
        st.session_state[key] = known[st.session_state[box]], filters

    entry = known[
        st.selectbox(
            "Case", known, format_func=labels.__getitem__, key=box, on_change=turn, label_visibility="collapsed"
        )
    ]
    st.session_state[key] = entry, filters
    return entry


def _second_reading() -> None:
    store, user = site.store(), access.user()
    hidden = st.toggle("Hide the model's and the first reader's answers", True)
    entries = worklist.for_second_reading(store, user.signature if user != access.ALONE else "")
    entry = _pick("reading", entries, None, "No case that someone else has signed waits for a second reading.")
    if entry is None:
        return
    case, bench = entry.case, OnBench.of(entry.case)
    revealed: set[str] = st.session_state.setdefault("revealed", set())
    revealed |= set() if hidden else {case.case_id}
    pictures, side = st.columns([5, 3], gap="medium")
    with pictures:
        # Even the slice on which a series opens would give the answer away.
        start = bench.opened.scan.frames.count // 2 if hidden else None
        viewer(
            "second",
            bench.opened.scan,
            bench.opened.image,
            title=entry.who,
            result=None if hidden else case.result,
            start=start,
            reports=True,
        )
    with side:
        with st.container():
            if not hidden:
                show_result(case.result)
                show_standing(case)
        with st.form(f"reading-{case.case_id}", enter_to_submit=False):
            assert case.result.modality is not None
            answer = st.radio("Your answer", ANSWERS[case.result.modality], None)
            note, reader = st.text_area("Note", max_chars=MOST_NOTE, height=68), signer_name()

            def add() -> None:
                add_reading(store, case.case_id, reader, answer or "", note, blind=case.case_id not in revealed)
                del st.session_state["open-reading"]

            if st.form_submit_button("Add and next", type="primary", disabled=not is_on_screen(bench.opened.image)):
                attempt(add)


def _overdue() -> None:
    store, today = site.store(), local_day()
    rows = [
        (
            patient.patient_id,
            patient.name,
            str(each.due_on),
            (today - (each.due_on or today)).days,
            each.referral.capitalize(),
        )
        for patient, each in worklist.overdue(store, today)
    ]
    show_sheet(
        Sheet("Overdue", ("ID", "Name", "Due", "Days late", "Referral"), rows),
        partial(store.log, "exported the overdue list"),
    )
    if not rows:
        text.notice("info", "Nobody is overdue. A due date is set when a case is signed, or on the Patients page.")


def _agreement() -> None:
    cases = [entry.case for entry in worklist.signed(site.store(), MOST_CHARTED)]
    if not cases:
        text.notice("info", "Once cases are signed, this shows how often clinicians agreed with the models.")
        return
    counts = Counter((case.result.modality, case.signature and case.signature.verdict) for case in cases)
    figure = chart(f"What became of the models' answers, in the last {len(cases):,} signed cases", y="Cases")
    for verdict in Verdict:
        values = [counts[modality, verdict] for modality in Modality]
        figure.add_bar(x=[each.label for each in Modality], y=values, text=values, name=verdict.capitalize())
    grades = np.zeros((len(GRADES), len(GRADES)), int)
    for case in cases:
        own, model = (getattr(each.findings, "grade", None) for each in (case.result, case.model_result))
        if own is not None and model is not None and not case.is_rejected:
            grades[own, model] += 1
    left, right = st.columns(2)
    with left:
        show_chart(figure)
    with right:
        show_chart(
            matrix(list("01234"), grades, title="Retinopathy grades").update_layout(
                xaxis_title="Model", yaxis_title="Clinician"
            )
        )
    text.aside("Clinicians saw the model's answer first, so this flatters it.")
