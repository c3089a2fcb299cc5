"""What a worker does: run jobs, and sweep up after those that died."""

import importlib
import logging

from sqlalchemy.exc import OperationalError

from tempocast.models.errors import ModelError
from tempocast.service.errors import ServiceError
from tempocast.service.forecasting import training
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.leases import Lease, StoppedError
from tempocast.service.store import datasets, generations, jobs, versions

KEEP_SECONDS = 90 * 86_400  # finished jobs and idempotency keys

RUNNERS = {"train": training.run}

log = logging.getLogger(__name__)


def warm_up() -> None:
    """Pays for importing torch before the first job does."""
    importlib.import_module("tempocast.models.training")


def drain(context: Context) -> None:
    while not context.stopping.is_set():
        with context.database.write() as connection:
            job = jobs.claim(connection, seconds=context.settings.lease_seconds)
        if job is None:
            return
        log.info("job=%s model=%s started", job.id, job.model)
        outcome = _attempt(context, Lease(context, job))
        log.info("job=%s model=%s %s", job.id, job.model, outcome)


def _attempt(context: Context, lease: Lease) -> str:
    job = lease.job
    try:
        with lease.renewed():
            RUNNERS[job.kind](context, lease)
        return "succeeded"
    except StoppedError:
        with context.database.write() as connection:
            jobs.release(connection, job)
        return "stopped"
    except (ModelError, ServiceError) as error:
        message = str(error)
    except OperationalError as error:
        message = f"The database failed: {error.orig}"
        if job.attempts < context.settings.max_attempts:
            return f"will run again when its lease ends. {message}"
    except Exception as error:
        log.exception("job=%s", job.id)
        message = f"{type(error).__name__}: {error}. The worker's log has the details."
    with context.database.write() as connection:
        jobs.fail(connection, job, message)
    return f"failed: {message}"


def recover(context: Context) -> bool:
    """Queues again the jobs whose workers have died. True if any job is waiting for a worker."""
    with context.database.write() as connection:
        jobs.recover_expired(connection, max_attempts=context.settings.max_attempts)
        return jobs.any_claimable(connection)


def tidy(context: Context) -> bool:
    """Removes some of what nothing refers to. True if there is more."""
    with context.database.write() as connection:
        versions.remove_abandoned(connection)
        jobs.prune(connection, older_than=KEEP_SECONDS)
        datasets.prune_receipts(connection, older_than=KEEP_SECONDS)
        return generations.collect_some(connection)
