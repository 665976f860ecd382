"""The DICOM images that a report's marks lie on."""

import warnings
from dataclasses import dataclass
from datetime import datetime

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.uid import UID, generate_uid

from ..errors import TriscopeError
from ..intake.dicom.header import read_header
from ..intake.dicom.series import group, in_order
from ..intake.kinds import Kind, kind_of
from ..intake.volumes import Plane
from ..terms import Array, Modality
from .pictures import key_frames, visible
from .report import Report

# Its remarks quote patients' names.
warnings.filterwarnings("ignore", module="highdicom")

MAKER = "Triscope"
UTF_8 = "ISO_IR 192"
IDS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")
MAY_BE_EMPTY = (
    "PatientID",
    "PatientName",
    "PatientBirthDate",
    "PatientSex",
    "AccessionNumber",
    "StudyID",
    "StudyDate",
    "StudyTime",
    "ReferringPhysicianName",
)


@dataclass(frozen=True)
class Image:
    """Where one of the scan's frames is stored."""

    dataset: Dataset
    frame: int | None = None
    """From 1, in a file that has several."""
    plane: Plane | None = None

    def stored(self, points: Array) -> Array:
        """Points of the upright frame, in the file's own rows and columns."""
        if self.plane is None:
            return points
        rows, columns = (
            self.plane.upright(each)[:2, :2] + 0.5 for each in np.indices((self.dataset.Rows, self.dataset.Columns))
        )
        first, across, down = (np.array([columns[place], rows[place]]) for place in ((0, 0), (0, 1), (1, 0)))
        return np.asarray(first + (points - 0.5) @ np.array([across - first, down - first]))


def uid_for(*parts: object) -> UID:
    """The same content gets the same UID, so sending it again makes no copy."""
    return generate_uid(entropy_srcs=list(map(repr, parts)))


def images_of(report: Report) -> tuple[dict[int, Image], list[Dataset]]:
    """By the scan's frame, and the captures that had to be made for them.

    The originals serve only if they name this very patient. Otherwise a PACS would file the report under another.
    """
    scan = report.scan
    named = scan.identity and scan.identity.patient_id and not report.patient.mismatch(scan.identity)
    headers = [read_header(file) for file in scan.files] if named and kind_of(scan.files[0]) is Kind.DICOM else []
    if not headers or not all(UID(each.dataset.get(name) or "").is_valid for each in headers for name in IDS):
        return _captures(report, None)
    for header in headers:
        header.dataset.decode()
        header.dataset.SpecificCharacterSet = UTF_8
        for name in MAY_BE_EMPTY:
            header.dataset.setdefault(name, "")
    if scan.modality is not Modality.CT:
        # highdicom cannot segment one frame of a loop, so that frame is captured into the loop's study.
        return _captures(report, headers[0].dataset) if scan.frames.count > 1 else ({0: Image(headers[0].dataset)}, [])
    sections, _ = in_order(group(headers)[0][0].sections)
    return {
        index: Image(each.header.dataset, each.frame + 1 if each.header.frame_count > 1 else None, each.plane)
        for index, each in enumerate(sections)
    }, []


def _captures(report: Report, of_study: Dataset | None) -> tuple[dict[int, Image], list[Dataset]]:
    captures = {frame: _capture(report, frame) for frame in key_frames(report.case.result)}
    for capture in captures.values():
        for name in ("StudyInstanceUID", *MAY_BE_EMPTY) if of_study else ():
            capture[name] = (of_study or capture)[name]
    return {frame: Image(each) for frame, each in captures.items()}, list(captures.values())


def short(text: str) -> str:
    """As DICOM's short texts and names can hold it: no delimiter of theirs, and 64 bytes."""
    return text.translate(str.maketrans("\\^=", "/  ")).encode()[:64].decode(errors="ignore").strip()


def person(name: str) -> str:
    """ "Family, given" as DICOM writes it."""
    family, _, given = short(name).partition(",")
    return f"{family.strip()}^{given.strip()}".encode()[:64].decode(errors="ignore")


def stamp(dataset: Dataset, when: datetime, description: str) -> Dataset:
    dataset.SpecificCharacterSet, dataset.SeriesDescription = UTF_8, description
    local = when.astimezone()
    dataset.ContentDate, dataset.ContentTime = f"{local:%Y%m%d}", f"{local:%H%M%S}"
    return dataset


def _capture(report: Report, frame: int) -> Dataset:
    case, patient, pixels = report.case, report.patient, visible(report.scan, frame)
    if short(patient.patient_id) != patient.patient_id.replace("^", " ").replace("=", " "):
        raise TriscopeError(
            "DICOM cannot hold this patient's ID: it has a backslash, or over 64 bytes. Change the ID first."
        )
    series = (patient, case.scan_sha256, case.taken_on)
    capture = hd.sc.SCImage(
        np.ascontiguousarray(pixels),
        "RGB" if pixels.ndim == 3 else "MONOCHROME2",
        8,
        "PATIENT",
        study_instance_uid=uid_for("study", patient, case.taken_on, report.modality),
        series_instance_uid=uid_for("captures", *series),
        series_number=900,
        sop_instance_uid=uid_for("capture", *series, frame),
        instance_number=frame + 1,
        manufacturer=MAKER,
        patient_id=patient.patient_id,
        patient_name=person(patient.name),
        patient_birth_date=f"{patient.birth_date:%Y%m%d}" if patient.birth_date else None,
        patient_sex=patient.sex and patient.sex[0].upper(),
        study_date=case.taken_on,
        patient_orientation=("L", "P"),
        specific_character_set=UTF_8,
    )
    # Only a CT's orientation is known.
    capture.PatientOrientation = ["L", "P"] if report.scan.positions_mm else []
    capture.Laterality = (getattr(case.result.findings, "eye", None) or " ")[0].upper().strip()
    return stamp(capture, case.saved_at, report.title)
