"""The metadata with every table in it. A test holds it equal to what the migrations make."""

from tempocast.service.store import job_tables, tables
from tempocast.service.store.schema import metadata

__all__ = ["job_tables", "metadata", "tables"]
