"""What all sessions share."""

import time
from contextlib import suppress
from pathlib import Path

import streamlit as st

from core.errors import TriscopeError
from core.jobs.queue import Queue
from core.jobs.worker import Foreman
from core.records.store import Store
from core.runtime.library import DEFAULT, MANIFEST, Library
from core.settings import home

from . import access

SAME_VIEW_SECONDS = 300


def store() -> Store:
    """It acts in the user's name."""
    return access.shared_store(home()).acting(access.user().name)


def viewed(patient_id: str, case_id: str | None = None) -> None:
    """Note a view in the audit trail, and not again for each click on the same page."""
    _once("viewed a case" if case_id else "viewed a patient", patient_id, case_id, "")


def viewed_list(name: str) -> None:
    _once("viewed a list", None, None, name)


def _once(action: str, patient_id: str | None, case_id: str | None, detail: str) -> None:
    noted: dict[object, float] = st.session_state.setdefault("noted", {})
    if time.monotonic() > noted.get((action, patient_id, case_id, detail), 0):
        # On a full disk nothing can be noted, and the records must still be readable.
        with suppress(TriscopeError):
            store().log(action, patient_id, case_id, detail)
            noted[action, patient_id, case_id, detail] = time.monotonic() + SAME_VIEW_SECONDS


def library() -> Library:
    """A model that was added, or made the default, appears without a restart."""
    paths = (
        path for pattern in (f"[!.]*/{MANIFEST}", DEFAULT.format("*")) for path in (home() / "models").glob(pattern)
    )
    return _library(tuple((path, path.stat().st_mtime_ns) for path in paths))


def foreman() -> Foreman:
    return _foreman(home())


@st.cache_resource(show_spinner=False)
def _foreman(folder: Path) -> Foreman:
    return Foreman(Queue(access.shared_store(folder).database))


@st.cache_resource(show_spinner=False, max_entries=1)
def _library(own_models: tuple[tuple[Path, int], ...]) -> Library:
    return Library()
