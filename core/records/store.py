"""A site's records: saving a case, and finding it again."""

import hashlib
import json
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import select

from ..analysis import Analysis
from ..assessment import Request
from ..edits import Edits, revise
from ..errors import TriscopeError
from ..fundus.visit import Examination
from ..intake.gather import read_one
from ..intake.scan import Scan
from ..result import Result
from ..study.classifiers import Adopted
from ..terms import Modality
from ..ultrasound.examination import Checklist
from .database import Database, now
from .originals import Originals
from .patients import Patient, searchable
from .tables import CaseRow, ClassifierRow, ExaminationRow, OriginalRow, PatientRow

Recorded = TypeVar("Recorded", Examination, Checklist)
MODALITIES = {Examination: Modality.FUNDUS, Checklist: Modality.ULTRASOUND}
# Kept, so that it is fitted once.
_adopted = lru_cache(maxsize=1)(Adopted.model_validate_json)


class OtherPatientError(TriscopeError):
    """The scan names another patient, and nobody has confirmed that it is to be filed here."""


@dataclass(frozen=True)
class Case:
    case_id: str
    patient_id: str
    scan_sha256: str
    version: int
    """Counts the saves of one scan for one patient."""
    taken_on: date
    saved_at: datetime
    request: Request
    edits: Edits
    result: Result
    model_result: Result
    """The model's own answer, before the user's marks."""

    def line(self) -> dict[str, Any]:
        return self.result.line() | {
            "case_id": self.case_id,
            "patient_id": self.patient_id,
            "version": self.version,
            "taken_on": self.taken_on.isoformat(),
            "saved_at": self.saved_at.isoformat(timespec="seconds"),
        }


def current(cases: Sequence[Case]) -> list[Case]:
    """Of the cases of one scan, the one saved last: a photograph that was filed again as the other eye is not both."""
    latest = {case.scan_sha256: case for case in sorted(cases, key=lambda case: case.version)}
    return [case for case in cases if latest[case.scan_sha256] is case]


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._originals = Originals(folder / "originals")
        self.database = Database(folder)

    def save(
        self,
        analysis: Analysis,
        patient: Patient,
        *,
        request: Request | None = None,
        edits: Edits | None = None,
        taken_on: date | None = None,
        confirmed: bool = False,
    ) -> Case:
        """Store the case as its scan's next version, unless the last one says the same. A new ID creates a patient.

        `request` may add a scale, an eye or a view to that of the analysis. `confirmed` files a scan under a patient
        whom it does not name.
        """
        scan, request, edits = analysis.scan, request or analysis.request, edits or Edits()
        result, features = revise(analysis, request, edits), analysis.run.outputs.get("features")
        taken_on = taken_on or scan.taken_on
        content: list[object] = [result.model_dump(include={"model"}), edits.model_dump()]
        content.append([getattr(result.findings, name, None) for name in ("mm_per_pixel", "eye", "view")])
        content_key = hashlib.sha256(json.dumps(content).encode()).hexdigest()
        self._check(self.patient(patient.patient_id) or patient, scan, confirmed=confirmed)
        with self.database.explained():
            self._originals.keep(scan.files)

        with self.database.session(writes=True) as session:
            owner = session.scalar(select(PatientRow).filter_by(patient_id=patient.patient_id))
            versions = (
                select(CaseRow).filter_by(patient=owner, scan_sha256=scan.sha256).order_by(CaseRow.version.desc())
            )
            last = session.scalar(versions.limit(1)) if owner else None
            # The same undated file, saved again tomorrow, is not a new visit.
            taken_on = taken_on or (last.taken_on if last else datetime.now().astimezone().date())
            if last and (last.content_key, last.taken_on) == (content_key, taken_on):
                return _case(last)
            owner = owner or PatientRow(**patient.model_dump(), search_text=searchable(patient.label))
            # Again, under the lock: another user may just have created this ID for someone else.
            self._check(Patient.model_validate(owner), scan, confirmed=confirmed)
            owner.last_saved_at = now()
            row = CaseRow(
                case_id=uuid.uuid4().hex,
                patient=owner,
                content_key=content_key,
                scan_sha256=scan.sha256,
                version=last.version + 1 if last else 1,
                taken_on=taken_on,
                saved_at=owner.last_saved_at,
                stacked=scan.stacked,
                request=request.model_dump(mode="json"),
                edits=edits.model_dump(mode="json"),
                model_result=analysis.result.model_dump(mode="json"),
                result=result.model_dump(mode="json"),
                features=None if features is None else features.astype("<f4").tobytes(),
                originals=[
                    OriginalRow(position=position, sha256=file.sha256, name=file.base_name)
                    for position, file in enumerate(scan.files)
                ],
            )
            session.add(row)
            return _case(row)

    def patient(self, patient_id: str) -> Patient | None:
        with self.database.session() as session:
            row = session.scalar(select(PatientRow).filter_by(patient_id=patient_id.strip()))
            return Patient.model_validate(row) if row else None

    def search(self, text: str = "", limit: int = 50) -> list[Patient]:
        """Patients whose ID or name holds every word: the one with just that ID, then the latest saved."""
        words = searchable(text).replace(",", " ").replace("\0", " ").split()[:10]
        query = select(PatientRow).where(*(PatientRow.search_text.contains(word, autoescape=True) for word in words))
        with self.database.session() as session:
            rows = session.scalars(query.order_by(PatientRow.last_saved_at.desc()).limit(limit))
            found = [Patient.model_validate(row) for row in rows]
        exact = self.patient(text)
        return [exact, *(each for each in found if each != exact)] if exact else found

    def history(self, patient_id: str) -> list[Case]:
        """Oldest first: by the day on which the scan was taken, then by when it was saved."""
        query = select(CaseRow).join(PatientRow).filter_by(patient_id=patient_id.strip())
        with self.database.session() as session:
            return [_case(row) for row in session.scalars(query.order_by(CaseRow.taken_on, CaseRow.saved_at))]

    def scan(self, case_id: str) -> Scan:
        """The case's scan, read again from its originals."""
        with self.database.session() as session:
            row = session.get_one(CaseRow, case_id)
            stacked, originals = row.stacked, [(each.sha256, each.name) for each in row.originals]
        files = [self._originals.file(*original) for original in originals]
        return read_one(files, stack=stacked)

    def recorded(self, kind: type[Recorded], patient_id: str, day: date) -> Recorded:
        """What the clinician last recorded for that day."""
        return self.all_recorded(kind, patient_id).get((patient_id, day)) or kind()

    def all_recorded(self, kind: type[Recorded], patient_id: str | None = None) -> dict[tuple[str, date], Recorded]:
        query = (
            select(PatientRow.patient_id, ExaminationRow.day, ExaminationRow.examination)
            .join_from(ExaminationRow, PatientRow)
            .where(ExaminationRow.modality == MODALITIES[kind])
            .where(*[] if patient_id is None else [PatientRow.patient_id == patient_id])
        )
        with self.database.session() as session:
            rows = session.execute(query.order_by(ExaminationRow.key))
            return {(owner, day): kind.model_validate(recorded) for owner, day, recorded in rows}

    def record(self, patient_id: str, day: date, recorded: Recorded) -> None:
        if recorded == self.recorded(type(recorded), patient_id, day):
            return
        with self.database.session(writes=True) as session:
            row = ExaminationRow(
                patient_key=session.scalars(select(PatientRow.key).filter_by(patient_id=patient_id)).one(),
                day=day,
                modality=MODALITIES[type(recorded)],
                saved_at=now(),
                examination=recorded.model_dump(mode="json"),
            )
            session.add(row)

    def classifier(self) -> Adopted | None:
        with self.database.session() as session:
            stored = session.scalar(select(ClassifierRow.classifier).order_by(ClassifierRow.key.desc()).limit(1))
        return _adopted(stored) if stored else None

    def adopt(self, classifier: Adopted | None) -> None:
        with self.database.session(writes=True) as session:
            stored = classifier.model_dump_json() if classifier else None
            session.add(ClassifierRow(saved_at=now(), classifier=stored))

    @staticmethod
    def _check(patient: Patient, scan: Scan, *, confirmed: bool) -> None:
        if not confirmed and (mismatch := patient.mismatch(scan.identity)):
            raise OtherPatientError(mismatch)


def _case(row: CaseRow) -> Case:
    return Case(
        case_id=row.case_id,
        patient_id=row.patient.patient_id,
        scan_sha256=row.scan_sha256,
        version=row.version,
        taken_on=row.taken_on,
        saved_at=row.saved_at.replace(tzinfo=UTC),
        request=Request.model_validate(row.request),
        edits=Edits.model_validate(row.edits),
        result=Result.model_validate(row.result),
        model_result=Result.model_validate(row.model_result),
    )
