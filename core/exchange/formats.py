"""A case's report as a file. Each export is noted in the audit trail."""

import io
import zipfile
from collections.abc import Mapping
from enum import StrEnum

from ..records.store import Store
from .report import Report


class Format(StrEnum):
    PDF = "pdf"
    DICOM = "dicom"
    FHIR = "fhir"


def report_files(store: Store, case_id: str, kind: Format) -> dict[str, bytes]:
    """By the end of each file's name. The report itself is the first."""
    report = Report.of(store, case_id)
    if kind is Format.PDF:
        from .pdf import as_pdf

        files = {"report.pdf": as_pdf(report)}
    elif kind is Format.FHIR:
        from .fhir import as_fhir

        files = {"report.json": as_fhir(report)}
    else:
        from .dicom import as_dicom, encoded

        files = {f"{name}.dcm": encoded(dataset) for name, dataset in as_dicom(report).items()}
    store.log("exported a report", report.case.patient_id, case_id, kind)
    return files


def zipped(files: Mapping[str, bytes]) -> bytes:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()
