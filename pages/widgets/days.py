"""What a patient's cases of one day and one modality say together."""

from collections.abc import Sequence
from datetime import date

import streamlit as st

from core.records.cases import Case
from core.terms import Modality

from .eye_visit import show_visit
from .gallbladder_exam import show_examination

SHOW = {Modality.FUNDUS: show_visit, Modality.ULTRASOUND: show_examination}


def show_day(modality: Modality | None, history: Sequence[Case], day: date) -> None:
    if modality in SHOW:
        with st.container(border=True):
            SHOW[modality](history, day)
