"""What all tables share. Ids are never reused, and instants are seconds since the epoch by the database's clock."""

from typing import Any

from sqlalchemy import BigInteger, Column, Double, ForeignKey, Integer, MetaData, Table
from sqlalchemy.schema import SchemaItem

from tempocast.service.store.database import Now

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

Id = BigInteger().with_variant(Integer, "sqlite")  # SQLite counts up only a column declared INTEGER


def entity(name: str, *items: SchemaItem) -> Table:
    """A table with an `id` and a `created_at`."""
    created_at = Column("created_at", Double, nullable=False, default=Now())
    return Table(name, metadata, Column("id", Id, primary_key=True), *items, created_at, sqlite_autoincrement=True)


def owner(name: str, *, table: str | None = None, primary_key: bool = False) -> Column[Any]:
    """A foreign key to the row that owns this one, and with which it is deleted."""
    key = ForeignKey(f"{table or name + 's'}.id", ondelete="CASCADE")
    return Column(f"{name}_id", Id, key, nullable=False, primary_key=primary_key, index=not primary_key)
