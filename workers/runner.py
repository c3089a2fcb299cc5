"""Runs one job at a time, on a message from the broker or on a nudge from the sweep."""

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
        self._nudged = threading.Event()
        self._warm = threading.Event()

    def drain(self) -> None:
        """Whatever goes wrong, the sweep queues again a job that was left running."""
        self._warm.wait()
        with self._busy:
            try:
                worker.drain(self._context)
            except OperationalError as error:
                log.warning("Jobs must wait for the database: %s", cause(error))
            except Exception:
                log.exception("Could not take or end a job")

    def nudge(self) -> None:
        """Needs no broker, so jobs run even while it is down, or when another worker has taken their message."""
        self._nudged.set()

    def stand_by(self) -> None:
        try:
            worker.warm_up()
        except Exception:
            log.exception("Could not get ready ahead of the first job")
        self._warm.set()
        log.info("Worker %s is ready", os.getpid())
        while self._nudged.wait():
            self._nudged.clear()
            self.drain()

    def leave_when_idle(self) -> None:
        self._context.stopping.wait()
        with self._busy:  # a job under way stops at its next step, and goes back to the queue
            os._exit(0)
