"""The tables of the model registry: models, their trained versions, and their retraining schedules."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Integer,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
    false,
)

from tempocast.service.store.tables.base import Id, entity, metadata, owner

models = entity(
    "models",
    Column("name", Text, nullable=False, unique=True),
    # The definition of the version that serves, or that would without a pin. Before the first, the last one given.
    owner("dataset"),
    Column("settings", JSON, nullable=False),
    Column("serving", Integer),  # the number of the version that serves
    Column("pinned", Boolean, nullable=False, server_default=false()),
    # A digest of the data and settings of the last training that ran to its end.
    Column("last_fingerprint", Text),
    # The dataset's `values_received` at the last training.
    Column("values_at_training", BigInteger, nullable=False, default=0),
    Column("last_number", Integer, nullable=False, default=0),  # the highest that a version has had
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
    Column("rolled_back", Boolean, nullable=False, server_default=false()),  # so removing a pin does not serve it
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

# One firing of a schedule.
runs = entity(
    "runs",
    owner("model"),
    Column("job_id", Id),  # the job's record may go first
    Column("outcome", Text),  # null until its job has succeeded
    Column("reason", Text),
    Column("version", Integer),
    Column("verdict", JSON),
)
