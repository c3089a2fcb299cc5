"""The table of API keys and read-only links."""

from sqlalchemy import (
    Column,
    Double,
    ForeignKey,
    Text,
)

from tempocast.service.store.tables.base import Id, entity

# A row with a model is a link, and one without is a key.
tokens = entity(
    "tokens",
    Column("digest", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False),
    Column("scope", Text, nullable=False),  # a KeyScope or a LinkScope
    Column("model_id", Id, ForeignKey("models.id", ondelete="CASCADE"), index=True),
    Column("revoked_at", Double),
)
