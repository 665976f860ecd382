"""The lists that a clinic works through. Each reads an index, so none slows down as cases pile up."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import aliased

from ..terms import Modality
from .cases import UNFILED, Case, Verdict
from .follow_up import FollowUp
from .patients import Patient
from .search import named
from .store import Store
from .tables import CaseRow, PatientRow, ReadingRow, SignatureRow, WaitingRow
from .urgency import Urgency, rank

MOST_LISTED, MOST_COUNTED = 50, 500


@dataclass(frozen=True)
class Entry:
    case: Case
    patient: Patient
    urgency: Urgency | None = None

    @property
    def who(self) -> str:
        return f"Not filed: {self.case.result.source}" if self.patient.patient_id == UNFILED else self.patient.label


def waiting(
    store: Store, modalities: Collection[Modality] = (), urgencies: Collection[Urgency] = (), text: str = ""
) -> list[Entry]:
    """The unsigned cases: the most urgent first, and among those the one that has waited longest."""
    unranked = select(WaitingRow).where(WaitingRow.urgency.is_(None))
    query = select(WaitingRow).order_by(WaitingRow.urgency, WaitingRow.saved_at).limit(MOST_LISTED)
    query = query.where(WaitingRow.modality.in_(modalities)) if modalities else query
    query = query.where(WaitingRow.urgency.in_(urgencies)) if urgencies else query
    with store.database.session() as session:
        if conditions := named(session, text):
            own = select(CaseRow.case_id).join(PatientRow).where(*conditions)
            query = query.where(WaitingRow.case_id.in_(own))
        migrated = session.scalar(unranked.limit(1)) is not None
    with store.database.session(writes=migrated) as session:
        for row in session.scalars(unranked).all() if migrated else ():
            rank(session, row)
        return [_entry(row.case, Urgency(row.urgency or 0)) for row in session.scalars(query)]


def counts(store: Store, today: date) -> tuple[int, int]:
    """How many cases wait, and how many patients are overdue, up to `MOST_COUNTED`."""
    lists = select(WaitingRow.case_id), select(PatientRow.key).where(PatientRow.due_on < today)
    with store.database.session() as session:
        unsigned, late = (len(session.execute(each.limit(MOST_COUNTED)).all()) for each in lists)
    return unsigned, late


def for_second_reading(store: Store, reader: str) -> list[Entry]:
    """Cases that someone else signed, latest first. The order says nothing of what they found."""
    read = select(ReadingRow.key).where(ReadingRow.case_id == SignatureRow.case_id).exists()
    return signed(store, MOST_LISTED, SignatureRow.signer != reader, SignatureRow.verdict != Verdict.REJECTED, ~read)


def signed(store: Store, limit: int | None = None, *conditions: ColumnElement[bool]) -> list[Entry]:
    """Each scan's last version, where that is signed. Latest first."""
    query = select(CaseRow).join(SignatureRow).where(is_last_version(), *conditions)
    with store.database.session() as session:
        return list(map(_entry, session.scalars(query.order_by(SignatureRow.signed_at.desc()).limit(limit))))


def overdue(store: Store, today: date) -> list[tuple[Patient, FollowUp]]:
    """The longest overdue first."""
    with store.database.session() as session:
        rows = session.scalars(select(PatientRow).where(PatientRow.due_on < today).order_by(PatientRow.due_on))
        return [(Patient.model_validate(row), FollowUp.of(row)) for row in rows]


def is_last_version() -> ColumnElement[bool]:
    other = aliased(CaseRow)
    same_scan = other.patient_key == CaseRow.patient_key, other.scan_sha256 == CaseRow.scan_sha256
    return ~select(other.case_id).where(*same_scan, other.version > CaseRow.version).exists()


def _entry(row: CaseRow, urgency: Urgency | None = None) -> Entry:
    return Entry(Case.of(row), Patient.model_validate(row.patient), urgency)
