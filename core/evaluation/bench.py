"""Data sets, answers and runs in the site's database."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import delete, select

from ..assessment import Value
from ..errors import TriscopeError
from ..records.database import Database, now
from ..records.tables import AnswerRow, DataSetRow, RunRow
from ..result import ModelUsed
from .classes import Classes
from .data_set import DataSet
from .scoring import Answer, Outcome

GONE = "That evaluation has been deleted."


class Run(Value):
    """One model on one data set. There is an outcome for each example, in their order."""

    model: ModelUsed
    size_bytes: int
    method_sha256: str
    data_sha256: str
    classes: Classes
    threshold: float | None = None
    """The chance from which the model itself answers yes."""
    warnings: tuple[str, ...] = ()
    outcomes: list[Outcome]


@dataclass(frozen=True)
class Evaluation:
    """The runs on the very same labels and bytes, which can therefore be compared."""

    data_set: str
    data_sha256: str
    name: str
    size: int
    saved_at: datetime
    runs: dict[str, tuple[int, str]]
    """The key and the method's hash of each model's latest run."""


class Bench:
    def __init__(self, database: Database) -> None:
        self._database = database

    def keep(self, data: DataSet) -> str:
        content = data.model_dump_json(exclude_defaults=True)
        key = hashlib.sha256(content.encode()).hexdigest()
        with self._database.session(writes=True) as session:
            if session.get(DataSetRow, key) is None:
                session.add(
                    DataSetRow(sha256=key, name=data.name, size=len(data.examples), saved_at=now(), content=content)
                )
        return key

    def data_set(self, key: str) -> DataSet:
        with self._database.session() as session:
            content = session.scalar(select(DataSetRow.content).filter_by(sha256=key))
        if content is None:
            raise TriscopeError(GONE)
        return DataSet.model_validate_json(content)

    def answer(self, key: str) -> Answer | None:
        with self._database.session() as session:
            content = session.scalar(select(AnswerRow.result).where(AnswerRow.key == key))
        return Answer.model_validate_json(content) if content else None

    def remember(self, answers: Mapping[str, Answer]) -> None:
        with self._database.session(writes=True) as session:
            known = set(session.scalars(select(AnswerRow.key).where(AnswerRow.key.in_(answers))))
            new = {key: answer.model_dump_json() for key, answer in answers.items() if key not in known}
            session.add_all(AnswerRow(key=key, result=content) for key, content in new.items())

    def save(self, data_set: str, run: Run) -> None:
        same = {"data_set": data_set, "data_sha256": run.data_sha256, "method_sha256": run.method_sha256}
        content = run.model_dump_json()
        with self._database.session(writes=True) as session:
            if session.get(DataSetRow, data_set) is None:
                raise TriscopeError(GONE)
            row = session.scalar(select(RunRow).filter_by(**same)) or RunRow(**same)
            row.model, row.saved_at, row.content = run.model.name, now(), content
            session.add(row)

    def run(self, key: int) -> Run:
        with self._database.session() as session:
            content = session.scalar(select(RunRow.content).where(RunRow.key == key))
        if content is None:
            raise TriscopeError(GONE)
        return Run.model_validate_json(content)

    def evaluations(self) -> list[Evaluation]:
        """Latest first."""
        found: dict[tuple[str, str], Evaluation] = {}
        with self._database.session() as session:
            for run, data in session.execute(
                select(RunRow, DataSetRow).join(DataSetRow).order_by(RunRow.saved_at.desc())
            ):
                new = Evaluation(
                    data.sha256, run.data_sha256, data.name, data.size, run.saved_at.replace(tzinfo=UTC), {}
                )
                found.setdefault((data.sha256, run.data_sha256), new).runs.setdefault(
                    run.model, (run.key, run.method_sha256)
                )
        return list(found.values())

    def delete(self, evaluation: Evaluation) -> None:
        with self._database.session(writes=True) as session:
            session.execute(delete(RunRow).filter_by(data_set=evaluation.data_set, data_sha256=evaluation.data_sha256))
