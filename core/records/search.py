"""Finding patients by any part of their name or ID, without reading them all."""

from sqlalchemy import ColumnElement, Connection, delete, event, insert, inspect, select
from sqlalchemy.orm import Session

from .patients import searchable
from .tables import NamePartRow, PatientRow

PART_LENGTH, MOST_WORDS = 10, 10
RARE = 300


def named(session: Session, text: str) -> list[ColumnElement[bool]]:
    """Conditions for the patients whose ID or name holds every word.

    The index gives the patients for a rare word. A list in which all words are common fills quickly without it.
    """
    words = _words(searchable(text))[:MOST_WORDS]
    conditions = [PatientRow.search_text.contains(word, autoescape=True) for word in words]
    for start in (word[:PART_LENGTH] for word in sorted(words, key=len, reverse=True)):
        parts = select(NamePartRow.patient_key).where(
            NamePartRow.part >= start, NamePartRow.part <= start + "\U0010ffff"
        )
        if len(keys := session.scalars(parts.limit(RARE)).all()) < RARE:
            return [PatientRow.key.in_(keys), *conditions]
    return conditions


def parts_of(search_text: str) -> set[str]:
    return {word[start : start + PART_LENGTH] for word in _words(search_text) for start in range(len(word))}


def _words(text: str) -> list[str]:
    return text.replace(",", " ").replace("\0", " ").split()


@event.listens_for(PatientRow, "after_insert")
@event.listens_for(PatientRow, "after_update")
def _index(_mapper: object, connection: Connection, row: PatientRow) -> None:
    if inspect(row).attrs.search_text.history.has_changes():
        connection.execute(delete(NamePartRow).filter_by(patient_key=row.key))
        if parts := parts_of(row.search_text):
            connection.execute(insert(NamePartRow), [{"patient_key": row.key, "part": part} for part in parts])
