"""A site's records: saving a case, and finding it again."""

import copy
import hashlib
import json
import uuid
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from sqlalchemy import select
from sqlalchemy.orm import Session

from ..analysis import Analysis
from ..assessment import Request
from ..edits import Edits, revise
from ..errors import ConflictError, TriscopeError
from ..fundus.visit import Examination
from ..intake.gather import read_one
from ..intake.scan import Scan
from ..result import Result
from ..settings import local_day
from ..study.classifiers import Adopted
from ..terms import Modality
from ..ultrasound.examination import Checklist
from . import audit
from .cases import UNFILED, Case
from .database import Database, now
from .originals import AT_ONCE, Originals
from .patients import Patient, searchable
from .remote_originals import RemoteOriginals
from .search import named
from .tables import CaseRow, ClassifierRow, ExaminationRow, OriginalRow, PatientRow
from .urgency import enlist, rank_day

ORIGINALS = "originals"
Recorded = TypeVar("Recorded", Examination, Checklist)
MODALITIES = {Examination: Modality.FUNDUS, Checklist: Modality.ULTRASOUND}
# Kept, so that it is fitted once.
_adopted = lru_cache(maxsize=1)(Adopted.model_validate_json)


class OtherPatientError(TriscopeError):
    """The scan names another patient, and nobody has confirmed that it is to be filed here."""


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.database = Database(folder)
        images = self.database.storage.images
        self.originals = RemoteOriginals(images) if images else Originals(folder / ORIGINALS)
        self.actor = "command line"

    def acting(self, actor: str) -> "Store":
        """The same store, with another name for the audit trail."""
        other = copy.copy(self)
        other.actor = actor
        return other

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
        key = content_key(result, edits)
        self._check(self.patient(patient.patient_id) or patient, scan, confirmed=confirmed)
        with self.database.explained():
            self.originals.keep(scan.files)

        with self.database.session(writes=True) as session:
            owner = session.scalar(select(PatientRow).filter_by(patient_id=patient.patient_id))
            last = last_version(session, owner, scan.sha256) if owner else None
            # The same undated file, saved again tomorrow, is not a new visit.
            taken_on = taken_on or (last.taken_on if last else local_day())
            if last and (last.content_key, last.taken_on) == (key, taken_on):
                return Case.of(last)
            if last and last.signature:
                raise ConflictError(
                    f"{last.signature.signer} has signed this scan. To change it, amend it on the Patients page."
                )
            # An erasure may just have taken a file that this case shares.
            if not self.originals.has(scan.files):
                self.originals.keep(scan.files)
            owner = owner or PatientRow(
                **patient.model_dump(), search_text=searchable(patient.label), listed=patient.patient_id != UNFILED
            )
            # Again, under the lock: another user may just have created this ID for someone else.
            self._check(Patient.model_validate(owner), scan, confirmed=confirmed)
            owner.last_saved_at = now()
            row = CaseRow(
                case_id=uuid.uuid4().hex,
                patient=owner,
                content_key=key,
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
            enlist(session, row)
            audit.note(session, self.actor, "saved a case", owner, row.case_id)
            return Case.of(row)

    def case(self, case_id: str) -> Case:
        with self.database.session() as session:
            return Case.of(case_row(session, case_id))

    def has_case(self, case_id: str) -> bool:
        with self.database.session() as session:
            return session.scalar(select(CaseRow.case_id).filter_by(case_id=case_id)) is not None

    def has_scan(self, scan: Scan) -> bool:
        same = (
            select(CaseRow.case_id)
            .join(OriginalRow)
            .where(OriginalRow.sha256 == scan.files[0].sha256, CaseRow.scan_sha256 == scan.sha256)
        )
        with self.database.session() as session:
            return session.scalar(same.limit(1)) is not None

    def patient(self, patient_id: str) -> Patient | None:
        with self.database.session() as session:
            row = session.scalar(select(PatientRow).filter_by(patient_id=patient_id.strip(), listed=True))
            return Patient.model_validate(row) if row else None

    def search(self, text: str = "", limit: int = 50) -> list[Patient]:
        """Patients whose ID or name holds every word: the one with just that ID, then the latest saved."""
        with self.database.session() as session:
            query = select(PatientRow).where(PatientRow.listed, *named(session, text))
            rows = session.scalars(query.order_by(PatientRow.last_saved_at.desc()).limit(limit))
            found = [Patient.model_validate(row) for row in rows]
        exact = self.patient(text)
        return [exact, *(each for each in found if each != exact)] if exact else found

    def history(self, patient_id: str) -> list[Case]:
        """Oldest first: by the day on which the scan was taken, then by when it was saved."""
        query = select(CaseRow).join(PatientRow).filter_by(patient_id=patient_id.strip())
        with self.database.session() as session:
            return [Case.of(row) for row in session.scalars(query.order_by(CaseRow.taken_on, CaseRow.saved_at))]

    def scan(self, case_id: str) -> Scan:
        """The case's scan, read again from its originals."""
        with self.database.session() as session:
            row = case_row(session, case_id)
            stacked, originals = row.stacked, [(each.sha256, each.name) for each in row.originals]
        with ThreadPoolExecutor(AT_ONCE) as workers:
            files = list(workers.map(lambda original: self.originals.file(*original), originals))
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

    def record(self, patient_id: str, day: date, recorded: Recorded, shown: Recorded | None = None) -> None:
        """`shown` is what the user saw before their change."""
        if recorded == self.recorded(type(recorded), patient_id, day):
            return
        with self.database.session(writes=True) as session:
            owner, about = patient_row(session, patient_id), MODALITIES[type(recorded)]
            same_day = select(ExaminationRow.examination).filter_by(patient_key=owner.key, day=day, modality=about)
            last = session.scalar(same_day.order_by(ExaminationRow.key.desc()).limit(1))
            if shown is not None and type(recorded).model_validate(last or {}) != shown:
                raise ConflictError("Someone else has just recorded this examination. Look at theirs first.")
            row = ExaminationRow(
                patient_key=owner.key,
                day=day,
                modality=about,
                saved_at=now(),
                examination=recorded.model_dump(mode="json"),
            )
            session.add(row)
            rank_day(session, owner.key, day)
            audit.note(session, self.actor, "recorded an examination", owner, detail=about)

    def classifier(self) -> Adopted | None:
        with self.database.session() as session:
            stored = session.scalar(select(ClassifierRow.classifier).order_by(ClassifierRow.key.desc()).limit(1))
        return _adopted(stored) if stored else None

    def adopt(self, classifier: Adopted | None) -> None:
        with self.database.session(writes=True) as session:
            stored = classifier.model_dump_json() if classifier else None
            session.add(ClassifierRow(saved_at=now(), classifier=stored))
            audit.note(session, self.actor, "adopted a classifier" if classifier else "stopped using the classifier")

    def log(self, action: str, patient_id: str | None = None, case_id: str | None = None, detail: str = "") -> None:
        """For a view or an export. A change is noted in its own transaction."""
        with self.database.session(writes=True) as session:
            audit.note(
                session, self.actor, action, patient_row(session, patient_id) if patient_id else None, case_id, detail
            )

    def drop_unused(self, hashes: Iterable[str]) -> None:
        """Remove those originals that no case uses. The write lock keeps a save from taking one up meanwhile."""
        with self.database.session(writes=True) as session:
            for sha256 in hashes:
                if not session.scalar(select(OriginalRow.case_id).filter_by(sha256=sha256).limit(1)):
                    self.originals.drop(sha256)

    @staticmethod
    def _check(patient: Patient, scan: Scan, *, confirmed: bool) -> None:
        if not confirmed and (mismatch := patient.mismatch(scan.identity)):
            raise OtherPatientError(mismatch)


def content_key(result: Result, edits: Edits) -> str:
    """A hash of the model and of all that the user gave."""
    content: list[object] = [
        result.model_dump(include={"model"}),
        edits.model_dump(exclude={"grade"} if edits.grade is None else None),
    ]
    content.append([getattr(result.findings, name, None) for name in ("mm_per_pixel", "eye", "view")])
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def patient_row(session: Session, patient_id: str) -> PatientRow:
    row = session.scalar(select(PatientRow).filter_by(patient_id=patient_id))
    if row is None:
        raise ConflictError("That patient has just been changed, merged or erased. Search again.")
    return row


def case_row(session: Session, case_id: str) -> CaseRow:
    row = session.get(CaseRow, case_id)
    if row is None:
        raise TriscopeError(f"There is no case {case_id!r}.")
    return row


def last_version(session: Session, patient: PatientRow, scan_sha256: str) -> CaseRow | None:
    versions = select(CaseRow).filter_by(patient_key=patient.key, scan_sha256=scan_sha256)
    return session.scalar(versions.order_by(CaseRow.version.desc()).limit(1))
