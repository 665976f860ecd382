"""`triscope serve`."""

import os
import subprocess
import sys
from typing import Annotated

import typer

from ..errors import UsageError
from ..settings import LOOPBACK, ROOT


def serve(
    host: Annotated[str, typer.Option(help="A loopback address.")] = LOOPBACK[0],
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8501,
) -> None:
    """Start the dashboard."""
    if host not in LOOPBACK:
        raise UsageError(
            f"Triscope has no accounts, so anyone who could reach {host} could read every record. "
            f"It listens only on {', '.join(LOOPBACK)}."
        )
    # A fresh process, because the pages import as `core` what this one holds as `triscope.core`.
    # -P keeps the current folder off the path: it may hold another `core` or `pages`.
    command = [sys.executable, "-P", "-m", "streamlit", "run", str(ROOT / "app.py")]
    command += [f"--server.address={host}", f"--server.port={port}"]
    if os.name == "posix":
        os.execv(sys.executable, command)
    raise typer.Exit(subprocess.call(command))
