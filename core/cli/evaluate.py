"""`triscope evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import TriscopeError, UsageError
from ..settings import RESEARCH_USE, home
from .output import AsJson, Scheduler, reporting, show, show_json, show_table, tell, write_file

if TYPE_CHECKING:
    from ..evaluation.sheets import Sheet

MOST_PROBLEMS_TOLD = 50


def evaluate(
    labels: Annotated[Path, typer.Argument(help="A labels table, a COCO file, a folder or a zip.", exists=True)],
    model: Annotated[list[str], typer.Option(metavar="ID[:VARIANT]", help="Give it once for each model.")],
    split: Annotated[str | None, typer.Option(metavar="NAME", help="Default: every image.")] = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="ROLE=NAME", help="The column for file, label, mask, patient or split.")
    ] = None,
    by: Annotated[str | None, typer.Option(metavar="COLUMN", help="Give the figures for its subgroups too.")] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the run as one page.")] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Write its tables.")] = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Score models on labelled images. The run is stored, and what was computed before is not computed again."""
    from ..evaluation import report, sheets
    from ..evaluation.paired import Paired
    from ..evaluation.results import Results
    from ..evaluation.run import evaluate_all
    from ..evaluation.sources.opening import open_data_set
    from ..evaluation.sources.table import ROLES, UnclearColumnsError
    from ..executor import executor_at
    from ..records.store import Store
    from ..runtime.library import Library

    library = Library()
    names = list(dict.fromkeys(library.model(name).name for name in model))
    if odd := [each for each in column or () if "=" not in each or each.partition("=")[0].lower() not in ROLES]:
        raise UsageError(f"--column {odd[0]} is not ROLE=NAME. The roles are: {', '.join(ROLES)}.")
    try:
        data = open_data_set(labels, {each.partition("=")[0].lower(): each.partition("=")[2] for each in column or ()})
    except UnclearColumnsError as error:
        raise TriscopeError(f"{error} Say which with --column {error.role}=NAME.") from error
    data = data.only(split) if split else data
    by = by and "_".join(by.lower().split())
    if by and by not in data.column_names:
        raise UsageError(f"There is no column {by!r} for --by. There are: {', '.join(data.column_names)}.")
    with reporting() as progress, executor_at(scheduler) as executor:
        every = [Results.of(data, run) for run in evaluate_all(data, names, library, Store(home()), progress, executor)]
    pairs = [Paired(every[0], other) for other in every[1:] if Paired.is_possible(every[0], other)]
    parts = sheets.groups_of(data, by) if by else {}
    groups = [{name: results.within(indices) for name, indices in parts.items()} for results in every]

    problems = list(dict.fromkeys(problem for results in every for problem in results.problems()))
    for warning in dict.fromkeys([*data.warnings, *(each for results in every for each in results.run.warnings)]):
        tell(warning)
    for where, reason in problems[:MOST_PROBLEMS_TOLD]:
        tell(f"Not scored: {where}: {reason}")
    if len(problems) > MOST_PROBLEMS_TOLD:
        tell(f"And {len(problems) - MOST_PROBLEMS_TOLD:,} more, which --json and --csv list.")

    tables = [
        [
            sheets.overall(results),
            sheets.per_class(results),
            sheets.matrix(results),
            *([sheets.subgroups(by, own)] if by else []),
        ]
        for results, own in zip(every, groups, strict=True)
    ]
    if as_json:
        lines = [
            results.line() | ({"subgroups": {name: each.line()["metrics"] for name, each in own.items()}} if by else {})
            for results, own in zip(every, groups, strict=True)
        ]
        show_json({"models": lines, "comparisons": [paired.line() for paired in pairs]})
    else:
        for results, own_tables in zip(every, tables, strict=True):
            show(f"{results.run.model.name}\n{sheets.coverage(results)}\n")
            _show(*own_tables)
        for paired in pairs:
            _show(sheets.differences(paired))
            show(sheets.verdict(paired) + "\n")
        show(RESEARCH_USE)
    if html:
        write_file(html, report.page(every))
    for results, own_tables in zip(every, tables, strict=True) if csv else ():
        named = zip(
            ("cases", "problems", "figures", "classes", "matrix", "subgroups"),
            (sheets.cases(results), sheets.problems(results), *own_tables),
            strict=False,
        )
        for name, sheet in named:
            write_file(Path(csv or "", f"{results.run.model.id}-{results.run.model.variant}-{name}.csv"), sheet.csv())
    raise typer.Exit(1 if problems else 0)


def _show(*tables: "Sheet") -> None:
    for sheet in tables:
        if sheet.rows:
            show_table(sheet.title, sheet.header, sheet.texts())
