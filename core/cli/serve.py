"""`triscope serve` and `triscope demo`."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from ..errors import UsageError
from ..settings import LOOPBACK, ROOT, home
from .output import tell


def serve(
    host: Annotated[str, typer.Option(help="Any but a loopback address needs accounts.")] = LOOPBACK[0],
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8501,
) -> None:
    """Start the dashboard."""
    from ..records.accounts import Accounts
    from ..records.database import Database
    from ..site import site_settings

    site_settings()
    if not Accounts(Database(home())).are_needed() and host not in LOOPBACK:
        raise UsageError(
            f"This site has no accounts, so anyone who could reach {host} could read every record. "
            "Add one first: triscope users add NAME --role admin"
        )
    if host not in LOOPBACK:
        tell("Passwords and images cross the network in the clear unless a proxy in front of Triscope adds TLS.")
    # A fresh process, because the pages import as `core` what this one holds as `triscope.core`.
    # -P keeps the current folder off the path: it may hold another `core` or `pages`.
    command = [sys.executable, "-P", "-m", "streamlit", "run", str(ROOT / "app.py")]
    command += [f"--server.address={host}", f"--server.port={port}"]
    if os.name == "posix":
        os.execv(sys.executable, command)
    raise typer.Exit(subprocess.call(command))


def demo(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8501,
    data: Annotated[Path | None, typer.Option(exists=True, file_okay=False, help="Labelled sets to show too.")] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Throw away what was done in the demo.")] = False,
) -> None:
    """Start the dashboard on a separate store of example patients. It needs no network."""
    from ..demo import site
    from ..records.store import Store

    # A name that starts with a dot stays out of the real site's backups.
    os.environ["TRISCOPE_HOME"] = str(home() / ".demo")
    site.prepare(home(), tell, reset=reset)
    if data:
        site.add_data(Store(home()).acting("demo"), data, tell)
    serve(port=port)
