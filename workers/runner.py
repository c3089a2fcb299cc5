"""Runs one job at a time, when the broker or the scheduler wakes it."""

import logging
import os
import threading

from sqlalchemy.exc import OperationalError

from tempocast.service.errors import cause
from tempocast.service.forecasting import worker
from tempocast.service.forecasting.context import Context

log = logging.getLogger(__name__)


class Runner:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._busy = threading.Lock()
        self._woken = threading.Event()
        self._warm = threading.Event()

    def drain(self) -> None:
        """Runs jobs until none is left. If one is left running by an error, a scheduler queues it again."""
        self._warm.wait()
        with self._busy:
            try:
                worker.drain(self._context)
            except OperationalError as error:
                log.warning("Jobs must wait for the database: %s", cause(error))
            except Exception:
                log.exception("Could not take or end a job")

    def wake(self) -> None:
        """Needs no broker, so jobs run even while it is down, or when another worker has taken their message."""
        self._woken.set()

    def run(self) -> None:
        try:
            worker.warm_up()
        except Exception:
            log.exception("Could not get ready ahead of the first job")
        self._warm.set()
        log.info("Worker %s is ready", os.getpid())
        while self._woken.wait():
            self._woken.clear()
            self.drain()

    def exit_on_stop(self) -> None:
        self._context.stopping.wait()
        with self._busy:  # a job under way stops at its next step, and goes back to the queue
            os._exit(0)
