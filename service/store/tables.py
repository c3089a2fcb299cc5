"""The tables of datasets and models."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Integer,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
)

from tempocast.service.store.database import Now
from tempocast.service.store.schema import Id, entity, metadata, owner

# One upload and the appends to it. Nobody reads it until a dataset points at it.
generations = entity("generations", Column("held_until", Double, nullable=False))

datasets = entity(
    "datasets",
    Column("name", Text, nullable=False, unique=True),
    Column("generation_id", Id, ForeignKey("generations.id"), nullable=False, unique=True),
    Column("revision", BigInteger, nullable=False),  # counts the writes that changed something
    Column("layout", Text, nullable=False),
    Column("series", Integer, nullable=False),
    Column("periods", BigInteger, nullable=False),  # of all series together
    Column("arrived", BigInteger, nullable=False, default=0),  # counts values of y written where there was none
    Column("updated_at", Double, nullable=False, default=Now(), onupdate=Now()),
)

series = Table(
    "series",
    metadata,
    owner("generation", primary_key=True),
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
    owner("generation", primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("slot", BigInteger, primary_key=True),
    Column("start", BigInteger, nullable=False),
    Column("length", Integer, nullable=False),
    Column("cells", LargeBinary, nullable=False),  # little-endian float64: y, then each covariate
)

receipts = Table(
    "receipts",
    metadata,
    owner("dataset", primary_key=True),
    Column("key", Text, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("created_at", Double, nullable=False, default=Now(), index=True),
)

models = entity(
    "models",
    Column("name", Text, nullable=False, unique=True),
    owner("dataset"),
    Column("settings", JSON, nullable=False),
    Column("serving", Integer),  # a version's number
    Column("unpinned", Integer),  # set while `serving` is pinned: the number that would serve otherwise
    Column("tried", Text),  # a digest of the data and settings of the last training that was not cut short
    Column("counted", BigInteger, nullable=False, default=0),  # the dataset's `arrived` at the last training
    Column("last_number", Integer, nullable=False, default=0),
    Column("revision", BigInteger, nullable=False, default=0),  # counts changes to this row
)

versions = entity(
    "versions",
    owner("model"),
    owner("dataset"),
    Column("number", Integer),  # null until its job commits
    Column("lease", Text, nullable=False),  # of the attempt that made it
    Column("dataset_revision", BigInteger, nullable=False),
    Column("settings", JSON, nullable=False),
    UniqueConstraint("model_id", "number"),
)
IS_SERVING = (versions.c.model_id == models.c.id) & (versions.c.number == models.c.serving)

artifacts = Table(
    "artifacts",
    metadata,
    owner("version", primary_key=True),
    Column("card", Text, nullable=False),
    Column("weights", LargeBinary, nullable=False),
)

# A cache: a row counts only while its generation and revision are those of the series.
forecasts = Table(
    "forecasts",
    metadata,
    owner("version", primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("generation_id", Id, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("cells", LargeBinary, nullable=False),
)

schedules = Table(
    "schedules",
    metadata,
    owner("model", primary_key=True),
    Column("cron", Text),
    Column("timezone", Text, nullable=False),
    Column("paused", Boolean, nullable=False),
    Column("next_run", Double, index=True),
    Column("after_rows", BigInteger),
)

runs = entity(
    "runs",
    owner("model"),
    Column("job_id", Id),  # the job's record may go first
    Column("outcome", Text),  # null until its job has succeeded
    Column("reason", Text),
    Column("version", Integer),
    Column("verdict", JSON),
)

# API keys, and, with a model, read-only links.
tokens = entity(
    "tokens",
    Column("digest", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False),
    Column("scope", Text, nullable=False),  # a key's read, write or admin; a link's forecast or table
    Column("model_id", Id, ForeignKey("models.id", ondelete="CASCADE"), index=True),
    Column("revoked_at", Double),
)
