"""Scheduled retraining. Any number of schedulers may run: the first to lock a model that is due starts its run."""

import hashlib
import json
from datetime import datetime
from typing import Any

from pydantic import Field
from sqlalchemy import Connection

from tempocast.service.errors import BusyError, NotFoundError
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.jobs.queue import Job, queue_training
from tempocast.service.forecasting.registry import definitions
from tempocast.service.forecasting.registry.card_schemas import Verdict
from tempocast.service.forecasting.registry.cron import ScheduleSpec, next_run
from tempocast.service.forecasting.registry.definitions import Definition
from tempocast.service.forecasting.schemas import Page, Paging, View, page
from tempocast.service.store import datasets, models, runs, schedules
from tempocast.service.store.rows import DatasetRow, JobTrigger, ModelRow, RunOutcome, ScheduleRow


class Run(View):
    outcome: RunOutcome = Field(description="`held` is a new version that waits while another is pinned.")
    reason: str | None
    job: int | None
    version: int | None = Field(description="The version that it made.")
    verdict: Verdict | None = Field(description="The comparison with the version that was serving.")
    created_at: datetime


class Schedule(View):
    model: str
    cron: str | None
    timezone: str
    after_rows: int | None
    paused: bool
    new_rows: int = Field(description="Values of y that have arrived since the last training.")
    next_run: datetime | None = Field(description="Null while paused, and without `cron`.")
    last_run: datetime | None = None
    last_outcome: RunOutcome | None = None
    last_reason: str | None = None


def put(context: Context, name: str, spec: ScheduleSpec) -> Schedule:
    with context.database.write() as connection:
        model = models.get(connection, name, lock=True)
        schedules.put(connection, model.id, **spec.model_dump())
        _set_next_run(connection, schedules.get(connection, model))
        return view(connection, schedules.get(connection, model))


def pause(context: Context, name: str, *, paused: bool) -> Schedule:
    with context.database.write() as connection:
        model = models.get(connection, name, lock=True)
        if schedules.get(connection, model).paused != paused:
            schedules.change(connection, model.id, paused=paused)
            _set_next_run(connection, schedules.get(connection, model))
        return view(connection, schedules.get(connection, model))


def get(context: Context, name: str) -> Schedule:
    with context.database.read() as connection:
        return view(connection, schedules.get(connection, models.get(connection, name)))


def listing(context: Context, paging: Paging) -> Page[Schedule]:
    with context.database.read() as connection:
        return page(connection, schedules.LISTING, paging, lambda schedule: view(connection, schedule))


def delete(context: Context, name: str) -> None:
    with context.database.write() as connection:
        schedules.remove(connection, schedules.get(connection, models.get(connection, name, lock=True)).model_id)


def list_runs(context: Context, name: str, paging: Paging) -> Page[Run]:
    with context.database.read() as connection:
        return page(connection, runs.listing(models.get(connection, name).id), paging, Run.model_validate)


def run_of(context: Context, job_id: int) -> Run:
    with context.database.read() as connection:
        if run := runs.of_job(connection, job_id):
            return Run.model_validate(run)
    raise NotFoundError("The model was deleted during this run.")


def run_now(context: Context, name: str) -> Run:
    with context.database.write() as connection:
        model = models.get(connection, name, lock=True)
        schedules.get(connection, model)
        _fire(context, connection, model)
        run = Run.model_validate(runs.latest(connection, model.id))
    context.broker.wake()
    return run


def fire_due(context: Context) -> None:
    with context.database.read() as connection:
        names = schedules.due(connection)
    queued = False
    for name in names:
        with context.database.write() as connection:
            model = models.find(connection, name, lock=True)
            if model and (schedule := schedules.find(connection, model.id, only_due=True)):
                _set_next_run(connection, schedule)
                try:
                    queued |= _fire(context, connection, model)
                except BusyError as error:
                    runs.add(connection, model.id, outcome="skipped", reason=str(error))
    if queued:
        context.broker.wake()


def queue(
    context: Context, connection: Connection, model: ModelRow, definition: Definition, trigger: JobTrigger
) -> Job:
    """Queues a training and restarts the count of new rows, so that a failed one is not retried at once."""
    job = queue_training(context, connection, model, definition._asdict(), trigger)
    models.change(connection, model.id, values_at_training=datasets.get(connection, model.dataset).values_received)
    return job


def fingerprint(dataset: DatasetRow, settings: dict[str, Any]) -> str:
    """A digest of the data and settings of a training, to tell whether another would differ."""
    return hashlib.sha256(json.dumps([dataset.id, dataset.revision, settings], sort_keys=True).encode()).hexdigest()


def view(connection: Connection, schedule: ScheduleRow) -> Schedule:
    run = runs.latest(connection, schedule.model_id)
    last = {"last_run": run.created_at, "last_outcome": run.outcome, "last_reason": run.reason} if run else {}
    return Schedule.model_validate(schedule._asdict() | last)


def _set_next_run(connection: Connection, schedule: ScheduleRow) -> None:
    """It counts from now, so that all the runs missed in downtime become one."""
    cron = None if schedule.paused else schedule.cron
    upcoming = next_run(cron, schedule.timezone, schedules.now(connection)) if cron else None
    schedules.change(connection, schedule.model_id, next_run=upcoming)


def _fire(context: Context, connection: Connection, model: ModelRow) -> bool:
    definition = Definition.of(model) if model.serving else definitions.to_train(connection, model)
    if schedules.is_training(connection, model.id):
        reason = "The last training has not finished."
    elif model.last_fingerprint == fingerprint(datasets.get(connection, definition.dataset), definition.settings):
        reason = "Neither data nor settings have changed since the last training."
    else:
        runs.add(connection, model.id, job_id=queue(context, connection, model, definition, "schedule").id)
        return True
    runs.add(connection, model.id, outcome="skipped", reason=reason)
    return False
