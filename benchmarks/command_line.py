"""`triscope analyze` against a plain script: whole commands, start-up included, taken in turns."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.inputs import data_folder, long_series, photographs
from core.runtime.library import Library
from core.settings import ROOT
from core.terms import Modality

REPEATS = 3


def seconds(*arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], cwd=ROOT, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    data, library = data_folder(__doc__), Library()
    print("| Input | Triscope | Plain script | Speed against it |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, modality, make, count in (
            ("1 photograph of 12 megapixels", Modality.FUNDUS, photographs, 1),
            ("200 photographs of 12 megapixels", Modality.FUNDUS, photographs, 200),
            ("A CT series of 22 slices", Modality.CT, long_series, 22),
            ("A CT series of 300 slices", Modality.CT, long_series, 300),
        ):
            folder, model = make(data, Path(scratch, name), count), library.default(modality).path
            runs = [
                (
                    seconds("-m", "core.cli", "analyze", folder, "--json"),
                    seconds("benchmarks/plain.py", modality, model, folder),
                )
                for _ in range(REPEATS)
            ]
            ours, plain = map(statistics.median, zip(*runs, strict=True))
            print(f"| {name} | {ours:.2f} s | {plain:.2f} s | {plain / ours:.1f} times |", flush=True)


if __name__ == "__main__":
    main()
