"""What a DICOM file says of itself, read without its pixels."""

import contextlib
import io
import logging
import math
import warnings
import zlib
from dataclasses import dataclass
from datetime import date
from typing import IO, Any, BinaryIO, cast

import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.filereader import read_dataset

from ...errors import RefusedError
from ...geometry import Spacing
from ...terms import Eye, Modality
from ..files import File, refusing
from ..limits import MAX_DEFLATED_BYTES
from ..scan import Identity
from ..volumes import Plane

# pydicom reads tolerantly, and its remarks on the way quote values such as patients' names.
warnings.filterwarnings("ignore", module="pydicom")
logging.getLogger("pydicom").setLevel(logging.CRITICAL)

MODALITIES = {"CT": Modality.CT, "US": Modality.ULTRASOUND, "OP": Modality.FUNDUS}
# Photographs and captures, which may show anything.
UNSPECIFIC = ("", "OT", "SC", "XC")
KINDS_OF_IMAGE = {"MR": "an MR image", "CR": "a radiograph", "DX": "a radiograph", "MG": "a mammogram"}


@dataclass(frozen=True, eq=False)
class Header:
    file: File
    dataset: Dataset
    code: str
    """The Modality attribute."""
    identity: Identity
    study: str
    series: str
    image_type: frozenset[str]
    size: tuple[int, int] | None
    """Columns and rows, if it is an image."""
    frame_count: int
    taken_on: date | None
    pixels_at: int
    """Where in the file the reading of the header stopped."""

    @property
    def modality(self) -> Modality | None:
        return MODALITIES.get(self.code)

    @property
    def patient(self) -> tuple[str, str, date | None]:
        return self.identity.patient_id, self.identity.name, self.identity.birth_date

    @property
    def eye(self) -> Eye | None:
        side = text(self.dataset, "ImageLaterality") or text(self.dataset, "Laterality")
        return {"L": Eye.LEFT, "R": Eye.RIGHT}.get(side.upper())


@dataclass(frozen=True, eq=False)
class Section:
    """One frame of a CT file, and where it lies in the patient."""

    header: Header
    frame: int
    plane: Plane | None
    position_mm: float | None
    spacing: Spacing | None
    rescale: tuple[float, float] | None
    """Slope and intercept, if they lead to Hounsfield units."""
    acquisition: str


def parse(stream: IO[bytes], *, pixels: bool) -> Dataset:
    """A data set with or without its preamble and file meta information."""
    if stream.read(4) == b"DICM":
        stream = io.BytesIO(bytes(128) + b"DICM" + stream.read())
    _check_deflated_size(stream)
    dataset = pydicom.dcmread(stream, force=True, stop_before_pixels=not pixels)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, little = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    return dataset


def read_header(file: File) -> Header:
    with refusing("DICOM file"), file.open() as stream:
        dataset = parse(stream, pixels=False)
        has_size = bool(dataset.get("Rows") and dataset.get("Columns"))
        sop_class = uid.UID(text(dataset, "SOPClassUID") or text(dataset.file_meta, "MediaStorageSOPClassUID"))
        if not has_size and (not sop_class or "Image Storage" in sop_class.name):
            raise RefusedError("The DICOM file is damaged or cut off (its header describes no image).")
        image_type = dataset.get("ImageType") or []
        return Header(
            file=file,
            dataset=dataset,
            code=text(dataset, "Modality").upper(),
            identity=identity_of(dataset),
            study=text(dataset, "StudyInstanceUID"),
            series=text(dataset, "SeriesInstanceUID"),
            image_type=frozenset([image_type] if isinstance(image_type, str) else map(str, image_type)),
            size=(int(dataset.Columns), int(dataset.Rows)) if has_size else None,
            frame_count=max(1, int(dataset.get("NumberOfFrames") or 1)),
            taken_on=_date(dataset, "StudyDate") or _date(dataset, "ContentDate"),
            pixels_at=stream.tell(),
        )


def sections(header: Header) -> list[Section]:
    """Enhanced CT keeps in functional groups (PS3.3 C.7.6.16) what a plain CT image keeps at the top."""
    dataset = header.dataset
    shared = list(dataset.get("SharedFunctionalGroupsSequence") or [])
    per_frame = list(dataset.get("PerFrameFunctionalGroupsSequence") or [])

    def holder(frame: int, group: str) -> Dataset:
        groups = (each.get(group) for each in (*per_frame[frame : frame + 1], *shared))
        return next((items[0] for items in groups if items), dataset)

    found = []
    for frame in range(header.frame_count):
        cosines = numbers(holder(frame, "PlaneOrientationSequence"), "ImageOrientationPatient", 6)
        corner = numbers(holder(frame, "PlanePositionSequence"), "ImagePositionPatient", 3)
        if header.frame_count > 1 and not per_frame:
            corner = None
        sizes = numbers(holder(frame, "PixelMeasuresSequence"), "PixelSpacing", 2)
        plane = Plane(np.array(cosines[:3]), np.array(cosines[3:])) if cosines and any(cosines) else None
        found.append(
            Section(
                header,
                frame,
                plane,
                position_mm=float(plane.normal @ corner) if plane and corner else None,
                # Pixel Spacing gives the distance between rows first (PS3.3 10.7.1.3).
                spacing=Spacing(sizes[1], sizes[0]) if sizes and min(sizes) > 0 else None,
                rescale=_rescale(
                    holder(frame, "PixelValueTransformationSequence"), int(dataset.get("BitsStored") or 16)
                ),
                acquisition=text(dataset, "AcquisitionNumber"),
            )
        )
    return found


def text(dataset: Dataset, keyword: str) -> str:
    value = dataset.get(keyword)
    return "" if value is None else str(value).strip("\0 ")


def numbers(dataset: Dataset, keyword: str, count: int = 1) -> list[float] | None:
    """The attribute's first `count` values, or None if it has not that many finite numbers."""
    with contextlib.suppress(ValueError, TypeError):
        value: Any = dataset.get(keyword)
        values = [float(each) for each in np.atleast_1d(value)][:count]
        if len(values) == count and all(map(math.isfinite, values)):
            return values
    return None


def _rescale(holder: Dataset, bits: int) -> tuple[float, float] | None:
    slope, intercept = numbers(holder, "RescaleSlope"), numbers(holder, "RescaleIntercept")
    # Eight bits with no offset are a windowed picture that was wrapped in DICOM.
    if not (slope and slope[0] and intercept) or (bits <= 8 and intercept[0] == 0):
        return None
    return (slope[0], intercept[0]) if text(holder, "RescaleType").upper() in ("", "HU", "US") else None


def identity_of(dataset: Dataset) -> Identity:
    name = pydicom.valuerep.PersonName(text(dataset, "PatientName"))
    # The alphabetic, ideographic and phonetic forms (PS3.5 6.2.1), each as "family, given".
    forms = [[part.strip() for part in form.split("^") if part.strip()] for form in name.components]
    height_m, weight_kg = numbers(dataset, "PatientSize"), numbers(dataset, "PatientWeight")
    return Identity(
        patient_id=text(dataset, "PatientID"),
        name=" / ".join(", ".join(filter(None, (form[0], " ".join(form[1:])))) for form in forms if form),
        birth_date=_date(dataset, "PatientBirthDate"),
        sex={"F": "female", "M": "male", "O": "other"}.get(text(dataset, "PatientSex").upper()),
        height_cm=round(height_m[0] * 100, 1) if height_m and 0.2 <= height_m[0] <= 2.8 else None,
        weight_kg=weight_kg[0] if weight_kg and 0.2 <= weight_kg[0] <= 700 else None,
    )


def _date(dataset: Dataset, keyword: str) -> date | None:
    with contextlib.suppress(ValueError):
        return date.fromisoformat(text(dataset, keyword).replace(".", ""))
    return None


def _check_deflated_size(stream: IO[bytes]) -> None:
    """pydicom inflates a deflated file whole, however large it turns out."""
    stream.seek(0)
    head = stream.read(4096)
    if uid.DeflatedExplicitVRLittleEndian.encode() in head:
        stream.seek(132 if head[128:132] == b"DICM" else 0)
        read_dataset(
            cast(BinaryIO, stream),
            is_implicit_VR=False,
            is_little_endian=True,
            stop_when=lambda tag, *_: tag.group != 2,
        )
        inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
        while not inflater.eof and (block := stream.read(1 << 14)):
            size += len(inflater.decompress(block))
            if size > MAX_DEFLATED_BYTES:
                raise RefusedError(f"The deflated DICOM file unpacks to over {MAX_DEFLATED_BYTES >> 20} MB, the limit.")
    stream.seek(0)
