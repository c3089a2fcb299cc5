"""The tables. Ids are never reused, and instants are seconds since the epoch by the database's clock."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)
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


def _entity(name: str, *items: SchemaItem) -> Table:
    created_at = Column("created_at", Double, nullable=False, default=Now())
    return Table(name, metadata, Column("id", Id, primary_key=True), *items, created_at, sqlite_autoincrement=True)


def _owner(name: str, *, primary_key: bool = False) -> Column[Any]:
    key = ForeignKey(f"{name}s.id", ondelete="CASCADE")
    return Column(f"{name}_id", Id, key, nullable=False, primary_key=primary_key, index=not primary_key)


# One upload and the appends to it. Nobody reads it until a dataset points at it.
generations = _entity("generations", Column("held_until", Double, nullable=False))

datasets = _entity(
    "datasets",
    Column("name", Text, nullable=False, unique=True),
    Column("generation_id", Id, ForeignKey("generations.id"), nullable=False, unique=True),
    Column("revision", BigInteger, nullable=False),  # counts the writes that changed something
    Column("layout", Text, nullable=False),
    Column("series", Integer, nullable=False),
    Column("periods", BigInteger, nullable=False),  # of all series together
    Column("updated_at", Double, nullable=False, default=Now(), onupdate=Now()),
)

series = Table(
    "series",
    metadata,
    _owner("generation", primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("name", Text, nullable=False),
    Column("start", BigInteger, nullable=False),
    Column("stop", BigInteger, nullable=False),
    Column("origin", BigInteger),  # the position of the last value of y, an unfinished sum aside
    Column("points", BigInteger, nullable=False),  # values of y
    Column("revision", BigInteger, nullable=False),  # the dataset's, at the last change to this series
    Column("corrected", BigInteger, nullable=False),  # the same, for the last change at or before its origin
    Column("source_ids", Text),  # JSON: the series' value in each id column of the file
    UniqueConstraint("generation_id", "name"),
)

chunks = Table(
    "chunks",
    metadata,
    _owner("generation", primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("slot", BigInteger, primary_key=True),
    Column("start", BigInteger, nullable=False),
    Column("length", Integer, nullable=False),
    Column("cells", LargeBinary, nullable=False),  # little-endian float64: y, then each covariate
)

receipts = Table(
    "receipts",
    metadata,
    _owner("dataset", primary_key=True),
    Column("key", Text, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("created_at", Double, nullable=False, default=Now(), index=True),
)

models = _entity(
    "models",
    Column("name", Text, nullable=False, unique=True),
    _owner("dataset"),
    Column("settings", JSON, nullable=False),
    Column("serving", Integer),  # a version's number
    Column("last_number", Integer, nullable=False, default=0),
    Column("revision", BigInteger, nullable=False, default=0),  # counts changes to this row
)

versions = _entity(
    "versions",
    _owner("model"),
    _owner("dataset"),
    Column("number", Integer),  # null until its job commits
    Column("lease", Text, nullable=False),  # of the attempt that made it
    Column("dataset_revision", BigInteger, nullable=False),
    Column("settings", JSON, nullable=False),
    UniqueConstraint("model_id", "number"),
)

artifacts = Table(
    "artifacts",
    metadata,
    _owner("version", primary_key=True),
    Column("card", Text, nullable=False),
    Column("weights", LargeBinary, nullable=False),
)

# A cache: a row counts only while its generation and revision are those of the series.
forecasts = Table(
    "forecasts",
    metadata,
    _owner("version", primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("generation_id", Id, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("cells", LargeBinary, nullable=False),
)

jobs = _entity(
    "jobs",
    Column("kind", Text, nullable=False),
    Column("trigger", Text, nullable=False),
    Column("model_id", Id, ForeignKey("models.id", ondelete="SET NULL"), index=True),
    Column("model", Text, nullable=False),  # the name, which outlives the model
    Column("arguments", JSON, nullable=False),
    Column("status", Text, nullable=False, default="queued", index=True),
    Column("progress", Double, nullable=False, default=0),
    Column("error", Text),
    Column("version", Integer),
    Column("attempts", Integer, nullable=False, default=0),
    Column("lease", Text),  # set only while running; new for every claim
    Column("held_until", Double),
    Column("started_at", Double),
    Column("finished_at", Double),
)

schedules = Table(
    "schedules",
    metadata,
    _owner("model", primary_key=True),
    Column("cron", Text, nullable=False),
    Column("timezone", Text, nullable=False),
    Column("paused", Boolean, nullable=False),
    Column("next_run", Double, index=True),
    Column("last_run", Double),
    Column("last_outcome", Text),
)
