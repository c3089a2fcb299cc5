"""Where a database stands in the Alembic history."""

from functools import cache

from alembic import command, config, script
from alembic.util import CommandError
from sqlalchemy import Connection, inspect
from sqlalchemy.exc import SQLAlchemyError

TABLE = "alembic_version"


def _options(**attributes: object) -> config.Config:
    options = config.Config(attributes=attributes)
    options.set_main_option("script_location", "tempocast.migrations:")
    return options


@cache
def _heads() -> set[str]:
    return set(script.ScriptDirectory.from_config(_options()).get_heads())


def upgrade(connection: Connection) -> None:
    try:
        command.upgrade(_options(connection=connection), "head")
    except CommandError as error:
        raise SQLAlchemyError(f"it is of a later release of Tempocast ({error}). Install that one.") from error


def has_tables(connection: Connection) -> bool:
    return inspect(connection).has_table(TABLE)


def is_current(connection: Connection) -> bool:
    return set(connection.exec_driver_sql(f"SELECT version_num FROM {TABLE}").scalars()) == _heads()
