"""`triscope study`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import TriscopeError, UsageError
from ..settings import RESEARCH_USE, home, local_day
from .output import AsJson, show, show_json, tell

if TYPE_CHECKING:
    from ..study.compare import Study


def study(
    table: Annotated[Path | None, typer.Argument(help="A CSV or Excel cohort.", exists=True, dir_okay=False)] = None,
    saved: Annotated[bool, typer.Option("--saved", help="Take the signed cases that have an outcome.")] = False,
    simulated: Annotated[bool, typer.Option("--simulated", help="Take invented patients, to try it.")] = False,
    adopt: Annotated[str | None, typer.Option(metavar="CLASSIFIER", help="Make it the site's classifier.")] = None,
    as_json: AsJson = False,
) -> None:
    """Compare seven classifiers of acute cholecystitis on a cohort."""
    from ..records.store import Store
    from ..records.study import saved_cohort
    from ..study import cohort as cohorts
    from ..study.classifiers import Kind
    from ..study.table import from_table

    if bool(table) + saved + simulated != 1:
        raise UsageError("Give one cohort: a table, --saved or --simulated.")
    if adopt and adopt.lower() not in list(Kind):
        raise UsageError(f"There is no classifier {adopt!r}. There are: {', '.join(Kind)}.")
    if table:
        try:
            cohort = from_table(table.name, table.read_bytes())
        except OSError as error:
            raise TriscopeError(f"{table} cannot be read: {error.strerror}.") from error
    else:
        cohort = saved_cohort(Store(home())) if saved else cohorts.simulated()
    from ..study.compare import compare

    done = compare(cohort)
    if adopt:
        Store(home()).adopt(adopted := done.adopt(Kind(adopt.lower()), local_day()))
        tell(f"The site's classifier is now {adopted}")
    if as_json:
        show_json(done.line())
    else:
        show(_described(done))


def _described(done: "Study") -> str:
    def aligned(rows: list[list[str]]) -> list[str]:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]

    lines = [str(done.cohort), *done.cohort.notes, "", "Gini importance"]
    lines += aligned([[feature.label, f"{value:.3f}"] for feature, value in done.importances.items()])
    for title, rows in done.tables().items():
        lines += ["", title, *aligned(rows)]
    return "\n".join([*lines, "", RESEARCH_USE])
