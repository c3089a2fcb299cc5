"""The initial tables. They are spelled out, since `store` describes the latest and this must never change."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _entity(name: str, *items: sa.schema.SchemaItem) -> None:
    created_at = sa.Column("created_at", sa.Double, nullable=False)
    op.create_table(name, sa.Column("id", ID, primary_key=True), *items, created_at, sqlite_autoincrement=True)


def _owner(name: str, *, primary_key: bool = False) -> sa.Column[int]:
    key = sa.ForeignKey(f"{name}s.id", ondelete="CASCADE")
    return sa.Column(f"{name}_id", ID, key, nullable=False, primary_key=primary_key, index=not primary_key)


def upgrade() -> None:
    _entity("generations", sa.Column("held_until", sa.Double, nullable=False))
    op.create_table(
        "workers",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("has_gpu", sa.Boolean, nullable=False),
        sa.Column("seen_at", sa.Double, nullable=False),
    )
    op.create_table(
        "chunks",
        _owner("generation", primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("slot", sa.BigInteger, primary_key=True),
        sa.Column("start", sa.BigInteger, nullable=False),
        sa.Column("length", sa.Integer, nullable=False),
        sa.Column("cells", sa.LargeBinary, nullable=False),
    )
    _entity(
        "datasets",
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("generation_id", ID, sa.ForeignKey("generations.id"), nullable=False, unique=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("layout", sa.Text, nullable=False),
        sa.Column("series", sa.Integer, nullable=False),
        sa.Column("periods", sa.BigInteger, nullable=False),
        sa.Column("arrived", sa.BigInteger, nullable=False),
        sa.Column("updated_at", sa.Double, nullable=False),
    )
    op.create_table(
        "series",
        _owner("generation", primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("start", sa.BigInteger, nullable=False),
        sa.Column("stop", sa.BigInteger, nullable=False),
        sa.Column("origin", sa.BigInteger),
        sa.Column("points", sa.BigInteger, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("corrected", sa.BigInteger, nullable=False),
        sa.Column("source_ids", sa.Text),
        sa.UniqueConstraint("generation_id", "name"),
    )
    _entity(
        "comparisons",
        _owner("dataset"),
        sa.Column("design", sa.JSON, nullable=False),
        sa.Column("entries", sa.JSON, nullable=False),
    )
    _entity(
        "models",
        sa.Column("name", sa.Text, nullable=False, unique=True),
        _owner("dataset"),
        sa.Column("settings", sa.JSON, nullable=False),
        sa.Column("serving", sa.Integer),
        sa.Column("unpinned", sa.Integer),
        sa.Column("tried", sa.Text),
        sa.Column("counted", sa.BigInteger, nullable=False),
        sa.Column("last_number", sa.Integer, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "receipts",
        _owner("dataset", primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False, index=True),
    )
    _entity(
        "jobs",
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("trigger", sa.Text, nullable=False),
        sa.Column("model_id", ID, sa.ForeignKey("models.id", ondelete="SET NULL"), index=True),
        sa.Column("model", sa.Text),
        sa.Column("comparison_id", ID, sa.ForeignKey("comparisons.id", ondelete="SET NULL"), index=True),
        sa.Column("arguments", sa.JSON, nullable=False),
        sa.Column("needs_gpu", sa.Boolean, nullable=False),
        sa.Column("status", sa.Text, nullable=False, index=True),
        sa.Column("progress", sa.Double, nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("version", sa.Integer),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("lease", sa.Text),
        sa.Column("held_until", sa.Double),
        sa.Column("started_at", sa.Double),
        sa.Column("finished_at", sa.Double),
        sa.Column("result", sa.Text),
    )
    _entity(
        "releases",
        _owner("model"),
        _owner("dataset"),
        sa.Column("version_id", ID, nullable=False),
        sa.Column("version", sa.Integer, index=True),
        sa.Column("calendar", sa.Text, nullable=False),
        sa.Column("bytes", sa.BigInteger, nullable=False),
    )
    _entity(
        "runs",
        _owner("model"),
        sa.Column("job_id", ID),
        sa.Column("outcome", sa.Text),
        sa.Column("reason", sa.Text),
        sa.Column("version", sa.Integer),
        sa.Column("verdict", sa.JSON),
    )
    op.create_table(
        "schedules",
        _owner("model", primary_key=True),
        sa.Column("cron", sa.Text),
        sa.Column("timezone", sa.Text, nullable=False),
        sa.Column("paused", sa.Boolean, nullable=False),
        sa.Column("next_run", sa.Double, index=True),
        sa.Column("after_rows", sa.BigInteger),
    )
    _entity(
        "tokens",
        sa.Column("digest", sa.Text, nullable=False, unique=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("scope", sa.Text, nullable=False),
        sa.Column("model_id", ID, sa.ForeignKey("models.id", ondelete="CASCADE"), index=True),
        sa.Column("revoked_at", sa.Double),
    )
    _entity(
        "versions",
        _owner("model"),
        _owner("dataset"),
        sa.Column("number", sa.Integer),
        sa.Column("lease", sa.Text, nullable=False),
        sa.Column("dataset_revision", sa.BigInteger, nullable=False),
        sa.Column("settings", sa.JSON, nullable=False),
        sa.UniqueConstraint("model_id", "number"),
    )
    op.create_table(
        "artifacts",
        _owner("version", primary_key=True),
        sa.Column("card", sa.Text, nullable=False),
        sa.Column("weights", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "backtested",
        _owner("job", primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        _owner("model"),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("tallies", sa.LargeBinary, nullable=False),
        sa.Column("cells", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "forecasts",
        _owner("version", primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("generation_id", ID, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("cells", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "issue_marks", _owner("version", primary_key=True), sa.Column("dataset_revision", sa.BigInteger, nullable=False)
    )
    op.create_table(
        "issued",
        sa.Column("model_id", ID, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("origin", sa.BigInteger, primary_key=True),
        sa.Column("version_id", ID, primary_key=True),
        _owner("release"),
        sa.Column("cells", sa.LargeBinary, nullable=False),
    )
