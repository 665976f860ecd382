"""Saves and signs cases while it is killed, or until the disk is full. It prints each one that the store confirmed."""

import gc
import os
import random
import shutil
import signal
import sys
import time
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from core.analysis import Analysis, analyze
from core.assessment import Request
from core.errors import TriscopeError
from core.intake.files import File
from core.records.patients import Patient
from core.records.signing import sign
from core.records.store import Store
from core.runtime.library import Library
from core.simulation.phantoms import sector
from tests.makers import image, scan_of

FIRST = analyze(scan_of(image(sector(), "US")), Request(), Library())
RUN = FIRST.run


class Repeated(Analysis):
    """No model runs again, so that all the time goes into saving."""

    @cached_property
    def run_on(self):
        return lambda _: RUN


def save(store):
    files = tuple(File.holding(f"{n}.dcm", os.urandom(20_000)) for n in range(3))
    case = store.save(
        Repeated(replace(FIRST.scan, files=files), FIRST.request, FIRST.model, FIRST.result), Patient(patient_id="P1")
    )
    os.write(1, f"saved {case.case_id}\n".encode())
    sign(store, case.case_id, "Doctor")
    os.write(1, f"signed {case.case_id}\n".encode())


def kill(folder):
    save(Store(folder))
    store, start, moments = Store(folder), time.perf_counter(), random.Random(0)
    save(store)
    seconds = time.perf_counter() - start
    store.database.close()
    gc.collect()
    for _ in range(100):
        ready, tell = os.pipe()
        if not (child := os.fork()):
            store = Store(folder)
            os.write(tell, b".")
            while True:
                save(store)
        os.read(ready, 1)
        time.sleep(moments.uniform(0, 3 * seconds))
        os.kill(child, signal.SIGKILL)
        assert os.waitpid(child, 0)[1] == signal.SIGKILL
        os.write(1, b"killed\n")


def fill(folder, copy):
    """Room is made a page at a time, so that the disk runs out at each stage of a save."""
    store, ballast = Store(folder), folder.with_name("ballast")
    save(store)
    ballast.write_bytes(bytes(shutil.disk_usage(folder).free))
    for _ in range(120):
        os.truncate(ballast, ballast.stat().st_size - 4096)
        try:
            save(store)
        except TriscopeError as error:
            os.write(1, f"{error}\n".encode())
            store.drop_unused(path.name for path in (folder / "originals").glob("*/*"))
    shutil.copytree(folder, copy)


{"kill": kill, "fill": fill}[sys.argv[1]](*map(Path, sys.argv[2:]))
