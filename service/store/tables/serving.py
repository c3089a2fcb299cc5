"""The tables of stored forecasts: the cache of the latest ones, and the log of all that were issued."""

from sqlalchemy import (
    BigInteger,
    Column,
    Integer,
    LargeBinary,
    Table,
    Text,
)

from tempocast.service.store.tables.base import Id, entity, metadata, owner

# A row is valid only while its generation and revision are those of the series.
forecast_cache = Table(
    "forecast_cache",
    metadata,
    owner("version", primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("generation_id", Id, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("cells", LargeBinary, nullable=False),
)

# Forecasts that were logged together, and are pruned together. They outlive their version.
log_batches = entity(
    "log_batches",
    owner("model"),
    owner("dataset"),
    Column("version_id", Id, nullable=False),
    Column("version", Integer, index=True),  # its number; null until it has served
    Column("calendar", Text, nullable=False),
    Column("bytes", BigInteger, nullable=False),
)

forecast_log = Table(
    "forecast_log",
    metadata,
    Column("model_id", Id, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("origin", BigInteger, primary_key=True),
    Column("version_id", Id, primary_key=True),
    owner("batch", table="log_batches"),
    Column("cells", LargeBinary, nullable=False),
)

# The revision of its dataset up to which a version's forecasts have been logged.
log_watermarks = Table(
    "log_watermarks",
    metadata,
    owner("version", primary_key=True),
    Column("dataset_revision", BigInteger, nullable=False),
)
