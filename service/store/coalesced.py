"""A one-row query for every request's path. Concurrent callers with the same parameters share one round trip."""

import asyncio
from typing import Generic

from sqlalchemy.exc import OperationalError

from tempocast.service.store.database import Database, postgresql_engine
from tempocast.service.store.query import Query, R


class CoalescedQuery(Generic[R]):
    """A precompiled query whose values come straight from the driver, so that SQLite's booleans are 0 and 1.

    On SQLite it takes microseconds and never waits, so it runs in the event loop. On PostgreSQL it runs in a thread.
    """

    def __init__(self, database: Database, query: Query[R]) -> None:
        compiled = query.statement.compile(database.engine)
        self._row = query.row
        self._sql, self._parameters = str(compiled), compiled.positiontup or []
        self._direct = database.engine.raw_connection() if database.embedded else None
        self._engine = database.engine
        if not database.embedded:
            self._engine = postgresql_engine(database.engine.url, isolation_level="AUTOCOMMIT")
        self._waiting: dict[tuple[object, ...], asyncio.Task[R | None]] = {}
        self._lock = asyncio.Lock()

    async def first(self, **values: object) -> R | None:
        """Callers that wait together share a query. It starts after the last has asked, so none gets an old answer."""
        ordered = tuple(values[name] for name in self._parameters)
        if self._direct:
            return self._fetch(ordered)
        if ordered not in self._waiting:
            self._waiting[ordered] = asyncio.create_task(self._fetch_when_free(ordered))
        return await asyncio.shield(self._waiting[ordered])

    async def _fetch_when_free(self, ordered: tuple[object, ...]) -> R | None:
        async with self._lock:
            del self._waiting[ordered]
            try:
                return await asyncio.to_thread(self._fetch, ordered)
            except OperationalError as error:
                if not error.connection_invalidated:
                    raise
                return await asyncio.to_thread(self._fetch, ordered)  # cheaper than a ping before every query

    def _fetch(self, ordered: tuple[object, ...]) -> R | None:
        if self._direct:
            rows = self._direct.cursor().execute(self._sql, ordered).fetchall()
        else:
            with self._engine.connect() as connection:
                rows = connection.exec_driver_sql(self._sql, ordered).all()
        return self._row._make(rows[0]) if rows else None
