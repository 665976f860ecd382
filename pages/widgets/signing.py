"""A saved case on the bench: corrected, and signed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date

import streamlit as st

from core.edits import revise
from core.errors import TriscopeError
from core.fundus.findings import GRADES
from core.intake.gather import Found
from core.records.cases import UNFILED, Case
from core.records.follow_up import FollowUp, Referral, follow_up_of, suggested
from core.records.signing import MOST_NOTE, Amendment, reopened, sign
from core.terms import Modality

from .. import access, site
from ..desk import Item, Opened, Shown
from . import text
from .findings import show_provenance, show_result
from .options import details
from .viewing import Editing, is_on_screen, viewer

SHORTCUT = "Alt+S"
EARLIEST, LATEST = date(1900, 1, 1), date(2200, 1, 1)
OWN_GRADES = {**{f"{grade} {name}": grade for grade, name in enumerate(GRADES)}, "Cannot be graded": "ungradable"}


@dataclass(eq=False)
class OnBench:
    """The session holds the pixels of one such case."""

    case: Case
    opened: Opened
    shown: Shown

    @staticmethod
    def of(case: Case) -> "OnBench":
        held: OnBench | None = st.session_state.get("on-bench")
        if held is None or held.case.case_id != case.case_id:
            analysis = reopened(site.store(), case, site.library())
            item = Item(Found("", lambda: analysis.scan), request=case.request, edits=case.edits)
            held = st.session_state["on-bench"] = OnBench(case, Opened(item, analysis.scan), Shown(analysis))
            site.viewed(case.patient_id, case.case_id)
        held.case = case
        return held


def signer_name() -> str:
    """A site without accounts takes the user's word."""
    if access.user() != access.ALONE:
        return access.user().signature
    return st.text_input("Signed by", str(st.session_state.get("signer", "")), max_chars=100, placeholder="Your name")


def edit_and_sign(
    case: Case, title: str, label: str, on_signed: Callable[[Case], None], extra: Callable[[], None] = lambda: None
) -> None:
    bench = OnBench.of(case)
    item, scan, analysis = bench.opened.item, bench.opened.scan, bench.shown.analysis
    pictures, side = st.columns([5, 3], gap="medium")
    outcome = side.container()
    with side:
        assert case.result.modality is not None
        item.request = item.request.model_copy(update=details(item, scan, case.result.modality))
        grade = _own_grade(case, item.key) if case.result.modality is Modality.FUNDUS else None
    amendment: Amendment | None = Amendment(analysis, item.request, item.edits.model_copy(update={"grade": grade}))
    assert amendment is not None
    result = case.result
    with outcome:
        try:
            result = revise(analysis, amendment.request, amendment.edits)
            show_result(result)
        except TriscopeError as error:
            text.notice("error", str(error))
            amendment = None
    with pictures:
        editing = Editing(item.key, item.edits, case.model_result, None, lambda edits: setattr(item, "edits", edits))
        same_file = case.model_result.model and case.model_result.model.sha256 == analysis.model.sha256
        heat = bench.shown.heat if same_file else None
        viewer("bench", scan, bench.opened.image, title=title, result=result, heat=heat, editing=editing, reports=True)
        show_provenance(result)
    with side.container(border=True):
        extra()
        if amendment:
            sign_form(replace(case, result=result), label, on_signed, amendment, ready=is_on_screen(bench.opened.image))


def sign_form(
    case: Case, label: str, on_signed: Callable[[Case], None], amendment: Amendment | None = None, *, ready: bool = True
) -> None:
    """`case` has the result as it would be signed."""
    store, filed = site.store(), case.patient_id != UNFILED
    history = (
        [case if each.case_id == case.case_id else each for each in store.history(case.patient_id)] if filed else []
    )
    # What the user was first shown stays for as long as the case does, so that a change by someone else is noticed.
    held = st.session_state.get("follow-up-shown")
    if not held or held[0] != case.case_id:
        held = st.session_state["follow-up-shown"] = case.case_id, follow_up_of(store, case.patient_id)
    with st.form(f"sign-{case.case_id}", border=False, enter_to_submit=False):
        note = st.text_area("Note", max_chars=MOST_NOTE, height=68, key=f"note-{case.case_id}")
        planned = follow_up_inputs(suggested(store, case, history), case.case_id) if filed else held[1]
        signer = signer_name()
        with st.container(horizontal=True):
            signing = st.form_submit_button(
                label, type="primary", shortcut=SHORTCUT, disabled=not (ready and filed), width="stretch"
            )
            rejecting = st.form_submit_button("Reject", disabled=not ready)
    if (signing or rejecting) and ready:
        st.session_state["signer"] = signer
        try:
            done = sign(
                store,
                case.case_id,
                signer,
                note,
                amendment=None if rejecting else amendment,
                reject=rejecting,
                follow_up=None if rejecting else (held[1], planned),
                as_signed=case.signature is not None,
            )
        except TriscopeError as error:
            del st.session_state["follow-up-shown"]
            text.notice("error", str(error))
        else:
            on_signed(done)
            st.rerun()


def follow_up_inputs(shown: FollowUp, key: str) -> FollowUp:
    left, right = st.columns(2)
    key = f"{key}-{shown}"
    referral = left.selectbox(
        "Referral", list(Referral), list(Referral).index(shown.referral), str.capitalize, f"referral-{key}"
    )
    st.session_state.setdefault(f"due-{key}", shown.due_on)
    return FollowUp(
        referral or shown.referral,
        right.date_input("Next due", None, EARLIEST, LATEST, f"due-{key}", format="YYYY-MM-DD"),
    )


def _own_grade(case: Case, key: str) -> object:
    values = list(OWN_GRADES.values())
    index = None if case.edits.grade is None else values.index(case.edits.grade)
    chosen = st.selectbox("Your grade", OWN_GRADES, index, placeholder="As the model's", key=f"grade-{key}")
    grade = OWN_GRADES.get(chosen or "")
    return None if grade == getattr(case.model_result.findings, "grade", None) else grade
