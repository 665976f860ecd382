"""Where things are."""

import os
from pathlib import Path

import platformdirs

ROOT = Path(__file__).resolve().parent.parent
"""The checkout, or the installed package."""
SHIPPED_MODELS = ROOT / "models"
SHIPPED_DATA = ROOT / "data"
LOOPBACK = ("127.0.0.1", "localhost", "::1")
RESEARCH_USE = "For research use only. Triscope is not a medical device."


def home() -> Path:
    """The folder for users' data."""
    chosen = os.environ.get("TRISCOPE_HOME")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_data_path("triscope", appauthor=False)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
