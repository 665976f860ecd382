"""The dashboard in Chromium, on a warm server: from upload to picture, a click, and scrolling."""

import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from playwright.sync_api import Page

from benchmarks.inputs import data_folder, long_series, photographs
from tools.dashboard import chromium, serving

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


def clicks(page: Page, action: Callable[[int], None]) -> float:
    times = []
    for number in range(9):
        start = time.perf_counter()
        action(number)
        times.append(time.perf_counter() - start)
        page.wait_for_timeout(300)
    return statistics.median(times)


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

        def name_the_eye(number: int) -> None:
            eye = ("Left", "Right")[number % 2]
            page.get_by_text(eye, exact=True).dispatch_event("click")
            page.wait_for_function(
                "eye => document.querySelector('.notice b').innerText.includes(eye)", arg=eye.lower()
            )

        report("A click that changes the result", [clicks(page, name_the_eye)])
        runs, rates = [], []
        for _ in range(REPEATS):
            runs.append(upload(page, address, series))
            rates.append(page.locator(".viewer").evaluate(SCROLL))
        report("300 CT files, from upload to result", [run["result"] for run in runs])
        report("From then to the first slice", [max(0, run["image"] - run["result"]) for run in runs])
        report("Scrolling through all 300 at once", rates, "slices a second")


if __name__ == "__main__":
    main()
