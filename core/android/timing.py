"""A sweep over models, back ends and threads. Each timing is stored once it is whole."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import product
from typing import Annotated, Any

from filelock import FileLock, Timeout
from pydantic import Field

from ..assessment import Value
from ..errors import TriscopeError, UsageError
from ..records.database import Database
from ..records.store import Store
from ..result import ModelUsed
from ..runtime.library import Library
from ..runtime.model import Model
from .bench import BackendError, Bench, files_of, push
from .device import DeviceError
from .health import HOST, Condition, condition_of, host
from .host import MOST_SECONDS, time_here
from .log import Backend, slowest_operators
from .measurements import Timing, save, stored
from .programs import Kind

JOB = "time"
MOST_THREADS, PROFILED_RUNS = 64, 5
Timer = Callable[[Model, Backend, int], dict[str, Any]]


class Sweep(Value):
    device: str
    models: tuple[str, ...]
    backends: tuple[Backend, ...] = (Backend.XNNPACK,)
    threads: tuple[Annotated[int, Field(ge=1, le=MOST_THREADS)], ...]
    runs: int = Field(default=50, ge=1)
    program: Kind = Kind.CLASSIC
    id: str = Field(default_factory=lambda: uuid.uuid4().hex)

    def settings(self, library: Library) -> list[tuple[Model, Backend, int]]:
        """Threads matter only on the CPU, so an accelerator is timed once."""
        if self.device == HOST and set(self.backends) != {Backend.XNNPACK}:
            raise UsageError("This computer times only XNNPACK. The other back ends need a phone.")
        for backend in self.backends:
            self.program.flags(backend)
        models = dict.fromkeys(each for name in self.models for each in files_of(library.model(name)))
        every = product(models, dict.fromkeys(self.backends), sorted(set(self.threads)))
        return [each for each in every if each[1] is Backend.XNNPACK or each[2] == max(self.threads)]


def run_sweep(
    sweep: Sweep, library: Library, database: Database, report: Callable[[int, int, str], None]
) -> Iterator[Timing]:
    """A setting that fails is named at the end, after the others have run.

    What this sweep has stored is not timed again.
    """
    settings, failures, place = sweep.settings(library), [], (0, "Preparing")
    had = {
        (each.model.name, each.asked, each.threads)
        for each in stored(database)
        if isinstance(each, Timing) and each.sweep == sweep.id
    }

    def tick() -> None:
        report(place[0], len(settings), place[1])

    with _here(sweep, database, tick) if sweep.device == HOST else _on_device(sweep, tick) as timer:
        for number, (model, backend, threads) in enumerate(settings):
            place = number, f"{model.name} on {backend}, threads: {threads}"
            tick()
            if (model.name, backend, threads) in had:
                continue
            try:
                found = timer(model, backend, threads)
            except BackendError as error:
                failures.append(f"{model.name} did not run on {backend}: {error}")
                continue
            timing = Timing(sweep=sweep.id, model=ModelUsed.of(model), asked=backend, threads=threads, **found)
            save(database, timing)
            yield timing
    if failures:
        raise TriscopeError(" ".join(dict.fromkeys(failures)))


def do_job(store: Store, order: dict[str, Any], report: Callable[[int, int, str], None]) -> None:
    list(run_sweep(Sweep.model_validate(order), Library(), store.database, report))


@contextmanager
def _here(sweep: Sweep, database: Database, tick: Callable[[], None]) -> Iterator[Timer]:
    def timer(model: Model, backend: Backend, threads: int) -> dict[str, Any]:
        log = time_here(model.path, threads, sweep.runs, tick)
        return {
            "device": host(),
            "ran_on": log.ran_on(backend),
            "times": log.times,
            "program": "ai-edge-litert",
            "program_sha256": None,
        }

    try:
        with FileLock(database.folder / "timing.lock", blocking=False):
            yield timer
    except Timeout:
        raise DeviceError("Someone else is timing on this computer. Wait until they have finished.") from None


@contextmanager
def _on_device(sweep: Sweep, tick: Callable[[], None]) -> Iterator[Timer]:
    at_first: Condition | None = None

    def timer(model: Model, backend: Backend, threads: int) -> dict[str, Any]:
        nonlocal at_first
        graph, before = push(bench.device, model)[0], bench.rested(at_first)
        at_first = at_first or before
        log, _ = bench.run(graph, backend, threads, f"--num_runs={sweep.runs}", f"--max_secs={MOST_SECONDS}")
        after, profile = condition_of(bench.device), ""
        # Profiling slows a model, so it has a run of its own.
        with suppress(BackendError):
            runs = f"--num_runs={min(sweep.runs, PROFILED_RUNS)}"
            _, profile = bench.run(graph, backend, threads, runs, "--min_secs=0", sweep.program.profiling)
        return {
            "device": bench.identity,
            "ran_on": bench.ran_on(log, backend),
            "times": log.times,
            "operators": slowest_operators(profile),
            "before": before,
            "after": after,
            "program": bench.program.kind,
            "program_sha256": bench.program.sha256,
        }

    with Bench.on(sweep.device, sweep.program, tick) as bench:
        yield timer
