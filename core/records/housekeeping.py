"""Putting records right: a patient's details, a misfiled case, a duplicate, and erasure."""

import sqlite3
import uuid
from contextlib import closing

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from ..errors import ConflictError, TriscopeError
from . import audit
from .cases import UNFILED, Case
from .database import BEFORE_UPGRADE, now
from .follow_up import FollowUp
from .patients import Patient, searchable
from .store import OtherPatientError, Store, case_row, patient_row
from .tables import CaseRow, ClearanceRow, ExaminationRow, OriginalRow, PatientRow, ReadingRow, SignatureRow, WaitingRow
from .urgency import rank_day


def edit(store: Store, before: Patient, after: Patient) -> None:
    with store.database.session(writes=True) as session:
        row = patient_row(session, before.patient_id)
        if Patient.model_validate(row) != before:
            raise ConflictError("Someone else has just changed this patient's details. Look again.")
        if after.patient_id != before.patient_id and session.scalar(
            select(PatientRow).filter_by(patient_id=after.patient_id)
        ):
            raise TriscopeError("Another patient has that ID. If they are one person, merge them.")
        changed = [name for name, value in after if getattr(before, name) != value]
        _describe(row, after)
        audit.note(session, store.actor, "changed the details", row, detail=", ".join(changed))


def move(store: Store, case_id: str, to: Patient, *, confirmed: bool = False) -> Case:
    """With all its versions and signatures. A new ID creates a patient."""
    identity = store.scan(case_id).identity
    with store.database.session(writes=True) as session:
        row = case_row(session, case_id)
        source, target = row.patient, session.scalar(select(PatientRow).filter_by(patient_id=to.patient_id))
        if target is source:
            raise TriscopeError("The case is filed under that patient already.")
        mismatch = (Patient.model_validate(target) if target else to).mismatch(identity)
        if mismatch and not confirmed:
            raise OtherPatientError(mismatch)
        target = target or PatientRow(**to.model_dump(), search_text=searchable(to.label), last_saved_at=now())
        session.add(target)
        session.flush()
        _move_scan(session, source, target, row.scan_sha256)
        audit.note(session, store.actor, "moved a case away", source, case_id, f"to number {target.key}")
        audit.note(session, store.actor, "moved a case here", target, case_id, f"from number {source.key}")
        return Case.of(row)


def merge(store: Store, duplicate_id: str, into_id: str) -> None:
    """The duplicate's details fill the gaps of the patient who stays."""
    with store.database.session(writes=True) as session:
        source, target = patient_row(session, duplicate_id), patient_row(session, into_id)
        if source is target or UNFILED in (duplicate_id, into_id):
            raise TriscopeError("Choose two different patients.")
        days = [
            set(session.execute(select(ExaminationRow.day, ExaminationRow.modality).filter_by(patient_key=each.key)))
            for each in (source, target)
        ]
        for day, modality in sorted(days[0] & days[1]):
            last = (
                select(ExaminationRow.examination)
                .filter_by(day=day, modality=modality)
                .order_by(ExaminationRow.key.desc())
            )
            if session.scalar(last.filter_by(patient_key=source.key)) != session.scalar(
                last.filter_by(patient_key=target.key)
            ):
                raise TriscopeError(
                    f"The two have different {modality} checklists for {day}. Make them the same first."
                )
        session.execute(update(ExaminationRow).filter_by(patient_key=source.key).values(patient_key=target.key))
        for scan_sha256 in set(session.scalars(select(CaseRow.scan_sha256).filter_by(patient_key=source.key))):
            _move_scan(session, source, target, scan_sha256)
        for day, _ in days[0]:
            rank_day(session, target.key, day)
        kept, follow_up = Patient.model_validate(target), FollowUp.of(target).joined(FollowUp.of(source))
        _describe(
            target, Patient(**{name: getattr(kept, name) or value for name, value in Patient.model_validate(source)})
        )
        target.referral, target.due_on = follow_up.referral, follow_up.due_on
        _forget(source)
        audit.note(session, store.actor, "merged away", source, detail=f"into number {target.key}")
        audit.note(session, store.actor, "merged a duplicate", target, detail=f"number {source.key}")


def erase(store: Store, patient_id: str) -> None:
    """Their cases, details and files. A file that another patient's case also uses stays."""
    with store.database.session(writes=True) as session:
        row = patient_row(session, patient_id)
        cases = list(session.scalars(select(CaseRow.case_id).filter_by(patient_key=row.key)))
        files = _delete_cases(session, cases)
        session.execute(delete(ExaminationRow).filter_by(patient_key=row.key))
        _forget(row)
        key = row.key
        audit.note(session, store.actor, "erased the patient", row, detail=f"{len(cases)} cases")
    store.drop_unused(files)
    _erase_from_copies(store, key, cases)


def discard(store: Store, case_id: str) -> None:
    """For a scan that was never filed."""
    with store.database.session(writes=True) as session:
        row = case_row(session, case_id)
        if row.patient.patient_id != UNFILED:
            raise ConflictError("This case has been filed. Reject it, or move it.")
        audit.note(session, store.actor, "discarded an unfiled scan", case_id=case_id)
        files = _delete_cases(session, [case_id])
    store.drop_unused(files)


def _move_scan(session: Session, source: PatientRow, target: PatientRow, scan_sha256: str) -> None:
    """Where both have the scan, the moved versions come last, unless that would put a draft over a signed one."""
    own, moving = (
        list(
            session.scalars(
                select(CaseRow).filter_by(patient_key=each.key, scan_sha256=scan_sha256).order_by(CaseRow.version)
            )
        )
        for each in (target, source)
    )
    every = [*moving, *own] if own and own[-1].signature and not moving[-1].signature else [*own, *moving]
    # Twice, because no two may share a number even for a moment.
    for sign in (-1, 1):
        for number, row in enumerate(every, 1):
            row.patient, row.version = target, sign * number
        session.flush()
    session.execute(delete(WaitingRow).where(WaitingRow.case_id.in_([row.case_id for row in every[:-1]])))
    target.last_saved_at = now()
    rank_day(session, target.key, every[-1].taken_on)


def _delete_cases(session: Session, cases: list[str]) -> set[str]:
    files = set(session.scalars(select(OriginalRow.sha256).where(OriginalRow.case_id.in_(cases))))
    for table in (WaitingRow, SignatureRow, ReadingRow, ClearanceRow, OriginalRow, CaseRow):
        session.execute(delete(table).where(table.case_id.in_(cases)))
    return files


def _describe(row: PatientRow, patient: Patient) -> None:
    for name, value in patient:
        setattr(row, name, value)
    row.search_text = searchable(patient.label)


def _forget(row: PatientRow) -> None:
    """An empty row stays, so that the number in the audit trail never comes to mean someone else."""
    _describe(row, Patient(patient_id=uuid.uuid4().hex))
    row.listed, row.referral, row.due_on = False, "none", None


def _erase_from_copies(store: Store, key: int, cases: list[str]) -> None:
    """The copies that were made before an upgrade hold the patient too, and may hold them under a merged number."""
    for path in store.folder.glob(BEFORE_UPGRADE.format("*")):
        with store.database.explained(), closing(sqlite3.connect(path)) as copy, copy:
            copy.execute("PRAGMA secure_delete = ON")
            owners = {
                owner
                for case in cases
                for (owner,) in copy.execute("SELECT patient_key FROM cases WHERE case_id = ?", (case,))
            }
            for table in ("originals", "cases"):
                copy.executemany(f"DELETE FROM {table} WHERE case_id = ?", [(case,) for case in cases])
            emptied = [
                (each,)
                for each in owners
                if not copy.execute("SELECT 1 FROM cases WHERE patient_key = ?", (each,)).fetchone()
            ]
            copy.executemany("DELETE FROM examinations WHERE patient_key = ?", [(key,), *emptied])
            copy.executemany("DELETE FROM patients WHERE key = ?", [(key,), *emptied])
