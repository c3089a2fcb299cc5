from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tempocast.service.settings import Settings
from tempocast.service.store.database import Database
from tempocast.service.store.tables import metadata


def test_the_migrations_make_exactly_the_tables(server):
    url = server.environment.get("TEMPOCAST_DATABASE_URL")
    with Database(Settings(data=server.folder / "data", database_url=url).database).read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
