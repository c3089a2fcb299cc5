"""A worker's lease on a job. A thread renews it, writes the job's progress, and notices a cancellation."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context

from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from tempocast.service.errors import cause
from tempocast.service.forecasting.context import Context
from tempocast.service.store import datasets, jobs, models
from tempocast.service.store.rows import JobRow, ModelRow

RENEW_SECONDS = 0.3

log = logging.getLogger(__name__)


class StoppedError(Exception):
    """The job was cancelled or taken over, or the worker is shutting down."""


class Lease:
    def __init__(self, context: Context, job: JobRow) -> None:
        self.job = job
        self._context = context
        self._progress = 0.0
        self._lost = False

    def report(self, progress: float) -> None:
        """Notes the progress, or raises StoppedError. It writes nothing, so it can be called at every step."""
        if self._lost or self._context.stopping.is_set():
            raise StoppedError
        self._progress = max(self._progress, progress)

    def lock(self, connection: Connection, *, dataset: str | None = None) -> ModelRow:
        """The job's model. Until this transaction ends, the job cannot be cancelled or taken over."""
        if dataset:
            datasets.find(connection, dataset, lock=True)
        model = models.find(connection, self.job.model, lock=True) if self.job.model else None
        if model is None or not self._renew(connection):
            raise StoppedError
        return model

    def _renew(self, connection: Connection) -> bool:
        return jobs.renew(connection, self.job, seconds=self._context.settings.lease_seconds, progress=self._progress)

    @contextmanager
    def renewed(self) -> Iterator[None]:
        done = threading.Event()
        thread = threading.Thread(target=copy_context().run, args=(self._renew_until, done), name="lease", daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _renew_until(self, done: threading.Event) -> None:
        while not self._lost and not done.wait(RENEW_SECONDS):
            try:
                with self._context.database.write() as connection:
                    self._lost = not self._renew(connection)
            except SQLAlchemyError as error:
                log.warning("The lease could not be renewed: %s", cause(error))
