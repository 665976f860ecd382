"""The `triscope` command. Each command imports what it needs when it runs, so that none pays for the others."""

import sys

import typer

from ..errors import TriscopeError, UsageError
from ..settings import RESEARCH_USE
from .analyze import analyze
from .android import devices, parity, push, time
from .evaluate import evaluate
from .history import history
from .models import models
from .output import tell
from .records import audit, backup, move, report, research_export, restore, verify
from .serve import demo, serve
from .study import study
from .train import train
from .users import users

app = typer.Typer(
    help=f"Review CT, ultrasound and fundus images. With no command, it starts the dashboard.\n\n{RESEARCH_USE}",
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    serve,
    demo,
    analyze,
    evaluate,
    history,
    report,
    research_export,
    study,
    train,
    devices,
    push,
    time,
    parity,
    backup,
    restore,
    verify,
    audit,
    move,
):
    app.command()(command)
app.add_typer(models, name="models")
app.add_typer(users, name="users")


def main() -> None:
    try:
        app(sys.argv[1:] or ["serve"], prog_name="triscope")
    except TriscopeError as error:
        tell(str(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)
