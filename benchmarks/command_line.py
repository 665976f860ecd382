"""`triscope analyze` against other scripts: whole commands, start-up included, taken in turns."""

import tempfile
from pathlib import Path

from benchmarks.inputs import data_folder, long_series, photographs
from benchmarks.processes import REPEATS, in_turns
from core.runtime.library import Library
from core.terms import Modality

NAMES = {
    "fundus": "Plain script",
    "ct": "Plain script",
    "floor": "The floor",
    "tensorflow": "Plain script that imports TensorFlow",
    "keras": "Keras `predict`",
}


def main() -> None:
    data, library = data_folder(__doc__), Library()
    print("| Input | Triscope | Against | Its cost | Triscope's speed against it |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, modality, make, count, ways, repeats in (
            ("1 photograph", Modality.FUNDUS, photographs, 1, ("fundus", "tensorflow"), REPEATS),
            ("200 photographs", Modality.FUNDUS, photographs, 200, ("fundus", "floor"), REPEATS),
            ("50 photographs", Modality.FUNDUS, photographs, 50, ("keras",), 1),
            ("22 CT slices", Modality.CT, long_series, 22, ("ct",), REPEATS),
            ("300 CT slices", Modality.CT, long_series, 300, ("ct",), REPEATS),
            ("3,000 CT slices", Modality.CT, long_series, 3000, ("ct",), 1),
        ):
            folder, model = make(data, Path(scratch, name), count), library.default(modality).path
            commands = [
                ("core.cli", "analyze", folder, "--json"),
                *(("benchmarks.plain", way, model, folder) for way in ways),
            ]
            ours, *others = in_turns(commands, repeats)
            for way, other in zip(ways, others, strict=True):
                own, theirs = (f"{each.seconds:.2f} s, {each.megabytes:,.0f} MB" for each in (ours, other))
                print(
                    f"| {name} | {own} | {NAMES[way]} | {theirs} | {other.seconds / ours.seconds:.2f} times |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
