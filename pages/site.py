"""What all sessions share."""

from pathlib import Path

import streamlit as st

from core.jobs.queue import Queue
from core.jobs.worker import Foreman
from core.records.store import Store
from core.runtime.library import DEFAULT, MANIFEST, Library
from core.settings import home


def store() -> Store:
    return _store(home())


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
    return Foreman(Queue(_store(folder).database))


@st.cache_resource(show_spinner=False)
def _store(folder: Path) -> Store:
    return Store(folder)


@st.cache_resource(show_spinner=False, max_entries=1)
def _library(own_models: tuple[tuple[Path, int], ...]) -> Library:
    return Library()
