"""Connections and transactions, and all that differs between SQLite and PostgreSQL."""

import asyncio
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

from sqlalchemy import (
    URL,
    Connection,
    Dialect,
    Double,
    Row,
    Select,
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

Record = Row[*tuple[Any, ...]]
Query = Select[*tuple[Any, ...]]
Found = tuple[Any, ...] | None

BUSY_SECONDS = 120
MIGRATION_LOCK = 0x7E3C0CA57
# Without these, a database host that has vanished is waited for as long as TCP's defaults allow: hours.
NETWORK_PATIENCE = {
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


def _as_outage(context: ExceptionContext) -> Exception | None:
    """psycopg files some lost connections, such as a stalled transaction's, under other kinds of error."""
    if context.is_disconnect and not context.is_pre_ping:
        return OperationalError(None, None, context.original_exception, connection_invalidated=True)
    return None


class Database:
    def __init__(self, url: str | URL) -> None:
        address = make_url(url)
        self.embedded = address.get_backend_name() == "sqlite"
        self._turn: AbstractContextManager[object] = nullcontext()
        self.stall_seconds: float = BUSY_SECONDS  # PostgreSQL ends a write that is silent for longer, to free its locks
        if self.embedded:
            self.engine = create_engine(
                address, connect_args={"timeout": BUSY_SECONDS}, pool_size=16, max_overflow=-1, hide_parameters=True
            )
            event.listen(self.engine, "connect", _prepare_sqlite)
            self._turn = threading.Lock()  # SQLite's own wait polls, so it is slow and can starve a writer
        else:
            address = address.set(drivername="postgresql+psycopg", query={**NETWORK_PATIENCE, **address.query})
            self.engine = create_engine(
                address, paramstyle="format", pool_size=10, max_overflow=10, pool_pre_ping=True, hide_parameters=True
            )
            event.listen(self.engine, "handle_error", _as_outage)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One snapshot."""
        with self.engine.connect() as connection:
            if self.embedded:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction. Lock rows in the order dataset, model, job, before reading what they guard."""
        with self._turn, self.engine.begin() as connection:
            if self.embedded:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = '{self.stall_seconds}s'")
            yield connection

    def ping(self) -> None:
        with self.read() as connection:
            connection.execute(select(1))

    def checkpoint(self) -> None:
        """Moves SQLite's log into the main file, which people take for the whole database."""
        if self.embedded:
            with self.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint")

    def size(self, connection: Connection) -> int:
        """In bytes."""
        if self.embedded:
            query = "SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()"
        else:
            query = "SELECT pg_database_size(current_database())"
        return int(connection.exec_driver_sql(query).scalar_one())

    def migrate(self) -> None:
        from tempocast.service.store import migrate  # Alembic is slow to import, and `forecast` needs none

        with self.write() as connection:
            if not self.embedded:
                connection.execute(select(func.pg_advisory_xact_lock(MIGRATION_LOCK)))
            migrate.upgrade(connection)


class Probe:
    """A one-row query for the hottest path. On SQLite it takes microseconds and never waits."""

    def __init__(self, database: Database, query: Query) -> None:
        compiled = query.compile(database.engine)
        self._sql, self._parameters = str(compiled), compiled.positiontup or []
        self._direct = database.engine.raw_connection() if database.embedded else None
        self._engine = create_engine(database.engine.url, isolation_level="AUTOCOMMIT", hide_parameters=True)
        self._waiting: dict[tuple[object, ...], asyncio.Task[Found]] = {}
        self._turn = asyncio.Lock()

    async def ask(self, **values: object) -> Found:
        """Callers that wait together share a query. It starts after the last has asked, so none gets an old answer."""
        ordered = tuple(values[name] for name in self._parameters)
        if self._direct:
            return self._fetch(ordered)
        if ordered not in self._waiting:
            self._waiting[ordered] = asyncio.create_task(self._in_turn(ordered))
        return await asyncio.shield(self._waiting[ordered])

    async def _in_turn(self, ordered: tuple[object, ...]) -> Found:
        async with self._turn:
            del self._waiting[ordered]
            try:
                return await asyncio.to_thread(self._fetch, ordered)
            except OperationalError as error:
                if not error.connection_invalidated:
                    raise
                return await asyncio.to_thread(self._fetch, ordered)  # cheaper than a ping before every query

    def _fetch(self, ordered: tuple[object, ...]) -> Found:
        if self._direct:
            rows = self._direct.cursor().execute(self._sql, ordered).fetchall()
        else:
            with self._engine.connect() as connection:
                rows = connection.exec_driver_sql(self._sql, ordered).all()
        return tuple(rows[0]) if rows else None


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


def page(connection: Connection, query: Query, *, limit: int, offset: int) -> tuple[Sequence[Record], int]:
    total = connection.execute(select(func.count()).select_from(query.order_by(None).subquery())).scalar_one()
    return connection.execute(query.limit(limit).offset(offset)).all(), total
