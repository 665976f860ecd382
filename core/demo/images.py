"""The demo's offline images, as the files that a clinic would have. All but one retina are drawn or altered."""

import io

import cv2
import numpy as np
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid

from ..geometry import fill
from ..intake.files import File
from ..simulation import phantoms
from ..simulation.camera import blurred, to_bytes
from ..terms import Array
from . import real_retina

CT_MM, SLICE_MM, ULTRASOUND_MM = 0.7, 3, 0.5


def altered_retina(name: str, *, mirrored: bool = False, lesions: int = 0, light: float = 1) -> File:
    """With drawn haemorrhages and exudates. More of them keeps the earlier ones in place."""
    pixels, random = np.array(Image.open(real_retina().open()), np.float32), np.random.default_rng(4)
    spots = np.zeros((2, *pixels.shape[:2]), np.float32)
    for number in range(lesions):
        centre, radius = (random.normal(0.55, 0.13, 2).clip(0.22, 0.8) * len(pixels)).astype(int), random.integers(3, 9)
        for offset in random.normal(0, radius, (3, 2)).astype(int):
            cv2.circle(spots[int(number % 3 == 2)], (centre + offset).tolist(), int(radius), 1, cv2.FILLED)
    pixels *= (
        1
        + blurred(spots[0], 2)[..., None] * (-0.18, -0.42, -0.35)
        + blurred(spots[1], 1.5)[..., None] * (0.1, 0.6, 0.2)
    )
    return picture(name, to_bytes(pixels * np.float32(light))[:, :: -1 if mirrored else 1])


def picture(name: str, pixels: Array) -> File:
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG" if name.endswith(".jpg") else "PNG", quality=93)
    return File.holding(name, stream.getvalue())


def ct_series(name: str, stone_mm: float) -> list[File]:
    """Eleven slices through a drawn abdomen. The gallbladder and its stone are round."""
    random, files = np.random.default_rng(round(stone_mm)), []
    for index in range(11):
        z_mm = (index - 5) * SLICE_MM
        stone_px = max(0, stone_mm**2 - 4 * z_mm**2) ** 0.5 / CT_MM / 2
        hu = phantoms.abdomen(512, stone_px, gallbladder=max(0, 1 - (z_mm / 13) ** 2) ** 0.5)
        files.append(
            _dicom(
                f"{name}/{index}.dcm",
                name,
                (hu + blurred(random.normal(0, 16, hu.shape), 0.7)).astype(np.int16),
                SOPClassUID=uid.CTImageStorage,
                Modality="CT",
                ImagePositionPatient=[0, 0, z_mm],
                ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
                PixelSpacing=[CT_MM, CT_MM],
                RescaleSlope=1,
                RescaleIntercept=0,
            )
        )
    return files


def ultrasound(name: str, long_mm: float, short_mm: float, degrees: float = 20) -> tuple[File, Array]:
    """A drawn sector with a scale, and the mask of its lumen."""
    axes = long_mm / ULTRASOUND_MM, short_mm / ULTRASOUND_MM
    region = Dataset()
    region.RegionSpatialFormat = region.RegionDataType = 1
    region.PhysicalUnitsXDirection = region.PhysicalUnitsYDirection = 3
    region.PhysicalDeltaX = region.PhysicalDeltaY = ULTRASOUND_MM / 10
    pixels = phantoms.sector(axes, degrees) if long_mm else phantoms.sector(None)
    file = _dicom(
        name, name, pixels, SOPClassUID=uid.UltrasoundImageStorage, Modality="US", SequenceOfUltrasoundRegions=[region]
    )
    return file, fill(phantoms.ellipse((200, 120), *axes, degrees) if long_mm else (), *pixels.shape[::-1])


def _dicom(name: str, series: str, pixels: Array, **attributes: object) -> File:
    dataset, stream = Dataset(), io.BytesIO()
    dataset.file_meta = FileMetaDataset()
    dataset.set_pixel_data(pixels, "MONOCHROME2", pixels.itemsize * 8)
    own = {"StudyInstanceUID": f"study {series}", "SeriesInstanceUID": f"series {series}", "SOPInstanceUID": name}
    for keyword, value in (
        {key: uid.generate_uid(entropy_srcs=[text]) for key, text in own.items()} | attributes
    ).items():
        setattr(dataset, keyword, value)
    dataset.save_as(stream, enforce_file_format=True)
    return File.holding(name, stream.getvalue())
