"""Jobs in the database. A worker holds one by a lease, so a job whose worker has died is taken up again."""

import uuid
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, delete, or_, select, update

from ..records.database import Database, now
from ..records.storage import place_of
from ..records.tables import JobRow

LEASE = timedelta(seconds=10)
MOST_CRASHES = 3
CRASHED = f"It stopped without a word {MOST_CRASHES} times at the same place."


class State(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    FAILED = "failed"
    CANCELLED = "cancelled"


OPEN = (State.WAITING, State.RUNNING)


@dataclass(frozen=True)
class Job:
    key: int
    kind: str
    title: str
    order: dict[str, Any]
    state: State
    done: int
    total: int
    message: str
    lease: str | None

    @property
    def is_open(self) -> bool:
        return self.state in OPEN


class Queue:
    def __init__(self, database: Database) -> None:
        self._database = database
        with database.explained():
            self._place = place_of(database.folder)

    def add(self, kind: str, title: str, order: dict[str, Any]) -> Job:
        """The same order twice is one job, for as long as that is open."""
        with self._database.session(writes=True) as session:
            same = session.scalars(
                select(JobRow).where(JobRow.place == self._place, JobRow.kind == kind, JobRow.state.in_(OPEN))
            )
            row = next((each for each in same if each.order == order), None)
            if row is None:
                row = JobRow(
                    place=self._place, kind=kind, title=title, order=order, state=State.WAITING, added_at=now()
                )
                session.add(row)
                session.flush()
            return _job(row)

    def jobs(self, kind: str) -> list[Job]:
        """Oldest first."""
        query = select(JobRow).where(JobRow.place == self._place, JobRow.kind == kind).order_by(JobRow.key)
        with self._database.session() as session:
            return [_job(row) for row in session.scalars(query)]

    def unattended(self) -> set[str]:
        """The kinds of which a job has no worker."""
        with self._database.session() as session:
            return set(session.scalars(select(JobRow.kind).where(JobRow.place == self._place, *_free()).distinct()))

    def claim(self, kind: str) -> Job | None:
        with self._database.session(writes=True) as session:
            query = (
                select(JobRow).where(JobRow.place == self._place, JobRow.kind == kind, *_free()).order_by(JobRow.key)
            )
            for row in session.scalars(query).all():
                if row.claims < MOST_CRASHES:
                    row.state, row.lease, row.leased_until = State.RUNNING, uuid.uuid4().hex, now() + LEASE
                    row.claims += 1
                    return _job(row)
                row.state, row.message = State.FAILED, CRASHED
        return None

    def renew(self, job: Job, done: int, total: int, message: str = "") -> bool:
        """False once the job is cancelled, or another worker's."""
        moved = {"claims": 1} if done > job.done else {}
        return self._change(
            job, leased_until=now() + LEASE, done=max(done, job.done), total=total, message=message, **moved
        )

    def finish(self, job: Job, problem: str | None = None) -> None:
        """A job that ended well leaves no row: its result is stored elsewhere."""
        if problem:
            self._change(job, state=State.FAILED, message=problem)
            return
        with self._database.session(writes=True) as session:
            session.execute(delete(JobRow).filter_by(key=job.key, lease=job.lease))

    def cancel(self, key: int) -> None:
        with self._database.session(writes=True) as session:
            session.execute(
                update(JobRow).where(JobRow.key == key, JobRow.state.in_(OPEN)).values(state=State.CANCELLED)
            )

    def resume(self, key: int) -> None:
        with self._database.session(writes=True) as session:
            ended = JobRow.state.in_((State.CANCELLED, State.FAILED))
            session.execute(
                update(JobRow)
                .where(JobRow.key == key, ended)
                .values(state=State.WAITING, claims=0, leased_until=None, message="")
            )

    def dismiss(self, key: int) -> None:
        with self._database.session(writes=True) as session:
            session.execute(delete(JobRow).where(JobRow.key == key, JobRow.state.not_in(OPEN)))

    def _change(self, job: Job, **values: object) -> bool:
        own = update(JobRow).filter_by(key=job.key, lease=job.lease, state=State.RUNNING)
        with self._database.session(writes=True) as session:
            return session.scalar(own.values(values).returning(JobRow.key)) is not None


def _free() -> tuple[ColumnElement[bool], ...]:
    return JobRow.state.in_(OPEN), or_(JobRow.leased_until.is_(None), JobRow.leased_until < now())


def _job(row: JobRow) -> Job:
    return Job(row.key, row.kind, row.title, row.order, State(row.state), row.done, row.total, row.message, row.lease)
