"""Where things are, and what this computer has."""

import os
import subprocess
import sys
from datetime import date, datetime
from pathlib import Path
from typing import Any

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


def own_process(module: str, *arguments: str, **streams: Any) -> "subprocess.Popen[bytes]":
    """A module of `core` in a fresh process. -P keeps the current folder off its path: it may hold another `core`."""
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "TRISCOPE_HOME": str(home())}
    return subprocess.Popen([sys.executable, "-P", "-m", f"core.{module}", *arguments], env=environment, **streams)


def local_day() -> date:
    """Today, by this computer's time zone."""
    return datetime.now().astimezone().date()
