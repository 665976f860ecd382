"""A patient's referral and next due date."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum

from sqlalchemy.orm import Session

from ..assessment import advice_for
from ..errors import ConflictError
from ..fundus.findings import FIRST_REFERABLE, FundusFindings
from ..fundus.visit import Conclusion, Examination, Outcome, conclude
from ..terms import Modality
from ..ultrasound.examination import Checklist, Tokyo, tokyo
from . import audit
from .cases import Case, current
from .store import Store, patient_row
from .tables import PatientRow


class Referral(StrEnum):
    NONE = "none"
    NEEDED = "needed"
    SENT = "sent"
    SEEN = "seen"
    DECLINED = "declined"

    @property
    def is_open(self) -> bool:
        return self in (Referral.NEEDED, Referral.SENT)


@dataclass(frozen=True)
class FollowUp:
    referral: Referral = Referral.NONE
    due_on: date | None = None

    @classmethod
    def of(cls, row: PatientRow) -> "FollowUp":
        return cls(Referral(row.referral), row.due_on)

    def joined(self, other: "FollowUp") -> "FollowUp":
        """Nothing that is open gets lost, and the earlier date counts."""
        referrals = sorted((self.referral, other.referral), key=lambda each: (not each.is_open, each is Referral.NONE))
        return FollowUp(referrals[0], min(filter(None, (self.due_on, other.due_on)), default=None))


def follow_up_of(store: Store, patient_id: str) -> FollowUp:
    with store.database.session() as session:
        return FollowUp.of(patient_row(session, patient_id))


def plan(store: Store, patient_id: str, before: FollowUp, after: FollowUp) -> None:
    with store.database.session(writes=True) as session:
        change(session, store.actor, patient_row(session, patient_id), before, after)


def change(session: Session, actor: str, row: PatientRow, before: FollowUp, after: FollowUp) -> None:
    """`before` is what the user was shown."""
    if after != before:
        if FollowUp.of(row) != before:
            raise ConflictError("Someone else has just changed this patient's referral or due date. Look again.")
        row.referral, row.due_on = after.referral, after.due_on
        audit.note(session, actor, "changed the follow-up", row, detail=f"referral {after.referral}")


def visit_of(store: Store, cases: Sequence[Case], day: date) -> Conclusion:
    """`cases` are one patient's history."""
    found = (case.result.findings for case in current(cases) if case.taken_on == day)
    return conclude(
        [each for each in found if isinstance(each, FundusFindings)],
        store.recorded(Examination, cases[0].patient_id, day),
    )


def suggested(store: Store, case: Case, history: Sequence[Case]) -> FollowUp:
    """For the clinician to confirm: what the advice for the case's day leads to. An open referral stays open."""
    day, now = case.taken_on, follow_up_of(store, case.patient_id)
    if case.result.modality is not Modality.FUNDUS:
        suspected = tokyo(store.recorded(Checklist, case.patient_id, day).signs) in (Tokyo.SUSPECTED, Tokyo.DEFINITE)
        return now.joined(FollowUp(Referral.NEEDED, day)) if suspected else now
    visit = visit_of(store, history, day)
    worst = max(each.grade or 0 for each in visit.eyes.values())
    later_visit = any(each.taken_on > day and each.result.modality is Modality.FUNDUS for each in current(history))
    if later_visit or visit.outcome is Outcome.SPECIALIST:
        return now
    refer = visit.outcome in (Outcome.SAME_DAY, Outcome.REFER)
    at_once = visit.outcome in (Outcome.SAME_DAY, Outcome.INCOMPLETE)
    days = 0 if at_once else advice_for(Modality.FUNDUS)["due_in_days"][max(worst, FIRST_REFERABLE * refer)]
    advised = FollowUp(Referral.NEEDED if refer else Referral.NONE, day + timedelta(days))
    return now.joined(advised) if now.referral.is_open else advised
