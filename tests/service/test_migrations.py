from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tempocast.service.store.all_tables import metadata


def test_the_migrations_make_exactly_the_tables(server):
    with server.context().database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
