"""The scripts to compare with: full decoding, plain OpenCV, and the same .tflite file on two threads.

They have no gate, quality check, linking or measuring. Run as: python benchmarks/plain.py fundus|ct MODEL FOLDER
"""

import sys
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray


def fundus(path: Path) -> NDArray[Any]:
    pixels = np.asarray(cv2.imread(str(path)))
    x, y, width, height = cv2.boundingRect((cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY) > 10).astype(np.uint8))
    pixels = cv2.resize(pixels[y : y + height, x : x + width], (512, 512), interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(cv2.addWeighted(pixels, 4, cv2.GaussianBlur(pixels, (0, 0), 16), -4, 128), cv2.COLOR_BGR2RGB)


def ct(path: Path) -> NDArray[Any]:
    import pydicom

    dataset = pydicom.dcmread(path)
    hu = dataset.pixel_array * float(dataset.RescaleSlope) + float(dataset.RescaleIntercept)
    grey = (np.clip((hu + 125) / 400, 0, 1) * 255).astype(np.uint8)
    return np.atleast_3d(cv2.resize(grey, (320, 256), interpolation=cv2.INTER_AREA))


def main(modality: str, model: str, folder: str) -> None:
    run = Interpreter(model, num_threads=2).get_signature_runner()
    prepare, output = (fundus, "at_least") if modality == "fundus" else (ct, "scores")
    for path in sorted(Path(folder).iterdir()):
        print(path, run(pixels=prepare(path)[None])[output].max())


if __name__ == "__main__":
    main(*sys.argv[1:])
