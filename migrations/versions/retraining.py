"""Keys and links, pins, schedules by rows, and the record of scheduled runs."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("datasets", sa.Column("arrived", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("models", sa.Column("unpinned", sa.Integer()))
    op.add_column("models", sa.Column("tried", sa.Text()))
    op.add_column("models", sa.Column("counted", sa.BigInteger(), nullable=False, server_default="0"))
    with op.batch_alter_table("schedules") as schedules:
        schedules.alter_column("cron", existing_type=sa.Text(), nullable=True)
        schedules.add_column(sa.Column("after_rows", sa.BigInteger()))
        schedules.drop_column("last_run")
        schedules.drop_column("last_outcome")
    op.create_table(
        "runs",
        sa.Column("id", ID, nullable=False),
        sa.Column("model_id", ID, nullable=False),
        sa.Column("job_id", ID),
        sa.Column("outcome", sa.Text()),
        sa.Column("reason", sa.Text()),
        sa.Column("version", sa.Integer()),
        sa.Column("verdict", sa.JSON()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name=op.f("fk_runs_model_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_runs")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_runs_model_id"), "runs", ["model_id"])
    op.create_table(
        "tokens",
        sa.Column("id", ID, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("model_id", ID),
        sa.Column("revoked_at", sa.Double()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name=op.f("fk_tokens_model_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_tokens")),
        sa.UniqueConstraint("digest", name=op.f("uq_tokens_digest")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_tokens_model_id"), "tokens", ["model_id"])
