"""Running the Alembic migrations, and reading which revision a database has."""

from functools import cache

from alembic import command, config, script
from sqlalchemy import Connection, inspect
from sqlalchemy.exc import SQLAlchemyError

from tempocast.service.store import ids

TABLE = "alembic_version"


def _options(**attributes: object) -> config.Config:
    options = config.Config(attributes=attributes)
    options.set_main_option("script_location", "tempocast.migrations:")
    return options


@cache
def _head() -> str | None:
    return script.ScriptDirectory.from_config(_options()).get_current_head()


def revision_of(connection: Connection) -> str | None:
    """None for a database without our tables."""
    return _stored_revision(connection) if inspect(connection).has_table(TABLE) else None


def _stored_revision(connection: Connection) -> str | None:
    return connection.exec_driver_sql(f"SELECT version_num FROM {TABLE}").scalar()


def is_current(connection: Connection) -> bool:
    return _stored_revision(connection) == _head()


def is_known(revision: str) -> bool:
    """False for the revision of a later release."""
    return any(each.revision == revision for each in script.ScriptDirectory.from_config(_options()).walk_revisions())


def upgrade(connection: Connection, revision: str) -> None:
    """Within the caller's transaction."""
    if (found := revision_of(connection)) and not is_known(found):
        raise SQLAlchemyError(f"it is of a later release of Tempocast (revision {found}). Install that one.")
    command.upgrade(_options(connection=connection), revision)


def upgrade_sqlite(connection: Connection, revision: str) -> None:
    """In a transaction of its own. It leaves foreign keys off, so close the connection afterwards.

    Alembic alters a SQLite table by copying it and dropping the original. With foreign keys on, the drop would delete
    every row that refers to the table. It also forgets the ids of deleted rows, which must never be used again.
    """
    connection.exec_driver_sql("PRAGMA foreign_keys=OFF")  # ignored inside a transaction
    connection.exec_driver_sql("BEGIN IMMEDIATE")
    before = revision_of(connection)
    last_ids = connection.exec_driver_sql("SELECT name, seq FROM sqlite_sequence").all() if before else []
    upgrade(connection, revision)
    if revision_of(connection) != before:
        for name, last in last_ids:
            if inspect(connection).has_table(name):
                ids.set_last(connection, name, max(last, ids.last(connection, name)))
        if orphan := connection.exec_driver_sql("PRAGMA foreign_key_check").first():
            raise SQLAlchemyError(
                f"a migration would leave rows of {orphan.table} without their {orphan.parent}, and was undone."
            )
    connection.commit()
