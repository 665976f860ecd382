"""Both views of one day: their nine features, the width rule, the Tokyo checklist and the site's classifier."""

from collections.abc import Sequence
from datetime import date

import streamlit as st

from core.assessment import advice_for
from core.records.cases import Case
from core.records.study import examination_of
from core.terms import Modality, View
from core.ultrasound.examination import TOKYO, Checklist, Examination, Feature, Sign, Tokyo, tokyo
from core.ultrasound.wording import width_rule

from .. import site
from . import text

ANSWERS = {"Yes": True, "No": False, "Unknown": None}
MEASURED = {Sign.LONG_AXIS: Feature.LONGITUDINAL_LONG, Sign.SHORT_AXIS: Feature.LONGITUDINAL_SHORT}


def show_examination(cases: Sequence[Case], day: date) -> None:
    """`cases` are one patient's history."""
    patient_id = cases[0].patient_id
    examination, recorded = examination_of(cases, day), site.store().recorded(Checklist, patient_id, day)
    left, right = st.columns(2, gap="large")
    with left:
        _assessment(examination, recorded, day)
    with right:
        _checklist(examination, recorded, patient_id, day)


def _assessment(examination: Examination, recorded: Checklist, day: date) -> None:
    words = advice_for(Modality.ULTRASOUND)
    outcome = tokyo(recorded.signs)
    heading = f"Examination of {day}. Tokyo Guidelines: {outcome.label}"
    text.notice("info" if outcome in (Tokyo.OPEN, Tokyo.NOT_MET) else "warning", words[f"tokyo_{outcome}"], heading)
    rule = width_rule(examination.distended)
    fasting = [words["not_fasted"]] * (examination.distended is False and not recorded.fasted)
    text.notice("warning" if examination.distended else "info", " ".join([rule.advice, *fasting]), rule.summary)
    if adopted := site.store().classifier():
        verdict = adopted.verdict(examination.features) if examination.is_whole else words["needs_both_views"]
        text.notice("info", str(adopted), f"Site's classifier. {verdict}")
    for view in View:
        if view not in examination.views:
            text.aside(f"There is no outlined {view} view of this day. Name its view, and save it for this patient.")
    text.table((feature.label, _size(examination, feature)) for feature in examination.features)


def _checklist(examination: Examination, recorded: Checklist, patient_id: str, day: date) -> None:
    # The key follows the record, so that a change by someone else shows.
    key = f"{patient_id}-{day}-{recorded.model_dump_json()}"
    with st.form(f"checklist-{key}", border=False), st.container(gap=None):
        signs = {}
        for group, labels in TOKYO.items():
            text.aside(group)
            for sign, label in labels.items():
                size = f" (measured: {_size(examination, MEASURED[sign])})" if sign in MEASURED else ""
                signs[sign] = _ask(label + size, recorded.signs.get(sign), f"{sign}-{key}")
        text.aside("Also")
        fasted = _ask("The patient had fasted", recorded.fasted, f"fasted-{key}")
        confirmed = _ask("Acute cholecystitis was confirmed, for the study", recorded.cholecystitis, f"outcome-{key}")
        if st.form_submit_button("Record"):
            known = {sign: answer for sign, answer in signs.items() if answer is not None}
            site.store().record(
                patient_id, day, Checklist(signs=known, fasted=fasted, cholecystitis=confirmed), recorded
            )
            st.rerun()


def _ask(label: str, recorded: bool | None, key: str) -> bool | None:
    with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
        text.plain(label)
        index = list(ANSWERS.values()).index(recorded)
        return ANSWERS[st.radio(label, ANSWERS, index, key=key, horizontal=True, label_visibility="collapsed")]


def _size(examination: Examination, feature: Feature) -> str:
    value, cut_off = examination.features.get(feature), examination.is_lower_bound(feature)
    if value is None or (cut_off and not feature.unit):
        return "unknown"
    return f"{'at least ' * cut_off}{value:,.1f} {feature.unit}" if feature.unit else f"{value:.2f}"
