"""The database's tables. A change here needs a migration in `migrations/versions`."""

from datetime import date, datetime
from typing import Any

from sqlalchemy import JSON, ForeignKey, Index, MetaData, String, UniqueConstraint, true
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

NAMES = {
    "pk": "pk_%(table_name)s",
    "fk": "fk_%(table_name)s_%(column_0_name)s",
    "uq": "uq_%(table_name)s_%(column_0_name)s",
    "ix": "ix_%(table_name)s_%(column_0_name)s",
}


class Base(DeclarativeBase):
    metadata = MetaData(naming_convention=NAMES)


class PatientRow(Base):
    __tablename__ = "patients"
    key: Mapped[int] = mapped_column(primary_key=True)
    patient_id: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    birth_date: Mapped[date | None]
    sex: Mapped[str | None]
    height_cm: Mapped[float | None]
    weight_kg: Mapped[float | None]
    search_text: Mapped[str]
    """The ID and name without case or accents."""
    last_saved_at: Mapped[datetime] = mapped_column(index=True)
    listed: Mapped[bool] = mapped_column(default=True, server_default=true())
    """False for the row that holds unfiled scans, and for the empty row of a patient who was merged or erased."""
    referral: Mapped[str] = mapped_column(default="none", server_default="none")
    due_on: Mapped[date | None] = mapped_column(index=True)


class NamePartRow(Base):
    """Each word of a patient's search text, from each of its letters on."""

    __tablename__ = "name_parts"
    part: Mapped[str] = mapped_column(String().with_variant(String(collation="C"), "postgresql"), primary_key=True)
    patient_key: Mapped[int] = mapped_column(ForeignKey("patients.key"), primary_key=True, index=True)


class CaseRow(Base):
    """Times are UTC."""

    __tablename__ = "cases"
    __table_args__ = (
        Index("ix_cases_timeline", "patient_key", "taken_on", "saved_at"),
        UniqueConstraint("patient_key", "scan_sha256", "version"),
    )
    case_id: Mapped[str] = mapped_column(String(32), primary_key=True)
    patient_key: Mapped[int] = mapped_column(ForeignKey("patients.key"))
    scan_sha256: Mapped[str] = mapped_column(String(64))
    version: Mapped[int]
    content_key: Mapped[str] = mapped_column(String(64))
    """A hash of the model and of all that the user gave, so that saving the same again stores nothing."""
    taken_on: Mapped[date]
    saved_at: Mapped[datetime]
    stacked: Mapped[bool]
    request: Mapped[dict[str, Any]] = mapped_column(JSON)
    edits: Mapped[dict[str, Any]] = mapped_column(JSON)
    model_result: Mapped[dict[str, Any]] = mapped_column(JSON)
    result: Mapped[dict[str, Any]] = mapped_column(JSON)
    features: Mapped[bytes | None]
    """The model's pooled features, as little-endian float32."""
    patient: Mapped[PatientRow] = relationship(lazy="selectin")
    signature: Mapped["SignatureRow | None"] = relationship(lazy="selectin")
    readings: Mapped[list["ReadingRow"]] = relationship(lazy="selectin", order_by="ReadingRow.key")
    originals: Mapped[list["OriginalRow"]] = relationship(order_by="OriginalRow.position")


class OriginalRow(Base):
    __tablename__ = "originals"
    case_id: Mapped[str] = mapped_column(ForeignKey("cases.case_id"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    sha256: Mapped[str] = mapped_column(String(64), index=True)
    name: Mapped[str]


class WaitingRow(Base):
    """A scan's last version, for as long as nobody has signed it."""

    __tablename__ = "waiting"
    __table_args__ = (Index("ix_waiting_order", "urgency", "saved_at"),)
    case_id: Mapped[str] = mapped_column(ForeignKey("cases.case_id"), primary_key=True)
    modality: Mapped[str]
    urgency: Mapped[int | None]
    """None until it is first listed, for a case from before there was a worklist."""
    saved_at: Mapped[datetime]
    case: Mapped[CaseRow] = relationship(lazy="selectin")


class SignatureRow(Base):
    __tablename__ = "signatures"
    case_id: Mapped[str] = mapped_column(ForeignKey("cases.case_id"), primary_key=True)
    verdict: Mapped[str]
    signer: Mapped[str]
    note: Mapped[str]
    signed_at: Mapped[datetime] = mapped_column(index=True)


class ReadingRow(Base):
    __tablename__ = "readings"
    key: Mapped[int] = mapped_column(primary_key=True)
    case_id: Mapped[str] = mapped_column(ForeignKey("cases.case_id"), index=True)
    reader: Mapped[str]
    answer: Mapped[str]
    note: Mapped[str]
    blind: Mapped[bool]
    read_at: Mapped[datetime]


class ClearanceRow(Base):
    """A person has looked at the pixels that an export for research would hold."""

    __tablename__ = "clearances"
    case_id: Mapped[str] = mapped_column(ForeignKey("cases.case_id"), primary_key=True)
    pixels_sha256: Mapped[str] = mapped_column(String(64))
    clean: Mapped[bool]


class ExaminationRow(Base):
    """What the clinician recorded for a day and a modality. Rows are only added, and the latest one counts."""

    __tablename__ = "examinations"
    key: Mapped[int] = mapped_column(primary_key=True)
    patient_key: Mapped[int] = mapped_column(ForeignKey("patients.key"), index=True)
    day: Mapped[date]
    modality: Mapped[str]
    saved_at: Mapped[datetime]
    examination: Mapped[dict[str, Any]] = mapped_column(JSON)


class ClassifierRow(Base):
    """The site's classifier of cholecystitis. Rows are only added, and the latest one counts."""

    __tablename__ = "classifiers"
    key: Mapped[int] = mapped_column(primary_key=True)
    saved_at: Mapped[datetime]
    classifier: Mapped[str | None]
    """JSON. None where the site stopped using one."""


class JobRow(Base):
    __tablename__ = "jobs"
    key: Mapped[int] = mapped_column(primary_key=True)
    place: Mapped[str]
    kind: Mapped[str]
    title: Mapped[str]
    order: Mapped[dict[str, Any]] = mapped_column(JSON)
    state: Mapped[str] = mapped_column(index=True)
    added_at: Mapped[datetime]
    done: Mapped[int] = mapped_column(default=0)
    total: Mapped[int] = mapped_column(default=0)
    message: Mapped[str] = mapped_column(default="")
    lease: Mapped[str | None]
    leased_until: Mapped[datetime | None]
    claims: Mapped[int] = mapped_column(default=0)
    """How many workers have taken it up since it last got further."""


class DataSetRow(Base):
    """A list of labelled files. The files stay where they are."""

    __tablename__ = "data_sets"
    sha256: Mapped[str] = mapped_column(String(64), primary_key=True)
    name: Mapped[str]
    size: Mapped[int]
    saved_at: Mapped[datetime]
    content: Mapped[str] = mapped_column(deferred=True)
    """JSON, of which `sha256` is the hash."""


class AnswerRow(Base):
    """What a model said of a scan, so that no evaluation computes it again."""

    __tablename__ = "answers"
    key: Mapped[str] = mapped_column(String(64), primary_key=True)
    result: Mapped[str]


class RunRow(Base):
    """One model's evaluation on one data set."""

    __tablename__ = "runs"
    __table_args__ = (UniqueConstraint("data_set", "data_sha256", "method_sha256"),)
    key: Mapped[int] = mapped_column(primary_key=True)
    data_set: Mapped[str] = mapped_column(ForeignKey("data_sets.sha256"))
    data_sha256: Mapped[str] = mapped_column(String(64))
    """Of the labels, and of the bytes of every image and mask."""
    method_sha256: Mapped[str] = mapped_column(String(64))
    """Of the model's files, its settings and the program."""
    model: Mapped[str]
    saved_at: Mapped[datetime]
    content: Mapped[str] = mapped_column(deferred=True)


class MeasurementRow(Base):
    """A timing or a parity check."""

    __tablename__ = "measurements"
    key: Mapped[int] = mapped_column(primary_key=True)
    saved_at: Mapped[datetime]
    content: Mapped[str]


class UserRow(Base):
    __tablename__ = "users"
    key: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    folded: Mapped[str] = mapped_column(unique=True)
    full_name: Mapped[str]
    role: Mapped[str]
    password_hash: Mapped[str | None]
    """Argon2. None for a user who signs in through OIDC."""
    disabled: Mapped[bool] = mapped_column(default=False)
    failures: Mapped[int] = mapped_column(default=0)
    locked_until: Mapped[datetime | None]


class SignInRow(Base):
    __tablename__ = "sign_ins"
    token_sha256: Mapped[str] = mapped_column(String(64), primary_key=True)
    user_key: Mapped[int] = mapped_column(ForeignKey("users.key"))
    began_at: Mapped[datetime]
    seen_at: Mapped[datetime]


class AuditRow(Base):
    __tablename__ = "audit"
    key: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime]
    actor: Mapped[str]
    action: Mapped[str]
    patient_key: Mapped[int | None] = mapped_column(ForeignKey("patients.key"), index=True)
    case_id: Mapped[str | None]
    detail: Mapped[str]
    patient: Mapped[PatientRow | None] = relationship()
