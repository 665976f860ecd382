"""Signing a case, amending it, and reading it a second time. No stored version ever changes."""

import uuid
from dataclasses import dataclass

from sqlalchemy import delete
from sqlalchemy.orm import Session

from ..analysis import Analysis
from ..assessment import Request
from ..edits import Edits, revise
from ..errors import ConflictError, TriscopeError
from ..fundus.findings import GRADES
from ..runtime.library import Library
from ..terms import Modality
from . import audit
from .cases import UNFILED, Case, Verdict
from .database import now
from .follow_up import FollowUp, change
from .store import Store, case_row, content_key, last_version
from .tables import CaseRow, OriginalRow, ReadingRow, SignatureRow, WaitingRow

MOST_NOTE, MOST_NAME = 4000, 210
CANNOT_TELL = "Cannot tell"
ANSWERS = {
    Modality.FUNDUS: (*(f"Grade {grade}: {name.lower()}" for grade, name in enumerate(GRADES)), CANNOT_TELL),
    Modality.CT: ("Stones seen", "No stone seen", CANNOT_TELL),
    Modality.ULTRASOUND: ("Distended", "Not distended", CANNOT_TELL),
}


@dataclass(frozen=True)
class Amendment:
    analysis: Analysis
    request: Request
    edits: Edits


def reopened(store: Store, case: Case, library: Library) -> Analysis:
    """With the stored answer. If its model is gone, the default serves for the steps that an edit needs."""
    used = case.model_result.model
    assert used and case.result.modality  # noqa: PT018
    model = library.model(used.name) if used.name in library.names() else library.default(case.result.modality)
    return Analysis(store.scan(case.case_id), case.request, model, case.model_result)


def sign(
    store: Store,
    case_id: str,
    signer: str,
    note: str = "",
    *,
    amendment: Amendment | None = None,
    reject: bool = False,
    follow_up: tuple[FollowUp, FollowUp] | None = None,
    as_signed: bool = False,
) -> Case:
    """A change is signed as a new version, and so is anything said of a case that is signed already.

    `as_signed` says that the user saw a signature on it. `follow_up` is what they were shown, and what they chose.
    """
    signer, note = _checked(signer, note)
    if not note and (reject or as_signed):
        raise TriscopeError(f"Say in the note why it is {'rejected' if reject else 'amended'}. Nothing was signed.")
    result = amendment and revise(amendment.analysis, amendment.request, amendment.edits)
    with store.database.session(writes=True) as session:
        row = _still_last(session, case_id)
        if row.signature and not as_signed:
            raise ConflictError(f"{row.signature.signer} has just signed this case. Nothing of yours was stored.")
        if row.patient.patient_id == UNFILED and not reject:
            raise TriscopeError("File this case under its patient before you sign it.")
        session.execute(delete(WaitingRow).filter_by(case_id=case_id))
        changed = amendment and result and content_key(result, amendment.edits) != row.content_key
        if changed or row.signature:
            row = _next_version(row)
            session.add(row)
        if changed and amendment and result:
            row.request, row.edits = amendment.request.model_dump(mode="json"), amendment.edits.model_dump(mode="json")
            row.result, row.content_key = result.model_dump(mode="json"), content_key(result, amendment.edits)
        verdict = Verdict.REJECTED if reject else Verdict.AMENDED if row.result["corrected"] else Verdict.ACCEPTED
        row.signature = SignatureRow(verdict=verdict, signer=signer, note=note, signed_at=now())
        audit.note(session, store.actor, "signed", row.patient, row.case_id, verdict)
        if follow_up:
            change(session, store.actor, row.patient, *follow_up)
        return Case.of(row)


def add_reading(store: Store, case_id: str, reader: str, answer: str, note: str, *, blind: bool) -> None:
    reader, note = _checked(reader, note)
    with store.database.session(writes=True) as session:
        row = _still_last(session, case_id)
        if answer not in ANSWERS[row.result["modality"]]:
            raise TriscopeError("Choose an answer. Nothing was stored.")
        if reader in [each.reader for each in row.readings] or (row.signature and row.signature.signer == reader):
            raise ConflictError(f"{reader} has read this case already.")
        row.readings.append(ReadingRow(reader=reader, answer=answer, note=note, blind=blind, read_at=now()))
        audit.note(session, store.actor, "added a second reading", row.patient, case_id)


def _checked(name: str, note: str) -> tuple[str, str]:
    name, note = " ".join(name.split()), note.replace("\0", "").strip()
    if not name or not name.isprintable() or len(name) > MOST_NAME or len(note) > MOST_NOTE:
        raise TriscopeError(
            f"Give your name in up to {MOST_NAME} characters, and a note in up to {MOST_NOTE:,}. Nothing was stored."
        )
    return name, note


def _still_last(session: Session, case_id: str) -> CaseRow:
    row = case_row(session, case_id)
    if last_version(session, row.patient, row.scan_sha256) is not row:
        raise ConflictError("Someone else has changed this case since you opened it. Nothing of yours was stored.")
    return row


def _next_version(row: CaseRow) -> CaseRow:
    same = {column.key: getattr(row, column.key) for column in CaseRow.__table__.columns}
    new = {"case_id": uuid.uuid4().hex, "version": row.version + 1, "saved_at": now(), "patient": row.patient}
    originals = [OriginalRow(position=each.position, sha256=each.sha256, name=each.name) for each in row.originals]
    return CaseRow(**same | new, originals=originals)
