"""Renames tables and columns to say what they hold. No row changes.

SQLite cannot rename a constraint without copying its table, so there the primary and foreign keys of the renamed
tables keep their old names.
"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

TABLES = {
    "receipts": "idempotency_keys",
    "backtested": "backtest_series",
    "forecasts": "forecast_cache",
    "issued": "forecast_log",
    "releases": "log_batches",
    "issue_marks": "log_watermarks",
}
COLUMNS = [
    ("datasets", "layout", "schema_json"),
    ("datasets", "arrived", "values_received"),
    ("models", "unpinned", "pending_version"),
    ("models", "tried", "last_fingerprint"),
    ("models", "counted", "values_at_training"),
    ("comparisons", "design", "spec"),
    ("backtest_series", "tallies", "error_sums"),
    ("forecast_log", "release_id", "batch_id"),
]


def upgrade() -> None:
    for old, new in TABLES.items():
        op.rename_table(old, new)
    for table, old, new in COLUMNS:
        op.execute(f"ALTER TABLE {table} RENAME COLUMN {old} TO {new}")
    is_sqlite, inspector = op.get_bind().dialect.name == "sqlite", sa.inspect(op.get_bind())
    for table in TABLES.values():
        for index in inspector.get_indexes(table):
            columns = [str(column) for column in index["column_names"]]
            name = "_".join(["ix", table, *columns])
            if is_sqlite:
                op.drop_index(str(index["name"]))
                op.create_index(name, table, columns)
            else:
                op.execute(f"ALTER INDEX {index['name']} RENAME TO {name}")
        if not is_sqlite:
            names = {
                key["name"]: f"fk_{table}_{key['constrained_columns'][0]}" for key in inspector.get_foreign_keys(table)
            }
            names[inspector.get_pk_constraint(table)["name"]] = f"pk_{table}"
            for before, after in names.items():
                op.execute(f"ALTER TABLE {table} RENAME CONSTRAINT {before} TO {after}")
    if not is_sqlite:
        op.execute("ALTER SEQUENCE releases_id_seq RENAME TO log_batches_id_seq")
