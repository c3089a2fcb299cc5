from sqlalchemy import Connection, delete, exists, select, update

from tempocast.service.errors import NotFoundError
from tempocast.service.store.database import Now, Record, upsert
from tempocast.service.store.job_tables import jobs
from tempocast.service.store.jobs import ACTIVE
from tempocast.service.store.rows import ModelRow
from tempocast.service.store.tables import datasets, models, schedules

_new_rows = datasets.c.arrived - models.c.counted
_is_training = exists().where(jobs.c.model_id == models.c.id, jobs.c.kind == "train", jobs.c.status.in_(ACTIVE))
# A run by cron that meets a training is skipped, and one by rows waits for it.
_is_due = ~schedules.c.paused & (
    (schedules.c.next_run <= Now()) | ((_new_rows >= schedules.c.after_rows) & ~_is_training)
)

LISTING = (
    select(schedules, models.c.name.label("model"), _new_rows.label("new_rows"))
    .join_from(schedules, models)
    .join(datasets, datasets.c.id == models.c.dataset_id)
    .order_by(models.c.name)
)


def now(connection: Connection) -> float:
    return connection.execute(select(Now())).scalar_one()


def find(connection: Connection, model_id: int, *, only_due: bool = False) -> Record | None:
    query = LISTING.where(schedules.c.model_id == model_id)
    return connection.execute(query.where(_is_due) if only_due else query).first()


def get(connection: Connection, model: ModelRow) -> Record:
    schedule = find(connection, model.id)
    if schedule is None:
        raise NotFoundError(f"Model {model.name!r} has no schedule. PUT /v1/models/{model.name}/schedule sets one.")
    return schedule


def due(connection: Connection) -> list[str]:
    """The names of the models."""
    return [schedule.model for schedule in connection.execute(LISTING.where(_is_due))]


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
