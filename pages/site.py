"""What all sessions share."""

from pathlib import Path

import streamlit as st

from core.records.store import Store
from core.runtime.library import MANIFEST, Library
from core.settings import home


def store() -> Store:
    return _store(home())


def library() -> Library:
    """A model that `triscope train` has added appears without a restart."""
    return _library(tuple((path, path.stat().st_mtime_ns) for path in (home() / "models").glob(f"[!.]*/{MANIFEST}")))


@st.cache_resource(show_spinner=False)
def _store(folder: Path) -> Store:
    return Store(folder)


@st.cache_resource(show_spinner=False, max_entries=1)
def _library(own_models: tuple[tuple[Path, int], ...]) -> Library:
    return Library()
