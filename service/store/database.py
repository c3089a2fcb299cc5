"""Connections and transactions, and all that differs between SQLite and PostgreSQL."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from sqlalchemy import (
    URL,
    Connection,
    Dialect,
    Double,
    Engine,
    Table,
    create_engine,
    event,
    func,
    make_url,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import OperationalError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from tempocast.service.store.disk_reserve import DiskReserve, size_on_disk

if TYPE_CHECKING:
    import psycopg

BUSY_SECONDS = 120
MIGRATION_LOCK = 0x7E3C0CA57
# Without these, a database host that has vanished is waited for as long as TCP's defaults allow: hours.
NETWORK_TIMEOUTS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
}


class Now(FunctionElement[float]):
    """The database's clock, in seconds since the epoch."""

    type = Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _now_in_sqlite(*_: object, **__: object) -> str:
    return "((julianday('now') - 2440587.5) * 86400)"


@compiles(Now, "postgresql")
def _now_in_postgresql(*_: object, **__: object) -> str:
    return "date_part('epoch', clock_timestamp())"


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # `Database` begins transactions itself
    connection.execute("PRAGMA page_size=16384")  # acts on a new file; a chunk overflows the default page
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", f"journal_size_limit={64 * 2**20}"):
        connection.execute(f"PRAGMA {pragma}")
    connection.execute("PRAGMA secure_delete=FAST")  # some builds zero every freed page, through the log


def _prepare_postgresql(connection: "psycopg.Connection[Any]", _: object) -> None:
    """Turns prepared statements off behind a pooler such as PgBouncer, where each transaction may get another session.

    A pooler gives itself away by announcing a process id of its own making.
    """
    if connection.execute("SELECT pg_backend_pid()").fetchone() != (connection.info.backend_pid,):
        connection.prepare_threshold = None
    connection.rollback()


def postgresql_engine(address: URL, **options: Any) -> Engine:
    engine = create_engine(address, paramstyle="format", hide_parameters=True, **options)
    event.listen(engine, "connect", _prepare_postgresql, insert=True)  # before SQLAlchemy's own first queries
    return engine


def _as_outage(context: ExceptionContext) -> Exception | None:
    """Makes every lost connection an OperationalError. psycopg raises other errors for some of them."""
    if context.is_disconnect and not context.is_pre_ping:
        return OperationalError(None, None, context.original_exception, connection_invalidated=True)
    return None


class Database:
    def __init__(self, url: str | URL, *, reserve_disk: bool = False) -> None:
        address = make_url(url)
        self.embedded = address.get_backend_name() == "sqlite"
        self._reserve_disk = reserve_disk
        self._write_lock: AbstractContextManager[object] = nullcontext()
        self.stall_seconds: float = BUSY_SECONDS  # PostgreSQL ends a write that is silent for longer, to free its locks
        if self.embedded:
            self.engine = create_engine(
                address, connect_args={"timeout": BUSY_SECONDS}, pool_size=16, max_overflow=-1, hide_parameters=True
            )
            event.listen(self.engine, "connect", _prepare_sqlite)
            self._write_lock = threading.Lock()  # SQLite's own wait polls, so it is slow and can starve a writer
        else:
            address = address.set(drivername="postgresql+psycopg", query={**NETWORK_TIMEOUTS, **address.query})
            self.engine = postgresql_engine(address, pool_size=10, max_overflow=10, pool_pre_ping=True)
            event.listen(self.engine, "handle_error", _as_outage)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A transaction whose queries all see one snapshot."""
        with self.engine.connect() as connection:
            if self.embedded:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction. Lock rows in the order dataset, model, job, before reading what they guard."""
        with self._write_lock, self.engine.begin() as connection:
            if self.embedded:
                if self._reserve_disk:
                    self._reserve.prepare_write(cast(sqlite3.Connection, connection.connection.driver_connection))
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = '{self.stall_seconds}s'")
            yield connection

    @cached_property
    def _file(self) -> Path:
        with self.engine.connect() as connection:
            return Path(connection.exec_driver_sql("PRAGMA database_list").all()[0].file)

    @cached_property
    def _reserve(self) -> DiskReserve:
        with self.engine.connect() as connection:
            page_size = connection.exec_driver_sql("PRAGMA page_size").scalar_one()
        return DiskReserve(self._file, page_size)

    def ping(self) -> None:
        with self.read() as connection:
            connection.execute(select(1))

    def checkpoint(self) -> None:
        """Moves SQLite's log into the main file, which people take for the whole database."""
        if self.embedded:
            with self.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint")

    def size(self, connection: Connection) -> int:
        """In bytes on disk. PostgreSQL's log is left out, since all of a server's databases share it."""
        if self.embedded:
            return size_on_disk(self._file)
        return int(connection.exec_driver_sql("SELECT pg_database_size(current_database())").scalar_one())

    def migrate(self, revision: str = "head") -> None:
        """All migrations that are due, in one transaction."""
        from tempocast.service.store import migrate  # Alembic is slow to import, and `forecast` needs none

        if self.embedded:
            with self._write_lock, self.engine.connect() as connection:
                connection.detach()  # its pragmas must not reach the pool
                migrate.upgrade_sqlite(connection, revision)
        else:
            with self.write() as connection:
                connection.execute(select(func.pg_advisory_xact_lock(MIGRATION_LOCK)))
                migrate.upgrade(connection, revision)


@cache
def _upsert_sql(dialect: Dialect, table: Table, columns: tuple[str, ...]) -> str:
    statement = sqlite.insert(table) if dialect.name == "sqlite" else postgresql.insert(table)
    changes = {name: statement.excluded[name] for name in columns if not table.c[name].primary_key}
    statement = statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes)
    compiled = statement.compile(dialect=dialect, column_keys=list(columns))
    assert isinstance(compiled, SQLCompiler)
    assert compiled.positiontup == list(columns), "name the columns in the table's order"
    return str(compiled)


def upsert(connection: Connection, table: Table, columns: tuple[str, ...], rows: list[tuple[Any, ...]]) -> None:
    """Rows go to the driver as they are, since SQLAlchemy takes longer to bind one than SQLite to store it."""
    if rows:
        connection.exec_driver_sql(_upsert_sql(connection.dialect, table, columns), rows)
