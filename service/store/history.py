"""Where a database stands in the Alembic history."""

from functools import cache

from sqlalchemy import Connection, inspect

TABLE = "alembic_version"


@cache
def _heads() -> set[str]:
    from alembic import config, script  # slow to import

    options = config.Config()
    options.set_main_option("script_location", "tempocast.migrations:")
    return set(script.ScriptDirectory.from_config(options).get_heads())


def has_tables(connection: Connection) -> bool:
    return inspect(connection).has_table(TABLE)


def is_current(connection: Connection) -> bool:
    return set(connection.exec_driver_sql(f"SELECT version_num FROM {TABLE}").scalars()) == _heads()
