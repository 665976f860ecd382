"""Opening a stored run of 50,000 cases in Chromium, and the memory of `triscope evaluate` as the set grows."""

import os
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.inputs import data_folder
from benchmarks.processes import REPEATS, cost
from core.evaluation.bench import Bench, Run
from core.evaluation.classes import GRADE_LABELS, Classes, Kind
from core.evaluation.data_set import DataSet, Example
from core.evaluation.metrics import Pair
from core.evaluation.scoring import Outcome
from core.records.database import Database
from core.result import ModelUsed
from tools.dashboard import chromium, serving

CASES = 50_000


def store_random_run(bench: Bench, cases: int, seed: int) -> None:
    """Two images a patient. The answers are drawn at random: only the time to open them is measured."""
    random = np.random.default_rng(seed)
    truths, chances = random.integers(5, size=cases), random.dirichlet(np.ones(5), cases).round(6)
    examples = [
        Example(file=f"images/{n}.jpg", patient=f"p{n // 2}", label=str(truth), columns={"site": f"s{n % 7}"})
        for n, truth in enumerate(truths)
    ]
    outcomes = [
        Outcome("ok", "", (Pair(str(truth), str(own.argmax()), own.max()),), tuple(own), None, 60)
        for truth, own in zip(truths, chances, strict=True)
    ]
    run = Run(
        model=ModelUsed(id="random", variant="none", sha256=""),
        size_bytes=1,
        method_sha256="",
        data_sha256=str(seed),
        classes=Classes(kind=Kind.CLASSES, labels=GRADE_LABELS, meanings={}),
        outcomes=outcomes,
    )
    bench.save(bench.keep(DataSet(name=f"Random {seed}", folder="", examples=examples)), run)


def main() -> None:
    data = data_folder(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        bench, times = Bench(Database(Path(scratch, "home"))), []
        with serving(Path(scratch, "home")) as address, chromium() as browser:
            page = browser.new_page()
            # The first, small run has the server and the browser load their code. Each large one is new to both.
            for seed in range(1 + REPEATS):
                store_random_run(bench, CASES if seed else 100, seed)
                if not seed:
                    page.goto(address)
                page.get_by_role("link", name="Review").click()
                page.get_by_text("Drop in a fundus").wait_for()
                page.wait_for_timeout(1000)
                start = time.perf_counter()
                page.get_by_role("link", name="Evaluate").dispatch_event("click")
                page.wait_for_function("document.body.innerText.includes('Macro F1')")
                times.append(time.perf_counter() - start)
                page.get_by_text("Click a cell").wait_for()
        print(
            f"| Opening a run of {CASES:,} cases, with its intervals | {statistics.median(times[1:]):.2f} s |",
            flush=True,
        )

        frames = sorted((data / "ultrasound/vitale").glob("*.jpg"))
        mask = min((data / "ultrasound/vitale_masks").iterdir())
        for count in (200, 2000):
            folder = Path(scratch, str(count))
            folder.mkdir()
            os.environ["TRISCOPE_HOME"] = str(folder / "home")
            # A number after the JPEG's end makes each file new, so no stored answer serves.
            for number in range(count):
                (folder / f"{number}.jpg").write_bytes(
                    next(each for each in frames if each.stem == mask.stem).read_bytes() + b"%d" % number
                )
            (folder / "labels.csv").write_text("\n".join(["file,mask", *(f"{n}.jpg,{mask}" for n in range(count))]))
            spent = cost("core.cli", "evaluate", folder / "labels.csv", "--model", "ultrasound-unet", "--json")
            print(
                f"| Evaluating {count:,} ultrasound frames | {spent.seconds:.1f} s, {spent.megabytes:.0f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
