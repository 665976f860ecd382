"""`triscope devices`, `push`, `time` and `parity`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import TriscopeError, UsageError
from ..settings import cores, home
from .output import AsJson, reporting, show, show_json, show_table, tell

if TYPE_CHECKING:
    from ..android.log import Backend
    from ..android.programs import Kind

Models = Annotated[list[str], typer.Option("--model", metavar="ID[:VARIANT]", help="Give it once for each model.")]
Serial = Annotated[str, typer.Option("--device", metavar="SERIAL", envvar="ANDROID_SERIAL")]
Backends = Annotated[
    list[str] | None, typer.Option("--backend", metavar="xnnpack|gpu|nnapi|npu", help="Default: xnnpack.")
]
Download = Annotated[bool, typer.Option("--download", help="Get Google's benchmark_model for the device first.")]
ProgramFile = Annotated[
    Path | None, typer.Option(exists=True, dir_okay=False, help="A benchmark_model to use, now and from now on.")
]


def devices(
    connect: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="A wireless device to connect to.")] = None,
    code: Annotated[str | None, typer.Option(help="With --connect: pair, with the code that the device shows.")] = None,
    clean: Annotated[str | None, typer.Option(metavar="SERIAL", help="Remove Triscope's files from it.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the Android devices."""
    from ..android import device
    from ..android.health import survey, survey_rows

    if connect:
        tell(device.connect(connect, code))
    if clean:
        device.Device(clean).clean()
        tell(f"{device.FOLDER} is removed from {clean}.")
    found = survey()
    if as_json:
        show_json(found)
    elif found:
        _table("Devices", survey_rows(found))
    if not found:
        tell(device.NO_DEVICE)


def push(model: Models, device: Serial, as_json: AsJson = False) -> None:
    """Copy models to a device, and check their hashes there."""
    from ..android import bench
    from ..android.device import Device
    from ..runtime.library import Library

    library, lines = Library(), []
    files, target = [each for name in model for each in bench.files_of(library.model(name))], Device(device)
    for each in files:
        path, sent = bench.push(target, each)
        lines.append({"model": each.name, "sha256": each.sha256, "path": path, "sent": sent})
        if not as_json:
            show(f"{each.name} {'was sent and checked' if sent else 'is there already'}: {path}")
    if as_json:
        show_json(lines)


def time(
    model: Models,
    device: Annotated[str, typer.Option(metavar="SERIAL|host", envvar="ANDROID_SERIAL")],
    backend: Backends = None,
    threads: Annotated[
        list[int] | None, typer.Option(min=1, max=64, help="Default: 4, or fewer if the host has fewer cores.")
    ] = None,
    runs: Annotated[int, typer.Option(min=1, help="The least number of timed runs, within a minute.")] = 50,
    program: Annotated[str | None, typer.Option(metavar="classic|litert2", help="Default: classic.")] = None,
    download: Download = False,
    program_file: ProgramFile = None,
    as_json: AsJson = False,
) -> None:
    """Time models on a device or on this computer. Options that are given again make a sweep."""
    from ..android.health import HOST
    from ..android.measurements import INFERENCE_ONLY, timing_rows
    from ..android.timing import Sweep, run_sweep
    from ..records.database import Database
    from ..runtime.library import Library

    kind = _program(device, program, program_file, download=download and device != HOST)
    threads = threads or [min(4, cores()) if device == HOST else 4]
    sweep = Sweep(device=device, models=model, backends=_backends(backend), threads=threads, runs=runs, program=kind)
    timings = []
    try:
        with reporting() as report:
            for timing in run_sweep(sweep, Library(), Database(home()), report):
                timings.append(timing)  # noqa: PERF402 (what ended before an error is still shown)
    finally:
        if timings and as_json:
            show_json([each.line() for each in timings])
        elif timings:
            _table("Timings", timing_rows(timings))
            for each in filter(lambda each: each.operators, timings):
                rows = [(one.kind, one.name, one.time_ms) for one in each.operators[:5]]
                _table(f"Slowest in {each.model.name} on {each.ran_on}", [("Operator", "Name", "ms"), *rows])
            show(INFERENCE_ONLY)


def parity(
    paths: Annotated[list[Path], typer.Argument(help="Real images of the model's modality.")],
    model: Models,
    device: Serial,
    backend: Backends = None,
    download: Download = False,
    program_file: ProgramFile = None,
    as_json: AsJson = False,
) -> None:
    """Check that a device gives this computer's answers. The exit status is 1 if a clinical result differs."""
    from ..analysis import analyze, gatherer
    from ..android.bench import Bench
    from ..android.measurements import Parity, parity_rows, save
    from ..android.parity import check
    from ..assessment import Request
    from ..records.database import Database
    from ..runtime.library import Library

    library, backends, checks = Library(), _backends(backend), list[Parity]()
    kind = _program(device, "classic", program_file, download=download)
    for each in backends:
        kind.flags(each)
    scans = [found.read() for found in gatherer(library).paths(paths)]
    answers = [[analyze(scan, Request(model=name), library) for scan in scans] for name in model]
    with (
        reporting() as report,
        Bench.on(device, kind, lambda: report(len(checks), len(answers) * len(backends), "Comparing")) as bench,
    ):
        for analyses in answers:
            for each in backends:
                checks.append(check(bench, each, analyses, library))
                save(Database(home()), checks[-1])
    if as_json:
        show_json([each.model_dump(mode="json") for each in checks])
    else:
        _table("Parity", parity_rows(checks))
    raise typer.Exit(0 if all(each.same == each.cases for each in checks) else 1)


def _backends(names: list[str] | None) -> list["Backend"]:
    from ..android.log import Backend

    try:
        return [Backend(name.lower()) for name in names or [Backend.XNNPACK]]
    except ValueError as error:
        raise UsageError(f"The back ends are: {', '.join(Backend)}.") from error


def _program(serial: str, name: str | None, file: Path | None, *, download: bool) -> "Kind":
    from ..android import programs
    from ..android.device import Device
    from ..android.health import identity_of

    if name and name.lower() not in list(programs.Kind):
        raise UsageError(f"The programs are: {', '.join(programs.Kind)}.")
    kind = programs.Kind(name.lower()) if name else None
    if file:
        with file.open("rb") as stream:
            supplied, abi = programs.keep(stream.read(programs.MOST_BYTES + 1))
        abis = identity_of(Device(serial)).abis
        if abi not in abis or kind not in (None, supplied):
            raise TriscopeError(
                f"{file} is the {supplied} program for {abi}. "
                f"This needs the {kind or supplied} one for {', '.join(abis)}."
            )
        return supplied
    if download:
        programs.download(kind or programs.Kind.CLASSIC, identity_of(Device(serial)))
    return kind or programs.Kind.CLASSIC


def _table(title: str, rows: Sequence[Sequence[object]]) -> None:
    header, *body = ([("" if cell is None else str(cell)) for cell in row] for row in rows)
    show_table(title, header, body)
