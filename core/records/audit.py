"""The audit trail. The database refuses to change or delete a row of it, and no row holds a patient's name or ID."""

from datetime import UTC

from sqlalchemy import select
from sqlalchemy.orm import Session

from .database import Database, now
from .tables import AuditRow, PatientRow

HEADER = ("When", "Who", "What", "Patient", "Case", "Detail")


def note(
    session: Session,
    actor: str,
    action: str,
    patient: PatientRow | None = None,
    case_id: str | None = None,
    detail: str = "",
) -> None:
    """In the transaction of what it records, so that neither is stored without the other."""
    session.add(AuditRow(at=now(), actor=actor, action=action, patient=patient, case_id=case_id, detail=detail))


def trail(database: Database, patient_id: str = "", limit: int | None = None) -> list[tuple[str, ...]]:
    """Latest first. A patient is shown by the ID that they have now, and one who is gone by their number."""
    query = select(AuditRow, PatientRow).outerjoin(PatientRow).order_by(AuditRow.key.desc()).limit(limit)
    with database.session() as session:
        rows = session.execute(query.where(PatientRow.patient_id == patient_id) if patient_id else query)
        return [
            (
                f"{row.at.replace(tzinfo=UTC).astimezone():%Y-%m-%d %H:%M:%S %z}",
                row.actor,
                row.action,
                "" if patient is None else patient.patient_id if patient.listed else f"(number {patient.key})",
                row.case_id or "",
                row.detail,
            )
            for row, patient in rows
        ]
