"""Adds the undo log, gives each series its own partial period, and ties idempotency keys to their data."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _owner(name: str) -> sa.Column[int]:
    return sa.Column(f"{name}_id", ID, sa.ForeignKey(f"{name}s.id", ondelete="CASCADE"), primary_key=True)


def upgrade() -> None:
    _add_undo_log()
    _add_series_ends()
    _move_idempotency_keys()


def _add_undo_log() -> None:
    counts = ("periods", "values_received", "added", "changed", "removed", "bytes")
    op.create_table(
        "writes",
        _owner("dataset"),
        sa.Column("revision", sa.BigInteger, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("generation_id", ID, sa.ForeignKey("generations.id"), nullable=False, index=True),
        sa.Column("schema_json", sa.Text, nullable=False),
        sa.Column("series", sa.Integer, nullable=False),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in counts),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    op.create_table(
        "patches",
        _owner("dataset"),
        sa.Column("revision", sa.BigInteger, primary_key=True),
        sa.Column("part", sa.Integer, primary_key=True),
        *(sa.Column(name, sa.LargeBinary, nullable=False) for name in ("entries", "mask", "cells")),
    )


def _add_series_ends() -> None:
    op.add_column("series", sa.Column("partial", sa.BigInteger))
    op.add_column("series", sa.Column("tail", sa.LargeBinary))
    connection = op.get_bind()
    mark = sa.text("UPDATE series SET partial = :at WHERE generation_id = :id AND start <= :at AND :at < stop")
    schemas = sa.text("SELECT generation_id, schema_json FROM datasets WHERE schema_json LIKE '%unfinished%'")
    for generation_id, schema in connection.execute(schemas).all():
        if (position := json.loads(schema).get("unfinished")) is not None:
            connection.execute(mark, {"at": position, "id": generation_id})


def _move_idempotency_keys() -> None:
    """A key that is older than its dataset's generation was for rows that a replacement has since removed."""
    op.execute(
        "CREATE TABLE moved_keys AS SELECT d.generation_id, k.key, k.digest, k.created_at FROM idempotency_keys k "
        "JOIN datasets d ON d.id = k.dataset_id JOIN generations g ON g.id = d.generation_id "
        "WHERE k.created_at >= g.created_at"
    )
    op.drop_table("idempotency_keys")
    op.create_table(
        "idempotency_keys",
        _owner("generation"),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("revision", sa.BigInteger, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("intact", sa.Boolean, nullable=False),
        sa.Column("spans", sa.LargeBinary),
        sa.Column("created_at", sa.Double, nullable=False, index=True),
    )
    op.execute(
        "INSERT INTO idempotency_keys SELECT generation_id, key, 0, digest, true, NULL, created_at FROM moved_keys"
    )
    op.drop_table("moved_keys")
