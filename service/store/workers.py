"""The heartbeats of workers, so that a queued job can say what it waits for."""

from sqlalchemy import Connection, delete, func, insert, select

from tempocast.service.store.database import Now
from tempocast.service.store.tables import workers

SILENT_SECONDS = 30

_is_alive = workers.c.seen_at > Now() - SILENT_SECONDS
ALIVE = select(workers.c.name).where(_is_alive)
WITH_GPU = ALIVE.where(workers.c.has_gpu)


def check_in(connection: Connection, name: str, *, has_gpu: bool) -> None:
    connection.execute(delete(workers).where((workers.c.name == name) | ~_is_alive))
    connection.execute(insert(workers).values(name=name, has_gpu=has_gpu, seen_at=Now()))


def count(connection: Connection, *, gpu: bool = False) -> int:
    return connection.execute(select(func.count()).select_from((WITH_GPU if gpu else ALIVE).subquery())).scalar_one()
