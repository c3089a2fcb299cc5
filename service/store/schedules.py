from collections.abc import Sequence

from sqlalchemy import Connection, delete, select, update

from tempocast.service.errors import NotFoundError
from tempocast.service.store.database import Now, Record, upsert
from tempocast.service.store.tables import models, schedules

LISTING = select(schedules, models.c.name.label("model")).join_from(schedules, models).order_by(models.c.name)


def now(connection: Connection) -> float:
    return connection.execute(select(Now())).scalar_one()


def find(connection: Connection, model_id: int) -> Record | None:
    return connection.execute(LISTING.where(schedules.c.model_id == model_id)).first()


def get(connection: Connection, model: Record) -> Record:
    schedule = find(connection, model.id)
    if schedule is None:
        raise NotFoundError(f"Model {model.name!r} has no schedule. PUT /v1/models/{model.name}/schedule sets one.")
    return schedule


def put(
    connection: Connection, model_id: int, *, cron: str, timezone: str, paused: bool, next_run: float | None
) -> None:
    columns = ("model_id", "cron", "timezone", "paused", "next_run")
    upsert(connection, schedules, columns, [(model_id, cron, timezone, paused, next_run)])


def note(connection: Connection, model_id: int, outcome: str) -> None:
    connection.execute(update(schedules).where(schedules.c.model_id == model_id).values(last_outcome=outcome))


def due(connection: Connection) -> Sequence[Record]:
    return connection.execute(LISTING.where(schedules.c.next_run <= Now())).all()


def move(connection: Connection, schedule: Record, next_run: float | None) -> bool:
    """Compare and set: of the schedulers that saw this run due, one gets True."""
    unmoved = (schedules.c.model_id == schedule.model_id) & (schedules.c.next_run == schedule.next_run)
    return connection.execute(update(schedules).where(unmoved).values(next_run=next_run, last_run=Now())).rowcount > 0


def remove(connection: Connection, model_id: int) -> None:
    connection.execute(delete(schedules).where(schedules.c.model_id == model_id))
