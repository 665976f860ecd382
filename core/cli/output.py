"""Results go to standard output, and progress and messages to standard error."""

import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import TriscopeError

if TYPE_CHECKING:
    from rich.progress import Progress

    from ..result import Result

AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Analyse on this Dask scheduler's workers.")]
CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def show(text: str) -> None:
    print(_plain(text, sys.stdout.encoding), flush=True)


def tell(text: str) -> None:
    print(_plain(text, sys.stderr.encoding), file=sys.stderr, flush=True)


def show_json(value: Any) -> None:
    print(json.dumps(value), flush=True)


def show_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows))
    show("\n  ".join([title, *lines]) + "\n")


def write_file(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        raise TriscopeError(f"{path} cannot be written: {error.strerror}.") from error


def describe(result: "Result", heading: str) -> str:
    if result.model is None:
        return f"{heading}\n  Refused: {result.reason}"
    lines = [
        f"{'' if result.modality is None else result.modality.label}: {result.summary}",
        result.reason,
        result.advice,
        *result.notes,
        *(f"Set aside: {each.file}. {each.reason}" for each in result.set_aside),
        f"Model {result.model.id}:{result.model.variant} ({result.model.sha256[:12]})",
    ]
    return "\n  ".join([heading, *filter(None, lines)])


def progress_bar() -> "Progress":
    """Drawn only on a terminal, and gone when the work is done."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    return Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not sys.stderr.isatty(),
    )


@contextmanager
def reporting() -> Iterator[Callable[[int, int, str], None]]:
    """A progress bar that is told how much is done, of how much, and what is going on."""
    with progress_bar() as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total, doing: bar.update(
            task, completed=done, total=total, description=doing.replace("[", "(")
        )


def _plain(text: str, encoding: str | None) -> str:
    """A name from a file must not drive the terminal."""
    encoding = encoding or "utf-8"
    return CONTROLS.sub("?", text).encode(encoding, "replace").decode(encoding)
