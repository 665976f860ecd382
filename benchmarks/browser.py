"""The dashboard in Chromium, on a warm server: from upload to picture, a click, and scrolling."""

import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page

from benchmarks.inputs import data_folder, long_series, photographs
from core.settings import ROOT
from tools.dashboard import chromium, free_port, serving, wait_for

REPEATS = 3
# The result is on the page as soon as the series has been read and analysed.
WATCH = """() => {
  window.seen = {};
  const look = () => {
    if (document.querySelector(".notice b")) seen.result ??= performance.now();
    const viewer = [...document.querySelectorAll("div")].find((each) => each.shadowRoot?.viewer)?.shadowRoot.viewer;
    if (viewer?.shown) seen.image = performance.now();
    else requestAnimationFrame(look);
  };
  document.addEventListener("change", () => (seen.start = performance.now(), look()), { capture: true, once: true });
}"""
CLICK = """(control, answer) => new Promise((done) => {
  const start = performance.now(), shown = () => [...document.querySelectorAll(".notice, .heading")];
  const look = () => shown().some((each) => each.textContent.includes(answer))
    && done((performance.now() - start) / 1000);
  new MutationObserver((_, observer) => look() === undefined && observer.disconnect())
    .observe(document.body, { subtree: true, childList: true, characterData: true });
  control.click();
})"""
# One notch of the wheel for each frame of the screen. Only slices that were drawn count.
SCROLL = """async (root) => {
  const viewer = root.getRootNode().viewer, drawn = new Set();
  viewer.scroll(-1e9);
  const start = performance.now();
  while (viewer.shownFrame < viewer.frames.count - 1 || drawn.size < 2) {
    viewer.canvas.dispatchEvent(new WheelEvent("wheel", { deltaY: -100 }));
    await new Promise(requestAnimationFrame);
    drawn.add(viewer.shownFrame);
  }
  return drawn.size / (performance.now() - start) * 1000;
}"""


def upload(page: Page, address: str, files: Sequence[Path]) -> dict[str, float]:
    page.goto(address)
    page.get_by_text("Drop in a fundus photograph").wait_for()
    page.evaluate(WATCH)
    page.set_input_files("input[type=file]", files)
    page.wait_for_function("seen.image && seen.result", timeout=120_000)
    seen = page.evaluate("seen")
    return {name: (seen[name] - seen["start"]) / 1000 for name in ("result", "image")}


def clicks(page: Page, labels: Sequence[str], answers: Sequence[str]) -> float:
    """The median time from a click until its answer is on the page."""
    times = []
    for label, answer in [*zip(labels, answers, strict=True)] * 5:
        page.wait_for_timeout(600)
        times.append(page.get_by_text(label, exact=True).evaluate(CLICK, answer))
    return float(statistics.median(times))


@contextmanager
def empty_page() -> Iterator[str]:
    """With Triscope's own Streamlit settings."""
    port = free_port()
    command = [
        sys.executable,
        "-m",
        "streamlit",
        "run",
        "benchmarks/empty_page.py",
        f"--server.port={port}",
        "--server.headless=true",
    ]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL) as server:
        try:
            wait_for(f"http://127.0.0.1:{port}", server)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def main() -> None:
    data = data_folder(__doc__)
    with tempfile.TemporaryDirectory() as scratch, serving(Path(scratch, "home")) as address, chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 1000})
        photograph = list(photographs(data, Path(scratch, "fundus"), 1).iterdir())
        series = sorted(long_series(data, Path(scratch, "ct"), 300).iterdir())
        upload(page, address, series[:3])
        upload(page, address, photograph)

        def report(name: str, values: Sequence[float], unit: str = "s") -> None:
            print(f"| {name} | {statistics.median(values):.2f} {unit} |", flush=True)

        runs = [upload(page, address, photograph) for _ in range(REPEATS)]
        report("A 12-megapixel photograph, from upload to result", [run["result"] for run in runs])
        report("The same, to its full picture", [run["image"] for run in runs])

        own = {"Review: naming the eye": clicks(page, ("Left", "Right"), ("left eye", "right eye"))}
        page.get_by_role("link", name="Worklist").click()
        page.set_input_files("input[type=file]", series[:22])
        page.get_by_text("Waiting: 1").wait_for()
        own["Worklist: to a CT case and away"] = clicks(
            page, ("Overdue", "To sign"), ("Nobody is overdue", "Waiting: 1")
        )
        with empty_page() as other:
            page.goto(other)
            empty = clicks(page, ("Left", "Right"), ("left", "right"))
        report("A click on an empty Streamlit page", [empty * 1000], "ms")
        for name, seconds in own.items():
            print(f"| {name} | {seconds * 1000:.0f} ms, {seconds / empty:.1f} times that |", flush=True)
        runs, rates = [], []
        for _ in range(REPEATS):
            runs.append(upload(page, address, series))
            rates.append(page.locator(".viewer").evaluate(SCROLL))
        report("300 CT files, from upload to result", [run["result"] for run in runs])
        report("From then to the first slice", [max(0, run["image"] - run["result"]) for run in runs])
        report("Scrolling through all 300 at once", rates, "slices a second")


if __name__ == "__main__":
    main()
