"""What every modality's `assess` takes and gives."""

import tomllib
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict

from .errors import TriscopeError, UsageError
from .geometry import Box, Spacing
from .intake.scan import Scan
from .runtime.model import Model, Run
from .settings import SHIPPED_DATA, cores, home
from .terms import Eye, Modality, View

MM_PER_PIXEL_RANGE = (0.001, 10)
S = TypeVar("S")
T = TypeVar("T")
Progress = Callable[[int, int], None]
"""Told how many frames are done, and how many there are."""


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Request(Value):
    """What the user says about a scan. All of it is optional."""

    modality: Modality | None = None
    model: str | None = None
    spacing: Spacing | None = None
    """For a scan that has no scale of its own."""
    eye: Eye | None = None
    view: View | None = None
    roi: Box | None = None


def square_pixels(mm_per_pixel: float) -> Spacing:
    """A scale that the user gave."""
    least, most = MM_PER_PIXEL_RANGE
    if not least <= mm_per_pixel <= most:
        raise UsageError(f"A scale of {mm_per_pixel:g} mm a pixel is not plausible. It must be from {least} to {most}.")
    return Spacing(mm_per_pixel, mm_per_pixel)


class Findings(Value):
    """What was found. Where `reason` says why there is no answer, the answer's fields are None."""

    reason: str | None = None
    confidence: float | None = None
    frame: int = 0
    """The frame or slice that shows the findings best."""


@dataclass(frozen=True)
class Wording:
    summary: str
    advice: str


def in_order(work: Callable[[S], T], cases: Iterable[S], width: int = 0) -> Iterator[T]:
    """One case a core, or `width` of them. Only a few are in memory at once, however many there are."""
    running: deque[Future[T]] = deque()
    with ThreadPoolExecutor(width := width or cores()) as workers:
        for case in cases:
            running.append(workers.submit(work, case))
            if len(running) > width + 1:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def run_frames(
    scan: Scan,
    model: Model,
    roi: Box | None,
    read: Callable[[int, Run], T],
    progress: Progress,
    indices: Sequence[int] | None = None,
) -> tuple[list[T], dict[str, float]]:
    """What `read` makes of each frame's run, and the time of each stage summed over the frames."""
    wanted = range(scan.frames.count) if indices is None else indices

    def one(index: int) -> tuple[T, dict[str, float]]:
        run = model.run(scan, index, roi)
        return read(index, run), run.timings_ms

    def all_frames() -> Iterator[tuple[T, dict[str, float]]]:
        if len(wanted) == 1:
            yield one(wanted[0])
            return
        with ThreadPoolExecutor(cores()) as workers:
            yield from workers.map(one, wanted)

    readings: list[T] = []
    timings: Counter[str] = Counter()
    for reading, times in all_frames():
        readings.append(reading)
        timings.update(times)
        progress(len(readings), len(wanted))
    return readings, dict(timings)


def advice_for(modality: Modality) -> dict[str, Any]:
    """The modality's part of `advice.toml`. A site's own file replaces the entries that it has."""
    own = home() / "advice.toml"
    files = (SHIPPED_DATA / "advice.toml", *([own] if own.exists() else []))
    return {key: text for file in files for key, text in _read(file, file.stat().st_mtime_ns).get(modality, {}).items()}


@lru_cache(maxsize=4)
def _read(file: Path, _version: int) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text("utf-8-sig"))
    except ValueError as error:
        raise TriscopeError(f"{file} is not valid TOML: {error}") from error
