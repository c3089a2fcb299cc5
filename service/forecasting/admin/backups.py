"""A backup is a SQLite database, whatever it was made from. So restoring one also moves data to PostgreSQL."""

import tempfile
from pathlib import Path

from sqlalchemy import URL, Connection, NullPool, create_engine

from tempocast.service.errors import ConflictError, NotFoundError
from tempocast.service.store import backup, migrate
from tempocast.service.store.database import Database

# Clients may hold job ids and ETags from after the backup was made. None of them must come to mean something else.
SKIPPED_ON_RESTORE = 1_000_000


def write(database: Database, file: Path) -> int:
    """From one snapshot, while the service runs. The file appears only once it is whole."""
    if file.exists():
        raise ConflictError(f"{file} exists. A backup replaces nothing, so choose another name.")
    with database.read() as source, tempfile.TemporaryDirectory(prefix=f".{file.name}-", dir=file.parent) as folder:
        _check(source, "The database", "Set --data or TEMPOCAST_DATABASE_URL as for `serve`.")
        draft = Path(folder, file.name)
        draft.touch(mode=0o600)
        copy = Database(URL.create("sqlite", database=str(draft)))
        copy.migrate()
        with copy.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=DELETE")  # one file, which can be read where it lies
        with copy.write() as target:
            rows = backup.copy(source, target, skip=0)
        copy.engine.dispose()
        draft.rename(file)
    return rows


def restore(database: Database, file: Path) -> int:
    """All or nothing, and only into a database that holds nothing."""
    address = URL.create("sqlite", database=file.resolve().as_uri(), query={"mode": "ro", "uri": "true"})
    with create_engine(address, poolclass=NullPool).connect() as source:
        source.exec_driver_sql("BEGIN")
        _check(source, str(file), "Give a file from `tempocast backup`, or a tempocast.db.")
        database.migrate()
        with database.write() as target:
            if filled := backup.filled_tables(target):
                raise ConflictError(
                    f"The database holds data already ({', '.join(filled)}), and a restore replaces nothing. "
                    "Point --data or TEMPOCAST_DATABASE_URL at a new one."
                )
            return backup.copy(source, target, skip=SKIPPED_ON_RESTORE)


def _check(connection: Connection, what: str, remedy: str) -> None:
    if not migrate.has_tables(connection):
        raise NotFoundError(f"{what} holds no tables of Tempocast. {remedy}")
    if not migrate.is_current(connection):
        raise ConflictError(f"{what} is of another release. `tempocast migrate` brings an older one up to date.")
