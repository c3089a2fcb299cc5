"""Alembic's entry point. `Database.migrate` supplies the connection and owns the transaction."""

from alembic import context

from tempocast.service.store.tables import metadata

# The metadata lends its naming convention to constraints and indexes.
context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
