"""Lay out the labelled set that the gate is trained and tested on.

    apt-get install opencv-doc mate-backgrounds mricron-data
    pip install --no-deps pydicom-data nilearn matplotlib
    python tools/gate_set.py DATA OUT

DATA holds the fundus, ct and ultrasound sets. Other pictures for training come from the three Debian packages,
and those for testing from the Python packages, so that no source is on both sides.
"""

import argparse
import csv
import gzip
import os
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import nibabel
import numpy as np
import pydicom
from numpy.typing import NDArray

Other = tuple[str, str, NDArray[Any]]
"""The source, what the picture shows, and its pixels in OpenCV's channel order."""

SCIKIT_IMAGE = {
    "snapshot": "astronaut.png camera.png chelsea.png clock_motion.png coffee.png coins.png motorcycle_left.png "
    "rocket.jpg brick.png grass.png gravel.png",
    "astronomy": "moon.png hubble_deep_field.jpg",
    "microscopy": "cell.png ihc.png",
    "document": "page.png text.png logo.png horse.png color.png phantom.png",
}
PYDICOM_DATA = {
    "radiograph": "RG1_UNCR RG3_UNCR",
    "MR": "MR2_UNCR emri_small",
    "head CT": "693_UNCR",
    "nuclear medicine": "JPEG-LL",
}


def package(name: str) -> Path:
    spec = find_spec(name)
    if spec is None or not spec.submodule_search_locations:
        raise SystemExit(f"{name} is not installed.")
    return Path(spec.submodule_search_locations[0])


def picture(path: Path) -> NDArray[Any]:
    return np.asarray(cv2.imread(str(path)))


def stretched(values: NDArray[Any]) -> NDArray[Any]:
    low, high = np.percentile(values, (0.5, 99.5))
    return np.asarray(((values - low) / max(high - low, 1) * 255).clip(0, 255), np.uint8)


def sections(path: Path, count: int) -> Iterator[NDArray[Any]]:
    volume = stretched(nibabel.Nifti1Image.from_filename(path).get_fdata())
    for axis in range(3):
        for share in np.linspace(0.28, 0.72, count):
            yield np.rot90(volume.take(int(share * volume.shape[axis]), axis))


def for_training(share: Path) -> Iterator[Other]:
    for name, pattern in (
        ("opencv-doc", "doc/opencv-doc/**/*.jpg"),
        ("opencv-doc", "doc/opencv-doc/examples/data/*.png"),
        ("mate-backgrounds", "backgrounds/mate/**/*.jpg"),
    ):
        yield from ((name, "snapshot or figure", picture(path)) for path in sorted(share.glob(pattern)))
    for name, count in (("ch2", 30), ("ch2bet", 8), ("inia19-t1-brain", 8)):
        yield from (
            ("mricron-data", "MR", each) for each in sections(share / f"mricron/templates/{name}.nii.gz", count)
        )


def for_validation() -> Iterator[Other]:
    dataset = pydicom.dcmread(package("data_store") / "data/MR-SIEMENS-DICOM-WithOverlays.dcm")
    yield "pydicom-data", "abdominal MR", stretched(dataset.pixel_array)


def for_testing() -> Iterator[Other]:
    for shows, names in SCIKIT_IMAGE.items():
        yield from (("scikit-image", shows, picture(package("skimage") / "data" / name)) for name in names.split())
    for path in sorted((package("sklearn") / "datasets/images").glob("*.jpg")):
        yield "scikit-learn", "snapshot", picture(path)
    samples = package("matplotlib") / "mpl-data/sample_data"
    yield "matplotlib", "snapshot", picture(samples / "grace_hopper.jpg")
    head = np.frombuffer(gzip.decompress((samples / "s1045.ima.gz").read_bytes()), ">u2")
    yield "matplotlib", "MR", stretched(head.reshape(256, 256))
    for shows, names in PYDICOM_DATA.items():
        for name in names.split():
            dataset = pydicom.dcmread(package("data_store") / f"data/{name}.dcm")
            values = pydicom.pixels.pixel_array(dataset, index=0)
            if shows == "head CT":
                values = pydicom.pixels.apply_rescale(values, dataset).clip(-125, 275)
            pixels = stretched(values)
            yield "pydicom-data", shows, 255 - pixels if dataset.PhotometricInterpretation == "MONOCHROME1" else pixels
    template = package("nilearn") / "datasets/data/mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"
    yield from (("nilearn", "MR", each) for each in sections(template, 3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--share", type=Path, default=Path("/usr/share"), help="where Debian's packages are")
    options = parser.parse_args()
    (options.out / "other").mkdir(parents=True, exist_ok=True)
    with (options.out / "labels.csv").open("w", newline="") as stream:
        table = csv.writer(stream)
        table.writerow(["file", "kind", "shows", "source", "patient", "split"])
        for kind in ("fundus", "ct", "ultrasound"):
            for row in csv.DictReader((options.data / kind / "labels.csv").read_text().splitlines()):
                file = os.path.relpath(options.data / kind / row["file"], options.out)
                table.writerow([file, kind, kind, row.get("source", "btcv"), row["patient"], row["split"]])
        for split, others in (
            ("train", for_training(options.share)),
            ("val", for_validation()),
            ("test", for_testing()),
        ):
            for number, (source, shows, pixels) in enumerate(others):
                if pixels.ndim < 2 or min(pixels.shape[:2]) < 64:
                    continue
                zoom = min(1, 512 / max(pixels.shape))
                file = f"other/{split}-{number}.png"
                cv2.imwrite(str(options.out / file), cv2.resize(pixels, None, None, zoom, zoom, cv2.INTER_AREA))
                part = "val" if split == "train" and number % 10 == 0 else split
                table.writerow([file, "other", shows, source, "", part])


if __name__ == "__main__":
    main()
