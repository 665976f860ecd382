"""A saved case, with what clinicians have said of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from enum import StrEnum
from typing import Any

from ..assessment import Request
from ..edits import Edits
from ..result import Result
from .tables import CaseRow

UNFILED = "unfiled-5d1c7e0a"
"""The ID under which scans wait that name nobody, or that contradict the record of the ID that they name."""


class Verdict(StrEnum):
    ACCEPTED = "accepted"
    AMENDED = "amended"
    REJECTED = "rejected"


@dataclass(frozen=True)
class Signature:
    verdict: Verdict
    signer: str
    note: str
    signed_at: datetime

    def __str__(self) -> str:
        return (
            f"{self.verdict.capitalize()} and signed by {self.signer}, {self.signed_at.astimezone():%Y-%m-%d %H:%M %Z}"
        )


@dataclass(frozen=True)
class Reading:
    """A second reader's."""

    reader: str
    answer: str
    note: str
    blind: bool
    read_at: datetime

    def __str__(self) -> str:
        hidden = ", with the answers hidden" * self.blind
        return f"Second reading by {self.reader}{hidden}: {self.answer}. {self.note}".strip()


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
    signature: Signature | None
    readings: tuple[Reading, ...]

    @classmethod
    def of(cls, row: CaseRow) -> "Case":
        signed = row.signature
        return cls(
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
            signature=Signature(
                Verdict(signed.verdict), signed.signer, signed.note, signed.signed_at.replace(tzinfo=UTC)
            )
            if signed
            else None,
            readings=tuple(
                Reading(each.reader, each.answer, each.note, each.blind, each.read_at.replace(tzinfo=UTC))
                for each in row.readings
            ),
        )

    @property
    def is_rejected(self) -> bool:
        return self.signature is not None and self.signature.verdict is Verdict.REJECTED

    def line(self) -> dict[str, Any]:
        signed = self.signature
        return self.result.line() | {
            "case_id": self.case_id,
            "patient_id": self.patient_id,
            "version": self.version,
            "taken_on": self.taken_on.isoformat(),
            "saved_at": self.saved_at.isoformat(timespec="seconds"),
            "signature": signed and vars(signed) | {"signed_at": signed.signed_at.isoformat(timespec="seconds")},
            "readings": [
                vars(each) | {"read_at": each.read_at.isoformat(timespec="seconds")} for each in self.readings
            ],
        }


def latest(cases: Sequence[Case]) -> list[Case]:
    """Of the cases of one scan, the one saved last: a photograph that was filed again as the other eye is not both."""
    last = {case.scan_sha256: case for case in sorted(cases, key=lambda case: case.version)}
    return [case for case in cases if last[case.scan_sha256] is case]


def current(cases: Sequence[Case]) -> list[Case]:
    """Those that count toward a visit or a trend."""
    return [case for case in latest(cases) if not case.is_rejected]
