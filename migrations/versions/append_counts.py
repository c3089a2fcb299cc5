"""Counts a dataset's appends apart from its revision, which undos and removals raise too.

The counts start from the revisions, so the same series stay retired.
"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

COUNTS = [
    ("datasets", "appends", "revision"),
    ("writes", "appends", "revision - 1"),
    ("series", "last_append", "revision"),
]


def upgrade() -> None:
    for table, column, start in COUNTS:
        op.add_column(table, sa.Column(column, sa.BigInteger, nullable=False, server_default="0"))
        op.execute(f"UPDATE {table} SET {column} = {start}")
