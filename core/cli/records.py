"""`triscope report`, `research-export`, `backup`, `restore`, `verify`, `audit` and `move`."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import UsageError
from ..settings import home
from .output import AsJson, show, show_json, tell, write_file

if TYPE_CHECKING:
    from ..records.store import Store

Output = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", dir_okay=False)]


def _store() -> "Store":
    from ..records.store import Store

    return Store(home())


def report(
    case_id: Annotated[str, typer.Argument(help="As `history` gives it.")],
    output: Output,
    kind: Annotated[str, typer.Option("--format", metavar="pdf|dicom|fhir")] = "pdf",
) -> None:
    """Write a case's report. DICOM's other objects are written beside it, or all into FILE if that ends in .zip."""
    from ..exchange.formats import Format, report_files, zipped

    if kind.lower() not in list(Format):
        raise UsageError(f"The formats are: {', '.join(Format)}.")
    files = report_files(_store(), case_id.strip().lower(), Format(kind.lower()))
    files = {"": zipped(files)} if output.suffix.lower() == ".zip" else files
    for number, (name, content) in enumerate(files.items()):
        path = output.with_name(f"{output.stem}-{name}") if number else output
        write_file(path, content)
        show(str(path))


def research_export(output: Output) -> None:
    """Write a zip of the signed cases that a clinician has cleared for research."""
    from ..exchange.research import export

    stream = io.BytesIO()
    count = export(_store(), stream)
    write_file(output, stream.getvalue())
    show(f"{count} cases are in {output}.")


def backup(file: Annotated[Path, typer.Argument(help="A new zip file.")]) -> None:
    """Copy the whole site into one file. The dashboard can go on running."""
    from ..records.backup import back_up

    show(f"{back_up(_store(), file):,} files are in {file}. It holds patients' identities, and is not encrypted.")


def restore(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]) -> None:
    """Unpack a backup into TRISCOPE_HOME, which must hold no records."""
    from ..records import backup

    show(f"{backup.restore(file, home()):,} files are restored to {home()}.")


def verify(
    tidy: Annotated[bool, typer.Option("--tidy", help="Remove originals that no case uses.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check the database, and every stored file against its hash."""
    from ..records import backup

    store = _store()
    problems, unused = backup.verify(store)
    if tidy and not problems:
        store.drop_unused(unused)
    elif unused:
        tell(f"{len(unused)} originals belong to no case. An interrupted save leaves these, and --tidy removes them.")
    if as_json:
        show_json({"problems": problems, "unused": len(unused)})
    else:
        show("\n".join(problems) or "Everything is whole.")
    raise typer.Exit(1 if problems else 0)


def audit(patient: Annotated[str, typer.Option(metavar="ID", help="Default: everything.")] = "") -> None:
    """Print the audit trail as CSV, latest first."""
    from ..records.audit import HEADER, trail
    from ..tables import as_csv

    store = _store()
    store.log("exported the audit trail")
    sys.stdout.buffer.write(as_csv([HEADER, *trail(store.database, patient.strip())]))


def move(
    database: Annotated[
        str | None, typer.Option(metavar="URL", envvar="TRISCOPE_MOVE_DATABASE", help="An empty PostgreSQL database.")
    ] = None,
    images: Annotated[
        str | None, typer.Option(metavar="URL", help="Any fsspec URL, such as s3://bucket/triscope.")
    ] = None,
) -> None:
    """Move the site's records to PostgreSQL, or its images to another store. Stop the dashboard first."""
    from ..records import moving

    moving.move(_store(), database, images)
    show(f"Moved. {home() / 'storage.json'} now says where the site is.")
