"""Timings and parity checks, as they are stored and shown."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter
from sqlalchemy import select

from ..assessment import Value
from ..records.database import Database, now
from ..records.tables import MeasurementRow
from ..result import ModelUsed
from .health import Condition, Identity
from .log import Backend, Operator, Times

MOST_LISTED = 500
INFERENCE_ONLY = "These times are of inference alone. The source's 4 s were for its whole process, and are quoted."


class _Measurement(Value):
    device: Identity
    model: ModelUsed
    asked: Backend
    ran_on: str
    program: str
    program_sha256: str | None
    at: datetime = Field(default_factory=lambda: datetime.now().astimezone())


class Timing(_Measurement):
    kind: Literal["timing"] = "timing"
    sweep: str
    threads: int
    times: Times
    operators: tuple[Operator, ...] = ()
    before: Condition = Condition()
    after: Condition = Condition()

    @property
    def throttled(self) -> bool:
        return self.before.is_hot or self.after.is_hot

    @property
    def drain_mah(self) -> float | None:
        """Of the whole device during the run, and only off the charger."""
        charges = [
            each.charge_uah for each in (self.before, self.after) if each.plugged_in is False and each.charge_uah
        ]
        return (charges[0] - charges[1]) / 1000 if len(charges) == 2 else None

    def line(self) -> dict[str, object]:
        flat = self.model_dump(mode="json", exclude={"times", "kind"}) | self.times.model_dump()
        return flat | {
            "throttled": self.throttled,
            "drain_mah": self.drain_mah,
            "emulated": self.device.emulated,
            "inference_only": True,
        }


class Parity(_Measurement):
    """It names no image."""

    kind: Literal["parity"] = "parity"
    cases: int
    same: int
    largest_difference: float | None
    """Between any output there and here, in the output's own unit: a logit, an offset or a feature.

    None for not a number.
    """
    differing_on: tuple[str, ...] = ()


_EITHER: TypeAdapter[Timing | Parity] = TypeAdapter(Annotated[Timing | Parity, Field(discriminator="kind")])


def save(database: Database, measurement: Timing | Parity) -> None:
    with database.session(writes=True) as session:
        session.add(MeasurementRow(saved_at=now(), content=measurement.model_dump_json()))


def stored(database: Database) -> list[Timing | Parity]:
    """Latest first."""
    with database.session() as session:
        rows = session.scalars(select(MeasurementRow.content).order_by(MeasurementRow.key.desc()).limit(MOST_LISTED))
        return list(map(_EITHER.validate_json, rows))


def timing_rows(timings: Sequence[Timing]) -> list[tuple[str | float | None, ...]]:
    """With a header."""

    def row(each: Timing) -> tuple[str | float | None, ...]:
        times = each.times
        figures = (
            times.startup_ms,
            times.first_ms,
            times.median_ms,
            times.mean_ms,
            times.p95_ms,
            times.std_ms,
            times.memory_mb,
        )
        rounded = (None if value is None else round(value, 1) for value in figures)
        return (
            each.device.name,
            each.model.name,
            each.ran_on,
            each.threads,
            *rounded,
            times.runs,
            each.drain_mah,
            "throttled" * each.throttled,
        )

    header = (
        "Device",
        "Model",
        "Ran on",
        "Threads",
        "Start-up ms",
        "First ms",
        "Median ms",
        "Mean ms",
        "p95 ms",
        "SD ms",
        "MB",
        "Runs",
        "mAh",
        "Heat",
    )
    return [header, *map(row, timings)]


def parity_rows(checks: Sequence[Parity]) -> list[tuple[str, ...]]:
    """With a header."""

    def row(each: Parity) -> tuple[str, ...]:
        largest = "not a number" if each.largest_difference is None else f"{each.largest_difference:.3g}"
        return (
            each.device.model + " (emulated)" * each.device.emulated,
            each.model.name,
            each.ran_on,
            largest,
            f"{each.same} of {each.cases}",
            ", ".join(each.differing_on),
        )

    return [("Device", "Model", "Ran on", "Largest difference", "Same result", "Differs on"), *map(row, checks)]
