"""The scripts to compare with. They have no gate, quality check, linking or measuring.

Run as: python -m benchmarks.plain fundus|ct|floor|tensorflow|keras MODEL FOLDER
"""

import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]


def fundus(path: Path) -> Pixels:
    pixels = np.asarray(cv2.imread(str(path)))
    x, y, width, height = cv2.boundingRect((cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY) > 10).astype(np.uint8))
    pixels = cv2.resize(pixels[y : y + height, x : x + width], (512, 512), interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(cv2.addWeighted(pixels, 4, cv2.GaussianBlur(pixels, (0, 0), 16), -4, 128), cv2.COLOR_BGR2RGB)


def ct(path: Path) -> Pixels:
    import pydicom

    dataset = pydicom.dcmread(path)
    hu = dataset.pixel_array * float(dataset.RescaleSlope) + float(dataset.RescaleIntercept)
    grey = (np.clip((hu + 125) / 400, 0, 1) * 255).astype(np.uint8)
    return np.atleast_3d(cv2.resize(grey, (320, 256), interpolation=cv2.INTER_AREA))


def runner(way: str, model: str) -> Callable[[Pixels], object]:
    """The same file on two threads, or the same network in Keras, whose time does not depend on its weights."""
    if way == "keras":
        from core.training.recipes.fundus import FundusGrader

        network = FundusGrader.network(None)  # type: ignore[arg-type]
        return lambda pixels: network.predict(pixels[None].astype(np.float32), verbose=0)
    if way == "tensorflow":
        import tensorflow  # noqa: F401 (the import is what is measured)
    from ai_edge_litert.interpreter import Interpreter

    run = Interpreter(model, num_threads=1 if way == "floor" else 2).get_signature_runner()
    return lambda pixels: run(pixels=pixels[None])


def floor(model: str, paths: list[Path]) -> None:
    """The least that any program must do: a reduced decode, a resize and the invoke, one worker a core."""
    own = threading.local()
    cv2.setNumThreads(1)

    def one(path: Path) -> None:
        own.run = getattr(own, "run", None) or runner("floor", model)
        pixels = np.asarray(cv2.imread(str(path), cv2.IMREAD_REDUCED_COLOR_4))
        own.run(cv2.resize(pixels, (512, 512), interpolation=cv2.INTER_AREA))

    with ThreadPoolExecutor(os.cpu_count()) as workers:
        list(workers.map(one, paths))


def main(way: str, model: str, folder: str) -> None:
    paths = sorted(Path(folder).iterdir())
    if way == "floor":
        floor(model, paths)
        return
    run = runner(way, model)
    for path in paths:
        run(ct(path) if way == "ct" else fundus(path))


if __name__ == "__main__":
    main(*sys.argv[1:])
