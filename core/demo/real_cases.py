"""A few public cases, downloaded when the user asks."""

import hashlib
import io
import tomllib
from collections.abc import Callable

import numpy as np

from ..assessment import Value
from ..download import download
from ..errors import TriscopeError
from ..intake.files import File
from ..intake.gather import read_one
from ..records.patients import Patient
from ..records.store import Store
from ..runtime.library import Library
from ..settings import SHIPPED_DATA
from .images import picture
from .site import save_example

MOST_BYTES = 20_000_000


class PublicCase(Value):
    name: str
    credit: str
    folder: str
    files: dict[str, str]
    """The SHA-256 of each, by its name."""
    mm_per_pixel: float | None = None


def public_cases() -> list[PublicCase]:
    return [
        PublicCase(**each) for each in tomllib.loads((SHIPPED_DATA / "demo-cases.toml").read_text("utf-8"))["cases"]
    ]


def fetch(store: Store, library: Library, cases: list[PublicCase], progress: Callable[[int, int], object]) -> list[str]:
    """Each becomes an example patient whose name holds its credit. Gives what went wrong."""
    problems = []
    for done, case in enumerate(cases, 1):
        patient = Patient(
            patient_id=f"EXAMPLE-{case.name.replace(' ', '-')}", name=f"Example, real images: {case.credit}"
        )
        try:
            if not store.patient(patient.patient_id):
                files = [_file(case, name) for name in case.files]
                scan = read_one(files, stack=files[0].name.endswith(".png"))
                save_example(store, library, scan, patient, case.mm_per_pixel)
        except TriscopeError as error:
            problems.append(f"{case.name}: {error}")
        progress(done, len(cases))
    return problems


def _file(case: PublicCase, name: str) -> File:
    content = download(case.folder + name, MOST_BYTES)
    if hashlib.sha256(content).hexdigest() != case.files[name]:
        raise TriscopeError(f"{name} does not have the expected SHA-256, and is not used.")
    if not name.endswith(".npz"):
        return File.holding(f"{case.name}/{name}", content)
    # These slices are stored windowed, from 0 to 1, and transposed.
    with np.load(io.BytesIO(content)) as arrays:
        return picture(f"{case.name}/{name}.png", (arrays["image"].T * 255).round().astype(np.uint8))
