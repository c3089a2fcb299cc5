"""Queries on retraining schedules, and on which of them are due."""

from sqlalchemy import Connection, delete, exists, select, update

from tempocast.service.store.database import Now, upsert
from tempocast.service.store.errors import MissingRowError
from tempocast.service.store.jobs import ACTIVE
from tempocast.service.store.query import Query
from tempocast.service.store.rows import ModelRow, ScheduleRow
from tempocast.service.store.tables import datasets, jobs, models, schedules

_new_rows = datasets.c.values_received - models.c.values_at_training
_is_training = exists().where(jobs.c.model_id == models.c.id, jobs.c.kind == "train", jobs.c.status.in_(ACTIVE))
# A run by cron that meets a training is skipped, and one by rows waits for it.
_is_due = ~schedules.c.paused & (
    (schedules.c.next_run <= Now()) | ((_new_rows >= schedules.c.after_rows) & ~_is_training)
)

_joined = schedules.join(models).join(datasets, datasets.c.id == models.c.dataset_id)
LISTING = Query.of(ScheduleRow, schedules, _joined, model=models.c.name, new_rows=_new_rows).order_by(models.c.name)


def now(connection: Connection) -> float:
    return connection.execute(select(Now())).scalar_one()


def find(connection: Connection, model_id: int, *, only_due: bool = False) -> ScheduleRow | None:
    query = LISTING.where(schedules.c.model_id == model_id)
    return (query.where(_is_due) if only_due else query).first(connection)


def get(connection: Connection, model: ModelRow) -> ScheduleRow:
    schedule = find(connection, model.id)
    if schedule is None:
        raise MissingRowError("schedule", model.name, f"Model {model.name!r} has no schedule.")
    return schedule


def due(connection: Connection) -> list[str]:
    """The names of the models."""
    return [schedule.model for schedule in LISTING.where(_is_due).all(connection)]


def is_training(connection: Connection, model_id: int) -> bool:
    return bool(connection.scalar(select(models.c.id).where(models.c.id == model_id, _is_training)))


def put(
    connection: Connection, model_id: int, *, cron: str | None, timezone: str, paused: bool, after_rows: int | None
) -> None:
    columns = ("model_id", "cron", "timezone", "paused", "after_rows")
    upsert(connection, schedules, columns, [(model_id, cron, timezone, paused, after_rows)])


def change(connection: Connection, model_id: int, **changes: object) -> None:
    connection.execute(update(schedules).where(schedules.c.model_id == model_id).values(changes))


def remove(connection: Connection, model_id: int) -> None:
    connection.execute(delete(schedules).where(schedules.c.model_id == model_id))
