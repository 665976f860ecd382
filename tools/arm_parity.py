"""Shipped models on LiteRT's ARM64 build under qemu, against this computer, on real test images.

python -m tools.arm_parity [ID...] writes the largest differences into the cards. It needs ../shared.
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path

from core.analysis import analyze
from core.android.parity import Elsewhere, Invoke, Remote, differences
from core.assessment import Request
from core.evaluation.labels import LabelledSet
from core.gate import recognise
from core.intake.scan import Scan
from core.runtime.library import CARD, Library
from core.runtime.model import Model, Runner
from core.settings import ROOT, SHIPPED_MODELS
from core.terms import Array, Modality

SHARED = ROOT.parent / "shared"
HEADING = "## On ARM64"
# Emulated floats are seven times slower than emulated bytes.
IMAGES = {"int8": 6, "float16": 2}


@contextmanager
def arm() -> Iterator[Invoke]:
    command = [SHARED / "tools/arm-python", Path(__file__).with_name("arm_runner.py")]
    environment = {**os.environ, "LITERT_VERSION": version("ai-edge-litert")}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as process:

        def invoke(model: Model, _runner: Runner, tensor: Array) -> bytes:
            assert process.stdin and process.stdout  # noqa: PT018
            process.stdin.write(f"{model.path}\n".encode() + tensor.tobytes())
            process.stdin.flush()
            return process.stdout.read(int(process.stdout.readline()))

        yield invoke


@cache
def test_scans(modality: Modality, count: int) -> list[Scan]:
    """Spread over the test images that have something to find."""
    rows = LabelledSet(SHARED / "data" / modality / "labels.csv").split("test")
    rows = [row for row in rows if row["gallbladder"] not in ("0", "no") and row["grade"] != "0"]
    return [rows[(2 * place + 1) * len(rows) // (2 * count)].scan() for place in range(count)]


def compare(model: Model, library: Library, remote: Remote, count: int) -> list[bool]:
    """For each image, whether the result is the same."""
    if model.manifest.modality is None:
        scans = [scan for modality in Modality for scan in test_scans(modality, count)]
        return [recognise(scan, model) is recognise(scan, Elsewhere(model, remote)) for scan in scans]
    scans = test_scans(model.manifest.modality, count)
    return [not differences(analyze(scan, Request(), library, model=model), library, remote) for scan in scans]


def main(ids: list[str]) -> None:
    library, rows = Library(SHIPPED_MODELS), dict[str, list[str]]()
    gate = library.gate().manifest
    models = [
        *map(library.model, library.names()),
        *(Model(SHIPPED_MODELS / gate.id, gate, name) for name in gate.variants),
    ]
    with arm() as invoke:
        for model in (each for each in models if each.manifest.id in ids or not ids):
            remote = Remote(invoke)
            same = compare(model, library, remote, IMAGES[model.variant])
            for name, largest in remote.largest.items():
                model_id, _, variant = name.partition(":")
                rows.setdefault(model_id, []).append(f"| {variant} | {largest:.2g} | {sum(same)} of {len(same)} |")
                print(model_id, rows[model_id][-1], flush=True)
    for model_id, own in rows.items():
        section = [
            HEADING,
            "",
            "LiteRT's ARM64 build under emulation against x86-64, both with XNNPACK, on real test images. "
            "No phone was used.",
            "XNNPACK picks its kernels by the processor, and others round int8 differently.",
            "",
            "| Variant | Largest difference in any output | Same clinical result |",
            "|---|---|---|",
            *own,
        ]
        card = SHIPPED_MODELS / model_id / CARD
        text = re.sub(rf"{HEADING}\n.*?(?=## )", "", card.read_text("utf-8"), flags=re.DOTALL)
        card.write_text(text.replace("## Files", "\n".join(section) + "\n\n## Files"), "utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
