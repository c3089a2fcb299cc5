"""The tables of the job queue, its workers, and the results of comparisons and backtests."""

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Integer,
    LargeBinary,
    Table,
    Text,
)

from tempocast.service.store.tables.base import Id, entity, metadata, owner

comparisons = entity(
    "comparisons",
    owner("dataset"),
    Column("spec", JSON, nullable=False),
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
    Column("held_until", Double),  # when the lease expires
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

# A backtest's results for each series. They are valid only once its job has succeeded.
backtest_series = Table(
    "backtest_series",
    metadata,
    owner("job", primary_key=True),
    Column("number", Integer, primary_key=True),
    owner("model"),
    Column("name", Text, nullable=False),
    Column("error_sums", LargeBinary, nullable=False),
    Column("cells", LargeBinary, nullable=False),
)
