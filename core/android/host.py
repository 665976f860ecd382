"""Timing on this computer. It has a process of its own, so that start-up and memory are the model's alone."""

import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from ..errors import TriscopeError
from ..runtime.model import undelegated
from ..settings import own_process
from .log import Backend, Log, Share, Times

WARM_UP_SECONDS, LEAST_SECONDS, MOST_SECONDS = 0.5, 1, 60


def time_here(path: Path, threads: int, runs: int, tick: Callable[[], None]) -> Log:
    deadline = time.monotonic() + 3 * MOST_SECONDS
    with own_process(
        "android.host", str(path), str(threads), str(runs), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as child:
        try:
            while child.poll() is None and time.monotonic() < deadline:
                tick()
                time.sleep(0.1)
        finally:
            child.kill()
        output, _ = child.communicate()
    if child.returncode:
        raise TriscopeError(f"Timing {path.name} on this computer was broken off.")
    return Log.model_validate_json(output)


def _measured(path: str, threads: int, runs: int) -> Log:
    before_mb, start = _peak_mb(), time.perf_counter()
    interpreter = Interpreter(path, num_threads=threads)
    interpreter.allocate_tensors()
    startup_ms = (time.perf_counter() - start) * 1000
    into = interpreter.get_input_details()[0]
    pixels = np.random.default_rng(0).integers(128, size=into["shape"], dtype=np.uint8).astype(into["dtype"])

    def repeat(least_runs: int, least_seconds: float) -> list[float]:
        times, began = list[float](), time.perf_counter()
        while not times or (
            (len(times) < least_runs or sum(times) < least_seconds * 1000)
            and time.perf_counter() - began < MOST_SECONDS
        ):
            interpreter.set_tensor(into["index"], pixels)
            start = time.perf_counter()
            interpreter.invoke()
            times.append((time.perf_counter() - start) * 1000)
        return times

    first_ms, times = repeat(1, WARM_UP_SECONDS)[0], np.array(repeat(runs, LEAST_SECONDS))
    figures = {
        "startup_ms": startup_ms,
        "first_ms": first_ms,
        "mean_ms": times.mean(),
        "median_ms": np.median(times),
        "p95_ms": np.percentile(times, 95),
        "min_ms": times.min(),
        "max_ms": times.max(),
        "std_ms": times.std(),
    }
    rounded = {name: round(float(each), 3) for name, each in figures.items()}
    return Log(
        times=Times(**rounded, runs=len(times), memory_mb=round(_peak_mb() - before_mb, 1) if before_mb else None),
        shares={Backend.XNNPACK: Share.PART if undelegated(interpreter) else Share.WHOLE},
        ignored_flags="",
        failure=None,
    )


def _peak_mb() -> float:
    """0 where the system does not say."""
    status = Path("/proc/self/status")
    found = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return int(found[1]) / 1024 if found else 0


if __name__ == "__main__":
    print(_measured(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])).model_dump_json())
