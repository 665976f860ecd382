"""Large inputs, made from the real images."""

import argparse
import shutil
from pathlib import Path

import pydicom

from core.settings import ROOT


def data_folder(description: str | None) -> Path:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data", help="the real images")
    return Path(parser.parse_args().data)


def photographs(data: Path, folder: Path, count: int) -> Path:
    """Copies of the 12-megapixel photographs."""
    folder.mkdir()
    originals = sorted((data / "fundus" / "full_size").glob("*.jpg"))
    for number in range(count):
        shutil.copy(originals[number % len(originals)], folder / f"{number:04}.jpg")
    return folder


def long_series(data: Path, folder: Path, count: int) -> Path:
    """The real series, run through to and fro."""
    folder.mkdir()
    slices = [pydicom.dcmread(path) for path in sorted((data / "dicom" / "ct_series").iterdir())]
    slices += slices[-2:0:-1]
    for number in range(count):
        dataset = slices[number % len(slices)]
        dataset.ImagePositionPatient = [0, 0, -2.5 * number]
        dataset.SOPInstanceUID, dataset.InstanceNumber = pydicom.uid.generate_uid(), number
        dataset.save_as(folder / f"{number:04}.dcm")
    return folder
