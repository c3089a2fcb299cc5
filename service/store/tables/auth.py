"""The table of API keys and read-only links."""

from sqlalchemy import (
    Column,
    Double,
    ForeignKey,
    Text,
)

from tempocast.service.store.tables.base import Id, entity

# API keys, and, with a model, read-only links.
tokens = entity(
    "tokens",
    Column("digest", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False),
    Column("scope", Text, nullable=False),  # a key's read, write or admin; a link's forecast or table
    Column("model_id", Id, ForeignKey("models.id", ondelete="CASCADE"), index=True),
    Column("revoked_at", Double),
)
