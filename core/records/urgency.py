"""How soon a case needs a clinician, kept beside each case that waits for a signature."""

from datetime import date
from enum import IntEnum

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from ..ct.findings import CtFindings
from ..fundus.findings import FundusFindings
from ..fundus.visit import Examination, Sign
from ..result import Result
from ..terms import Modality
from ..ultrasound.examination import Checklist, Tokyo, tokyo
from ..ultrasound.findings import UltrasoundFindings
from .tables import CaseRow, ExaminationRow, WaitingRow


class Urgency(IntEnum):
    TODAY = 0
    PROLIFERATIVE = 1
    SEVERE = 2
    NOT_ASSESSED = 3
    POSITIVE = 4
    NEGATIVE = 5

    @property
    def label(self) -> str:
        names = {Urgency.TODAY: "Suspected cholecystitis, or care today", Urgency.POSITIVE: "Other positive"}
        return names.get(self, self.name.replace("_", " ").capitalize())


def urgency_of(result: Result, *, needs_care_today: bool = False) -> Urgency:
    """Whatever gives no answer ranks as not assessed, never as negative."""
    if needs_care_today:
        return Urgency.TODAY
    match result.findings:
        case FundusFindings(grade=int(grade)):
            return (Urgency.NEGATIVE, Urgency.POSITIVE, Urgency.POSITIVE, Urgency.SEVERE, Urgency.PROLIFERATIVE)[grade]
        case FundusFindings(healthy=bool(healthy)):
            return Urgency.NEGATIVE if healthy else Urgency.POSITIVE
        case CtFindings(stones=tuple(positive)) | UltrasoundFindings(distended=bool(positive)):
            return Urgency.POSITIVE if positive else Urgency.NEGATIVE
    return Urgency.NOT_ASSESSED


def enlist(session: Session, row: CaseRow) -> None:
    """Put a new case on the worklist, in place of its earlier versions."""
    session.flush()
    versions = select(CaseRow.case_id).filter_by(patient_key=row.patient_key, scan_sha256=row.scan_sha256)
    session.execute(delete(WaitingRow).where(WaitingRow.case_id.in_(versions)))
    waiting = WaitingRow(case=row, modality=row.result["modality"], saved_at=row.saved_at)
    rank(session, waiting)
    session.add(waiting)


def rank_day(session: Session, patient_key: int, day: date) -> None:
    for waiting in session.scalars(
        select(WaitingRow).join(CaseRow).filter_by(patient_key=patient_key, taken_on=day)
    ).all():
        rank(session, waiting)


def rank(session: Session, waiting: WaitingRow) -> None:
    """Only a clinician's checklist can raise a suspicion of cholecystitis. Size alone never does."""
    case = waiting.case
    about = Modality.FUNDUS if waiting.modality == Modality.FUNDUS else Modality.ULTRASOUND
    query = select(ExaminationRow.examination).filter_by(
        patient_key=case.patient_key, day=case.taken_on, modality=about
    )
    recorded = session.scalar(query.order_by(ExaminationRow.key.desc()).limit(1)) or {}
    if about is Modality.FUNDUS:
        today = Sign.SUDDEN_LOSS in Examination.model_validate(recorded).signs
    else:
        today = tokyo(Checklist.model_validate(recorded).signs) in (Tokyo.SUSPECTED, Tokyo.DEFINITE)
    waiting.urgency = urgency_of(Result.model_validate(case.result), needs_care_today=today)
