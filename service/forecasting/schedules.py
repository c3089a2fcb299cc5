"""Retraining by cron. Any number of schedulers may run: moving `next_run` decides which of them queues the job."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import BaseModel, ConfigDict, Field, field_validator
from sqlalchemy import Connection

from tempocast.service.errors import BusyError, ServiceError
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.jobs import queue_training
from tempocast.service.forecasting.views import Page, Paging, View, page
from tempocast.service.store import datasets, jobs, models, schedules, versions
from tempocast.service.store.database import Record


class Timing(BaseModel):
    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"cron": "0 3 * * *", "timezone": "UTC"}]}
    )

    cron: str = Field(max_length=200, description="Minute, hour, day, month and weekday; a sixth, first, is seconds.")
    timezone: ZoneInfo = ZoneInfo("UTC")
    paused: bool = False

    @field_validator("cron")
    @classmethod
    def _is_cron(cls, cron: str) -> str:
        try:
            CronSim(cron, datetime.now(UTC))
        except CronSimError as error:
            raise ValueError(f"{error}. Write minute, hour, day, month and weekday, such as '0 3 * * MON'") from None
        return cron


class Schedule(View):
    model: str
    cron: str
    timezone: str
    paused: bool
    next_run: datetime | None
    last_run: datetime | None
    last_outcome: str | None


def next_run(cron: str, timezone: str, after: float) -> float | None:
    # In the hour that autumn repeats, cronsim can give an instant that has passed.
    instants = (time.timestamp() for time in CronSim(cron, datetime.fromtimestamp(after, ZoneInfo(timezone))))
    return next((instant for instant in instants if instant > after), None)


def put(context: Context, name: str, timing: Timing) -> Schedule:
    with context.database.write() as connection:
        model = models.get(connection, name, lock=True)
        upcoming = next_run(timing.cron, timing.timezone.key, schedules.now(connection))
        if upcoming is None:
            raise ServiceError(f"cron {timing.cron!r} never fires. Check its day and month.")
        values = timing.model_dump(mode="json")
        schedules.put(connection, model.id, next_run=None if timing.paused else upcoming, **values)
        return Schedule.model_validate(schedules.get(connection, model))


def get(context: Context, name: str) -> Schedule:
    with context.database.read() as connection:
        return Schedule.model_validate(schedules.get(connection, models.get(connection, name)))


def listing(context: Context, paging: Paging) -> Page[Schedule]:
    with context.database.read() as connection:
        return page(connection, schedules.LISTING, paging, Schedule.model_validate)


def delete(context: Context, name: str) -> None:
    with context.database.write() as connection:
        schedules.remove(connection, schedules.get(connection, models.get(connection, name)).model_id)


def fire_due(context: Context) -> None:
    with context.database.read() as connection:
        due = schedules.due(connection)
    for schedule in due:
        with context.database.write() as connection:
            model = models.find(connection, schedule.model, lock=True)
            # Counting from now makes one run of all those missed in downtime.
            upcoming = next_run(schedule.cron, schedule.timezone, schedules.now(connection))
            if model and schedules.move(connection, schedule, upcoming):
                schedules.note(connection, model.id, _fire(context, connection, model))
    if due:
        context.broker.wake()


def _fire(context: Context, connection: Connection, model: Record) -> str:
    if jobs.any_active(connection, model.id):
        return "skipped: the last training has not finished"
    dataset = datasets.get(connection, model.dataset)
    last = versions.find(connection, model, model.last_number)
    inputs = (dataset.id, dataset.revision, model.settings)
    if last and (last.dataset_id, last.dataset_revision, last.settings) == inputs:
        return f"skipped: nothing has changed since version {last.number}"
    try:
        return f"queued job {queue_training(context, connection, model, 'schedule').id}"
    except BusyError as error:
        return f"skipped: {error}"
