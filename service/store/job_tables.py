"""The tables of jobs and their results."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, ForeignKey, Integer, LargeBinary, Table, Text

from tempocast.service.store.schema import Id, entity, metadata, owner

comparisons = entity(
    "comparisons",
    owner("dataset"),
    Column("design", JSON, nullable=False),
    Column("entries", JSON, nullable=False),
)

jobs = entity(
    "jobs",
    Column("kind", Text, nullable=False),
    Column("trigger", Text, nullable=False),
    Column("model_id", Id, ForeignKey("models.id", ondelete="SET NULL"), index=True),
    Column("model", Text),  # the name, which outlives the model
    Column("comparison_id", Id, ForeignKey("comparisons.id", ondelete="SET NULL"), index=True),
    Column("arguments", JSON, nullable=False),
    Column("needs_gpu", Boolean, nullable=False, default=False),
    Column("status", Text, nullable=False, default="queued", index=True),
    Column("progress", Double, nullable=False, default=0),
    Column("error", Text),
    Column("version", Integer),
    Column("attempts", Integer, nullable=False, default=0),
    Column("lease", Text),  # set only while running; new for every claim
    Column("held_until", Double),
    Column("started_at", Double),
    Column("finished_at", Double),
    Column("result", Text),  # JSON: a trial's card, or a backtest's summary
)

workers = Table(
    "workers",
    metadata,
    Column("name", Text, primary_key=True),
    Column("has_gpu", Boolean, nullable=False),
    Column("seen_at", Double, nullable=False),
)

# Rows count once their job has succeeded.
backtested = Table(
    "backtested",
    metadata,
    owner("job", primary_key=True),
    Column("number", Integer, primary_key=True),
    owner("model"),
    Column("name", Text, nullable=False),
    Column("tallies", LargeBinary, nullable=False),
    Column("cells", LargeBinary, nullable=False),
)

# Forecasts that were kept together, and are pruned together. They outlive their version.
releases = entity(
    "releases",
    owner("model"),
    owner("dataset"),
    Column("version_id", Id, nullable=False),
    Column("version", Integer, index=True),  # its number; null until it has served
    Column("calendar", Text, nullable=False),
    Column("bytes", BigInteger, nullable=False),
)

issued = Table(
    "issued",
    metadata,
    Column("model_id", Id, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("origin", BigInteger, primary_key=True),
    Column("version_id", Id, primary_key=True),
    owner("release"),
    Column("cells", LargeBinary, nullable=False),
)

# The revision of its dataset up to which a version's forecasts have been kept.
issue_marks = Table(
    "issue_marks",
    metadata,
    owner("version", primary_key=True),
    Column("dataset_revision", BigInteger, nullable=False),
)
