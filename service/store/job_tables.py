"""The tables of jobs and their results."""

from sqlalchemy import (
    JSON,
    Column,
    Double,
    ForeignKey,
    Integer,
    Text,
)

from tempocast.service.store.schema import Id, entity

jobs = entity(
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
