"""Jobs, evaluations, timings, readings, accounts and the audit trail."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"
FORBIDDEN = {"audit": ("UPDATE", "DELETE"), "signatures": ("UPDATE",)}


def upgrade() -> None:
    op.create_table(
        "answers",
        sa.Column("key", sa.String(length=64), nullable=False),
        sa.Column("result", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_answers"),
    )
    op.create_table(
        "data_sets",
        sa.Column("sha256", sa.String(length=64), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("saved_at", sa.DateTime(), nullable=False),
        sa.Column("content", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("sha256", name="pk_data_sets"),
    )
    op.create_table(
        "jobs",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("place", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("title", sa.String(), nullable=False),
        sa.Column("order", sa.JSON(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("added_at", sa.DateTime(), nullable=False),
        sa.Column("done", sa.Integer(), nullable=False),
        sa.Column("total", sa.Integer(), nullable=False),
        sa.Column("message", sa.String(), nullable=False),
        sa.Column("lease", sa.String()),
        sa.Column("leased_until", sa.DateTime()),
        sa.Column("claims", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_jobs"),
    )
    op.create_index("ix_jobs_state", "jobs", ["state"])
    op.create_table(
        "measurements",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("saved_at", sa.DateTime(), nullable=False),
        sa.Column("content", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_measurements"),
    )
    op.create_table(
        "users",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("folded", sa.String(), nullable=False),
        sa.Column("full_name", sa.String(), nullable=False),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("password_hash", sa.String()),
        sa.Column("disabled", sa.Boolean(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("locked_until", sa.DateTime()),
        sa.PrimaryKeyConstraint("key", name="pk_users"),
        sa.UniqueConstraint("folded", name="uq_users_folded"),
    )
    op.create_table(
        "audit",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("actor", sa.String(), nullable=False),
        sa.Column("action", sa.String(), nullable=False),
        sa.Column("patient_key", sa.Integer()),
        sa.Column("case_id", sa.String()),
        sa.Column("detail", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["patient_key"], ["patients.key"], name="fk_audit_patient_key"),
        sa.PrimaryKeyConstraint("key", name="pk_audit"),
    )
    op.create_index("ix_audit_patient_key", "audit", ["patient_key"])
    op.create_table(
        "name_parts",
        sa.Column("part", sa.String().with_variant(sa.String(collation="C"), "postgresql"), nullable=False),
        sa.Column("patient_key", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["patient_key"], ["patients.key"], name="fk_name_parts_patient_key"),
        sa.PrimaryKeyConstraint("part", "patient_key", name="pk_name_parts"),
    )
    op.create_index("ix_name_parts_patient_key", "name_parts", ["patient_key"])
    op.create_table(
        "runs",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("data_set", sa.String(length=64), nullable=False),
        sa.Column("data_sha256", sa.String(length=64), nullable=False),
        sa.Column("method_sha256", sa.String(length=64), nullable=False),
        sa.Column("model", sa.String(), nullable=False),
        sa.Column("saved_at", sa.DateTime(), nullable=False),
        sa.Column("content", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["data_set"], ["data_sets.sha256"], name="fk_runs_data_set"),
        sa.PrimaryKeyConstraint("key", name="pk_runs"),
        sa.UniqueConstraint("data_set", "data_sha256", "method_sha256", name="uq_runs_data_set"),
    )
    op.create_table(
        "sign_ins",
        sa.Column("token_sha256", sa.String(length=64), nullable=False),
        sa.Column("user_key", sa.Integer(), nullable=False),
        sa.Column("began_at", sa.DateTime(), nullable=False),
        sa.Column("seen_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["user_key"], ["users.key"], name="fk_sign_ins_user_key"),
        sa.PrimaryKeyConstraint("token_sha256", name="pk_sign_ins"),
    )
    op.create_table(
        "clearances",
        sa.Column("case_id", sa.String(length=32), nullable=False),
        sa.Column("pixels_sha256", sa.String(length=64), nullable=False),
        sa.Column("clean", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["case_id"], ["cases.case_id"], name="fk_clearances_case_id"),
        sa.PrimaryKeyConstraint("case_id", name="pk_clearances"),
    )
    op.create_table(
        "readings",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("case_id", sa.String(length=32), nullable=False),
        sa.Column("reader", sa.String(), nullable=False),
        sa.Column("answer", sa.String(), nullable=False),
        sa.Column("note", sa.String(), nullable=False),
        sa.Column("blind", sa.Boolean(), nullable=False),
        sa.Column("read_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["case_id"], ["cases.case_id"], name="fk_readings_case_id"),
        sa.PrimaryKeyConstraint("key", name="pk_readings"),
    )
    op.create_index("ix_readings_case_id", "readings", ["case_id"])
    op.create_table(
        "signatures",
        sa.Column("case_id", sa.String(length=32), nullable=False),
        sa.Column("verdict", sa.String(), nullable=False),
        sa.Column("signer", sa.String(), nullable=False),
        sa.Column("note", sa.String(), nullable=False),
        sa.Column("signed_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["case_id"], ["cases.case_id"], name="fk_signatures_case_id"),
        sa.PrimaryKeyConstraint("case_id", name="pk_signatures"),
    )
    op.create_index("ix_signatures_signed_at", "signatures", ["signed_at"])
    op.create_table(
        "waiting",
        sa.Column("case_id", sa.String(length=32), nullable=False),
        sa.Column("modality", sa.String(), nullable=False),
        sa.Column("urgency", sa.Integer()),
        sa.Column("saved_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["case_id"], ["cases.case_id"], name="fk_waiting_case_id"),
        sa.PrimaryKeyConstraint("case_id", name="pk_waiting"),
    )
    op.create_index("ix_waiting_order", "waiting", ["urgency", "saved_at"])
    op.add_column("patients", sa.Column("listed", sa.Boolean(), server_default=sa.true(), nullable=False))
    op.add_column("patients", sa.Column("referral", sa.String(), server_default="none", nullable=False))
    op.add_column("patients", sa.Column("due_on", sa.Date()))
    op.create_index("ix_patients_due_on", "patients", ["due_on"])
    if op.get_bind().dialect.name == "sqlite":
        _for_sqlite()
    else:
        _for_postgresql()


def _for_sqlite() -> None:
    # Nothing could be signed before, so each scan's last version waits for that.
    op.execute(
        """INSERT INTO waiting (case_id, modality, saved_at)
        SELECT case_id, json_extract(result, '$.modality'), saved_at FROM cases AS own WHERE version = (
            SELECT max(version) FROM cases WHERE patient_key = own.patient_key AND scan_sha256 = own.scan_sha256
        )"""
    )
    for key, text in op.get_bind().execute(sa.text("SELECT key, search_text FROM patients")).all():
        parts = {word[start : start + 10] for word in text.replace(",", " ").split() for start in range(len(word))}
        for part in parts:
            op.get_bind().execute(sa.text("INSERT INTO name_parts VALUES (:part, :key)"), {"part": part, "key": key})
    for table, changes in FORBIDDEN.items():
        for change in changes:
            refuse = f"SELECT RAISE(ABORT, '{table} cannot be changed')"
            op.execute(f"CREATE TRIGGER {table}_no_{change.lower()} BEFORE {change} ON {table} BEGIN {refuse}; END")


def _for_postgresql() -> None:
    """No site was on PostgreSQL before this version, so there is nothing to fill in."""
    op.execute(
        "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS "
        "'BEGIN RAISE integrity_constraint_violation USING MESSAGE = TG_TABLE_NAME || '' cannot be changed''; END'"
    )
    for table, changes in FORBIDDEN.items():
        when = " OR ".join((*changes, "TRUNCATE"))
        op.execute(
            f"CREATE TRIGGER {table}_fixed BEFORE {when} ON {table} FOR EACH STATEMENT EXECUTE FUNCTION refuse()"
        )
