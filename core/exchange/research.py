"""Signed cases for research: pixels that a person has checked, and labels, without names, IDs, notes or dates."""

import hashlib
import io
import json
import secrets
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

import numpy as np
from PIL import Image
from sqlalchemy import func, select

from ..ct.findings import CtFindings
from ..errors import TriscopeError
from ..fundus.findings import FundusFindings
from ..geometry import fill
from ..intake.scan import Frames, Scan
from ..records import audit
from ..records.cases import Case, Verdict
from ..records.store import Store, case_row
from ..records.tables import CaseRow, ClearanceRow, SignatureRow
from ..records.worklist import Entry, is_last_version, signed
from ..steps.base import Picture
from ..steps.regions import FindBody, FindField, FindSector
from ..tables import as_csv
from ..terms import Array, Modality
from ..ultrasound.findings import UltrasoundFindings
from .pictures import visible

REGIONS = {Modality.FUNDUS: FindField(), Modality.CT: FindBody(), Modality.ULTRASOUND: FindSector()}
# CT's region is the trunk inside its fat.
MARGINS = {Modality.CT: 0.06}
OLDEST_BAND = 90
USABLE = SignatureRow.verdict != Verdict.REJECTED
README = """Signed cases from Triscope. Each folder is a data set that `triscope evaluate` reads.
Labels are what a clinician signed after seeing a model's answer. A person checked every image for burned-in text.
Patients have random codes that differ in each export. `month` counts from the patient's first exported case.
A retina or a CT series can itself tell people apart, so treat this as pseudonymous and not as anonymous.
"""


def shared(store: Store, case: Case) -> tuple[Scan, list[int]]:
    """Exactly the pixels that would leave, and which of the scan's frames they are. All around the patient is black."""
    scan, found = store.scan(case.case_id), case.result.findings
    assert found and case.result.modality  # noqa: PT018
    frames = list(range(scan.frames.count)) if isinstance(found, CtFindings) else [found.frame]
    region = REGIONS[case.result.modality]

    def blanked(frame: int) -> Array:
        pixels = visible(scan, frame)
        inside = region.apply(Picture(pixels))
        if inside.mask is None:
            return pixels
        box, kept = inside.on_source, np.zeros(pixels.shape[:2], bool)
        if margin := MARGINS.get(case.result.modality or Modality.FUNDUS):
            kept[box.grown(margin * box.width).window()] = True
        else:
            kept[box.window()] = inside.mask > 0
        return np.asarray(pixels * (kept if pixels.ndim == 2 else kept[..., None]))

    return replace(Scan(Frames.of(np.stack([blanked(frame) for frame in frames]))), spacing=scan.spacing), frames


def counts(store: Store) -> Counter[bool | None]:
    """Of the signed cases: cleared (True), withheld (False), and still to be checked (None)."""
    query = select(ClearanceRow.clean, func.count()).select_from(CaseRow).join(SignatureRow).outerjoin(ClearanceRow)
    with store.database.session() as session:
        rows = session.execute(query.where(is_last_version(), USABLE).group_by(ClearanceRow.clean))
        return Counter({row[0]: row[1] for row in rows})


def next_unchecked(store: Store) -> Case | None:
    unchecked = CaseRow.case_id.not_in(select(ClearanceRow.case_id))
    return next((entry.case for entry in signed(store, 1, USABLE, unchecked)), None)


def cleared(store: Store) -> list[Entry]:
    return signed(store, None, USABLE, CaseRow.case_id.in_(select(ClearanceRow.case_id).filter_by(clean=True)))


def clear(store: Store, case_id: str, pixels: Scan, *, clean: bool) -> None:
    with store.database.session(writes=True) as session:
        session.merge(ClearanceRow(case_id=case_id, pixels_sha256=_sha256(pixels), clean=clean))
        patient = case_row(session, case_id).patient
        audit.note(
            session,
            store.actor,
            "cleared images for research" if clean else "withheld images from research",
            patient,
            case_id,
        )


def export(store: Store, to: IO[bytes]) -> int:
    """The number of cases. One whose pixels are no longer those that were checked goes back to be checked."""
    by_patient, rows = defaultdict(list), defaultdict[Modality, list[dict[str, Any]]](list)
    for entry in cleared(store):
        by_patient[entry.patient.patient_id].append(entry)
    count = 0
    with zipfile.ZipFile(to, "w") as archive:

        def write(name: str, content: bytes) -> None:
            # A bare ZipInfo is dated 1980.
            archive.writestr(zipfile.ZipInfo(name), content)

        # In the order of their random codes, which says nothing of who came when.
        for code, entries in sorted((secrets.token_hex(6), entries) for entries in by_patient.values()):
            entries.sort(key=lambda entry: entry.case.taken_on)
            for number, entry in enumerate(entries, 1):
                case, born = entry.case, entry.patient.birth_date
                scan, frames = shared(store, case)
                if not _still_cleared(store, case, scan) or not case.result.modality:
                    continue
                band = born and min(OLDEST_BAND, int((case.taken_on - born).days / 365.25) // 10 * 10)
                about = {
                    "patient": f"p{code}",
                    "sex": entry.patient.sex or "",
                    "age_from": "" if band is None else band,
                    "month": (case.taken_on - entries[0].case.taken_on).days // 30,
                    "verdict": str(case.signature and case.signature.verdict),
                }
                for row, files in _labelled(case, scan, frames, f"p{code}-{number}"):
                    rows[case.result.modality].append(row | about)
                    for name, pixels in files.items():
                        write(f"{case.result.modality}/{name}", _png(pixels))
                count += 1
        for modality, own in rows.items():
            if modality is Modality.CT:
                write("ct/annotations.json", _coco(own))
            else:
                write(f"{modality}/labels.csv", as_csv([list(own[0]), *(list(row.values()) for row in own)]))
        write("README.txt", README.encode())
    if not count:
        raise TriscopeError(
            "No signed case is cleared for research. A clinician checks each on the Research export page."
        )
    store.log("exported for research", detail=f"{count} cases")
    return count


def _labelled(
    case: Case, scan: Scan, frames: list[int], name: str
) -> Iterator[tuple[dict[str, Any], dict[str, Array]]]:
    found, size = case.result.findings, (scan.frames.width, scan.frames.height)
    spacing = getattr(found, "mm_per_pixel", None)
    scale = {"mm_per_pixel": round(spacing.x_mm, 5) if spacing and abs(spacing.x_mm / spacing.y_mm - 1) < 0.005 else ""}
    if isinstance(found, FundusFindings):
        grade = "" if found.grade is None else found.grade
        yield {"file": f"{name}.png", "grade": grade, "eye": str(found.eye or "")}, {f"{name}.png": scan.frame()}
    elif isinstance(found, UltrasoundFindings):
        files = {f"{name}.png": scan.frame(), f"{name}_mask.png": fill(found.outline or (), *size) * np.uint8(255)}
        yield {**dict(zip(("file", "mask"), files, strict=True)), "view": str(found.view or ""), **scale}, files
    elif isinstance(found, CtFindings):
        for index in frames:
            boxes = [each for each in found.detections if each.slice == index]
            row = {"file_name": f"{name}/{index:04}.png", "width": size[0], "height": size[1], "boxes": boxes, **scale}
            yield row, {f"{name}/{index:04}.png": scan.frame(index)}


def _coco(rows: list[dict[str, Any]]) -> bytes:
    boxes = [(number, each) for number, row in enumerate(rows) for each in row.pop("boxes")]
    labels = sorted({each.label.value for _, each in boxes})
    annotations = [
        {
            "id": number,
            "image_id": image,
            "category_id": labels.index(each.label),
            "bbox": [*each.box[:2], each.box.width, each.box.height],
            "area": each.box.width * each.box.height,
            "iscrowd": 0,
        }
        for number, (image, each) in enumerate(boxes, 1)
    ]
    images = [{"id": number, **row} for number, row in enumerate(rows)]
    return json.dumps(
        {
            "images": images,
            "annotations": annotations,
            "categories": [{"id": number, "name": name} for number, name in enumerate(labels)],
        }
    ).encode()


def _still_cleared(store: Store, case: Case, scan: Scan) -> bool:
    sha256 = _sha256(scan)
    with store.database.session(writes=True) as session:
        row = session.get(ClearanceRow, case.case_id)
        if row and row.pixels_sha256 != sha256:
            session.delete(row)
        return row is not None and row.pixels_sha256 == sha256


def _sha256(scan: Scan) -> str:
    digest = hashlib.sha256()
    for index in range(scan.frames.count):
        digest.update(scan.frame(index).tobytes())
    return digest.hexdigest()


def _png(pixels: Array) -> bytes:
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "PNG", compress_level=2)
    return stream.getvalue()
