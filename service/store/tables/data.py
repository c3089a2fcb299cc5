"""The tables of datasets: their series, their values, their undo log, and the idempotency keys of appends."""

from sqlalchemy import (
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
from tempocast.service.store.tables.base import Id, entity, metadata, owner

# The data of one upload and of the appends to it. Nobody reads it until a dataset points at it.
generations = entity("generations", Column("held_until", Double, nullable=False))

datasets = entity(
    "datasets",
    Column("name", Text, nullable=False, unique=True),
    Column("generation_id", Id, ForeignKey("generations.id"), nullable=False, unique=True),
    Column("revision", BigInteger, nullable=False),  # counts the writes that changed something
    Column("schema_json", Text, nullable=False),  # a DatasetSchema
    Column("series", Integer, nullable=False),
    Column("periods", BigInteger, nullable=False),  # of all series together
    Column("values_received", BigInteger, nullable=False, default=0),  # counts values of y written where there was none
    Column("appends", BigInteger, nullable=False, server_default="0"),  # since its upload, less those undone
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
    Column("origin", BigInteger),  # the position of the last value of y, not counting a partial period
    Column("points", BigInteger, nullable=False),  # how many values of y it has
    Column("revision", BigInteger, nullable=False),  # the dataset's, at the last change to this series
    Column("corrected", BigInteger, nullable=False),  # the revision of the last change at or before its origin
    Column("partial", BigInteger),  # the position of a last sum whose period is unfinished
    Column("tail", LargeBinary),  # for sums and zero fill: how its last rows came. See `forecasting.datasets.tails`
    Column("last_append", BigInteger, nullable=False, server_default="0"),  # the dataset's `appends` at its last one
    Column("source_ids", Text),  # JSON: the series' value in each id column of the file
    UniqueConstraint("generation_id", "name"),
)

# A series' values, in pieces of at most `chunks.SLOT` periods.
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

# The undo log. A row is one write, with the dataset's columns as they were before it.
writes = Table(
    "writes",
    metadata,
    owner("dataset", primary_key=True),
    Column("revision", BigInteger, primary_key=True),  # that the write made
    Column("kind", Text, nullable=False),
    Column("generation_id", Id, ForeignKey("generations.id"), nullable=False, index=True),
    Column("schema_json", Text, nullable=False),
    Column("series", Integer, nullable=False),
    Column("periods", BigInteger, nullable=False),
    Column("values_received", BigInteger, nullable=False),
    Column("appends", BigInteger, nullable=False, server_default="0"),
    *(Column(count, BigInteger, nullable=False) for count in ("added", "changed", "removed")),
    Column("bytes", BigInteger, nullable=False),  # of its patches, or of the generation that it replaced
    Column("created_at", Double, nullable=False, default=Now()),
)

# What a write overwrote in a block of series. See `forecasting.datasets.journal`.
patches = Table(
    "patches",
    metadata,
    owner("dataset", primary_key=True),
    Column("revision", BigInteger, primary_key=True),
    Column("part", Integer, primary_key=True),
    *(Column(name, LargeBinary, nullable=False) for name in ("entries", "mask", "cells")),
)

# A digest of each append that came with an idempotency key, so that a retry is recognised.
idempotency_keys = Table(
    "idempotency_keys",
    metadata,
    owner("generation", primary_key=True),
    Column("key", Text, primary_key=True),
    Column("revision", BigInteger, primary_key=True),  # from which this row holds
    Column("digest", Text, nullable=False),
    Column("intact", Boolean, nullable=False),  # false once some of its rows have been removed
    Column("spans", LargeBinary),  # int64 (number, start, stop) of the rows that are left; null where unknown
    Column("created_at", Double, nullable=False, default=Now(), index=True),
)
