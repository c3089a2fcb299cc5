"""A backup is a SQLite database, whatever it was made from. So restoring one also moves data to PostgreSQL."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, NullPool, create_engine

from tempocast.service.errors import ConflictError, NotFoundError
from tempocast.service.store import backup, migrate
from tempocast.service.store.database import Database

# Clients may hold job ids and ETags from after the backup was made. None of them must come to mean something else.
SKIPPED_ON_RESTORE = 1_000_000


def write(database: Database, file: Path) -> int:
    """From one snapshot, while the service runs. The file appears only once it is whole.

    It keeps the database's revision, so the release that made the database can restore it too.
    """
    if file.exists():
        raise ConflictError(f"{file} exists. A backup replaces nothing, so choose another name.")
    with database.read() as source, tempfile.TemporaryDirectory(prefix=f".{file.name}-", dir=file.parent) as folder:
        revision = _revision(source, "The database", "Set --data or TEMPOCAST_DATABASE_URL as for `serve`.")
        draft = Path(folder, file.name)
        draft.touch(mode=0o600)
        copy = Database(URL.create("sqlite", database=str(draft)))
        copy.migrate(revision)
        with copy.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=DELETE")  # one file, which can be read where it lies
        with copy.write() as target:
            rows = backup.dump(source, target)
        copy.engine.dispose()
        draft.rename(file)
    return rows


def restore(database: Database, file: Path) -> int:
    """All or nothing, and only into a database that holds nothing. The file is only read."""
    with database.read() as target:
        _check_empty(target)  # before migrating it, since an earlier release may be serving from it
    with _open_migrated(file) as source:
        database.migrate()
        with database.write() as target:
            _check_empty(target)
            return backup.load(source, target, skip=SKIPPED_ON_RESTORE)


@contextmanager
def _open_migrated(file: Path) -> Iterator[Connection]:
    """A snapshot of the file, or of a migrated temporary copy if an earlier release made it."""
    address = URL.create("sqlite", database=file.resolve().as_uri(), query={"mode": "ro", "uri": "true"})
    with create_engine(address, poolclass=NullPool).connect() as original:
        original.exec_driver_sql("BEGIN")
        _revision(original, str(file), "Give a file from `tempocast backup`, or a tempocast.db.")
        if migrate.is_current(original):
            yield original
            return
        with tempfile.TemporaryDirectory(prefix="tempocast-restore-") as folder:
            path = Path(folder, "copy.db")
            with closing(sqlite3.connect(path)) as pages:
                original.connection.backup(pages)
            copy = Database(URL.create("sqlite", database=str(path)))
            try:
                copy.migrate()
                with copy.read() as migrated:
                    yield migrated
            finally:
                copy.engine.dispose()


def _check_empty(connection: Connection) -> None:
    if filled := backup.filled_tables(connection):
        raise ConflictError(
            f"The database holds data already ({', '.join(filled)}), and a restore replaces nothing. "
            "Point --data or TEMPOCAST_DATABASE_URL at a new one."
        )


def _revision(connection: Connection, what: str, remedy: str) -> str:
    revision = migrate.revision_of(connection)
    if revision is None:
        raise NotFoundError(f"{what} holds no tables of Tempocast. {remedy}")
    if not migrate.is_known(revision):
        raise ConflictError(f"{what} is of a later release of Tempocast (revision {revision}). Install that one.")
    return revision
