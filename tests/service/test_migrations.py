from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect

from tempocast.service.store.tables import metadata


def test_the_migrations_make_exactly_the_tables(server):
    database = server.context().database
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        for name, table in metadata.tables.items():  # what Alembic does not compare
            key = inspect(connection).get_pk_constraint(name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()
            if database.embedded:
                sql = connection.exec_driver_sql("SELECT sql FROM sqlite_master WHERE name = ?", (name,)).scalar()
                assert ("AUTOINCREMENT" in sql) == bool(table.kwargs.get("sqlite_autoincrement"))
