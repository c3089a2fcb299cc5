"""Periodic tasks: firing schedules, recovering jobs and cleaning up. Every worker runs them, with no leader."""

import logging
import time
from collections.abc import Callable

from kombu.transport.sqlalchemy import Channel
from sqlalchemy import delete
from sqlalchemy.exc import OperationalError

from tempocast.service.errors import cause
from tempocast.service.forecasting import worker
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.registry import schedules
from tempocast.workers.runner import Runner

TICK_SECONDS = 1.0
TIDY_SECONDS = 5.0
TIDY_PAUSE_SECONDS = 0.11  # longer than SQLite's longest sleep, so that a waiting writer gets its turn

log = logging.getLogger(__name__)


class Scheduler:
    def __init__(self, context: Context, runner: Runner) -> None:
        self._context, self._runner = context, runner

    def run(self) -> None:
        tasks: list[Callable[[], float]] = [self._fire, self._recover, self._tidy]  # each says when it is next due
        due = dict.fromkeys(tasks, 0.0)
        while not self._context.stopping.wait(min(due.values()) - time.monotonic()):
            task = min(due, key=due.__getitem__)
            try:
                pause = task()
            except OperationalError as error:
                log.warning("A periodic task must wait for the database: %s", cause(error))
                pause = TICK_SECONDS
            except Exception:
                log.exception("A periodic task failed, and will be tried again")
                pause = TIDY_SECONDS
            due[task] = time.monotonic() + pause

    def _fire(self) -> float:
        schedules.fire_due(self._context)
        return TICK_SECONDS

    def _recover(self) -> float:
        if worker.recover(self._context):
            self._runner.wake()
        if heartbeat := self._context.settings.heartbeat_file:
            heartbeat.touch()
        return TICK_SECONDS

    def _tidy(self) -> float:
        if worker.tidy(self._context):
            return TIDY_PAUSE_SECONDS
        if self._context.broker.url.startswith("sqla"):
            self._prune_messages()
        return TIDY_SECONDS

    def _prune_messages(self) -> None:
        """The SQL transport hides a delivered message, and never deletes it."""
        with self._context.broker.celery.connection_for_write() as connection:
            channel: Channel = connection.default_channel
            with channel.session as session:
                session.execute(delete(channel.message_cls).filter_by(visible=False))
                session.commit()
