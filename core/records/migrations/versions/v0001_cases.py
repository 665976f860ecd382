"""Patients, cases, originals, examinations and the site's classifiers."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "patients",
        sa.Column("key", sa.Integer, nullable=False),
        sa.Column("patient_id", sa.String, nullable=False),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("birth_date", sa.Date),
        sa.Column("sex", sa.String),
        sa.Column("height_cm", sa.Double),
        sa.Column("weight_kg", sa.Double),
        sa.Column("search_text", sa.String, nullable=False),
        sa.Column("last_saved_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_patients"),
        sa.UniqueConstraint("patient_id", name="uq_patients_patient_id"),
        sa.Index("ix_patients_last_saved_at", "last_saved_at"),
    )
    op.create_table(
        "cases",
        sa.Column("case_id", sa.String(32), nullable=False),
        sa.Column("patient_key", sa.Integer, nullable=False),
        sa.Column("content_key", sa.String(64), nullable=False),
        sa.Column("scan_sha256", sa.String(64), nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("taken_on", sa.Date, nullable=False),
        sa.Column("saved_at", sa.DateTime, nullable=False),
        sa.Column("stacked", sa.Boolean, nullable=False),
        *(sa.Column(name, sa.JSON, nullable=False) for name in ("request", "edits", "model_result", "result")),
        sa.Column("features", sa.LargeBinary),
        sa.PrimaryKeyConstraint("case_id", name="pk_cases"),
        sa.ForeignKeyConstraint(["patient_key"], ["patients.key"], name="fk_cases_patient_key"),
        sa.UniqueConstraint("patient_key", "scan_sha256", "version", name="uq_cases_patient_key"),
        sa.Index("ix_cases_timeline", "patient_key", "taken_on", "saved_at"),
    )
    op.create_table(
        "originals",
        sa.Column("case_id", sa.String(32), nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("sha256", sa.String(64), nullable=False),
        sa.Column("name", sa.String, nullable=False),
        sa.PrimaryKeyConstraint("case_id", "position", name="pk_originals"),
        sa.ForeignKeyConstraint(["case_id"], ["cases.case_id"], name="fk_originals_case_id"),
        sa.Index("ix_originals_sha256", "sha256"),
    )
    op.create_table(
        "examinations",
        sa.Column("key", sa.Integer, nullable=False),
        sa.Column("patient_key", sa.Integer, nullable=False),
        sa.Column("day", sa.Date, nullable=False),
        sa.Column("modality", sa.String, nullable=False),
        sa.Column("saved_at", sa.DateTime, nullable=False),
        sa.Column("examination", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_examinations"),
        sa.ForeignKeyConstraint(["patient_key"], ["patients.key"], name="fk_examinations_patient_key"),
        sa.Index("ix_examinations_patient_key", "patient_key"),
    )
    op.create_table(
        "classifiers",
        sa.Column("key", sa.Integer, nullable=False),
        sa.Column("saved_at", sa.DateTime, nullable=False),
        sa.Column("classifier", sa.String),
        sa.PrimaryKeyConstraint("key", name="pk_classifiers"),
    )
