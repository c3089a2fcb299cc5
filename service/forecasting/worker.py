"""What a worker does: run jobs, and sweep up after those that died."""

import logging
import os
import socket
from functools import cache

from sqlalchemy.exc import OperationalError

from tempocast.models.errors import ModelError
from tempocast.models.forecaster import interruptible
from tempocast.service import logs
from tempocast.service.errors import ServiceError
from tempocast.service.forecasting import train_job
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.datasets import undo
from tempocast.service.forecasting.evaluation import backtests
from tempocast.service.forecasting.hints import with_hint
from tempocast.service.forecasting.jobs.leases import Lease, StoppedError
from tempocast.service.forecasting.serving.forecast_log import catch_up, prune
from tempocast.service.forecasting.sizing import comparisons
from tempocast.service.store import forecast_log, generations, idempotency_keys, jobs, versions, workers

KEEP_SECONDS = 90 * 86_400  # finished jobs and idempotency keys

RUNNERS = {"train": train_job.run, "backtest": backtests.run, "trial": comparisons.run_trial}

log = logging.getLogger(__name__)


def warm_up() -> None:
    """Imports torch and compiles the smoothers before the first job has to. On a new install that takes seconds."""
    from tempocast.models.training import train

    train.compile_smoothers()


@cache
def has_gpu() -> bool:
    import torch

    return torch.cuda.is_available()


def drain(context: Context) -> None:
    gpu = has_gpu()
    while not context.stopping.is_set():
        with context.database.write() as connection:
            job = jobs.claim(connection, seconds=context.settings.lease_seconds, gpu=gpu)
        if job:
            with logs.about(job=job.id, model=job.model):
                log.info("Job started")
                log.info("Job %s", _attempt(context, Lease(context, job)))
        catch_up(context)
        if not job:
            return


def _attempt(context: Context, lease: Lease) -> str:
    job = lease.job
    try:
        with lease.renewed(), interruptible(lambda: lease.report(0)):
            RUNNERS[job.kind](context, lease)
        return "succeeded"
    except StoppedError:
        with context.database.write() as connection:
            jobs.release(connection, job)
        return "stopped"
    except (ModelError, ServiceError) as error:
        message = with_hint(error)
    except OperationalError as error:
        message = f"The database failed: {error.orig}"
        if job.attempts < context.settings.max_attempts:
            return f"will run again when its lease ends. {message}"
    except Exception as error:
        log.exception("Job crashed")
        message = f"{type(error).__name__}: {error}. The worker's log has the details."
    with context.database.write() as connection:
        jobs.fail(connection, job, message)
    return f"failed: {message}"


def recover(context: Context) -> bool:
    """Queues again the jobs whose workers have died. True if there is work that this worker can take."""
    gpu = has_gpu()
    with context.database.write() as connection:
        jobs.recover_expired(connection, max_attempts=context.settings.max_attempts)
        return jobs.any_claimable(connection, gpu=gpu) or bool(forecast_log.backlog(connection))


def tidy(context: Context) -> bool:
    """Says that this worker is there, and removes some of what nothing refers to. True if there is more."""
    undo.prune(context)
    gpu = has_gpu()
    with context.database.write() as connection:
        workers.check_in(connection, f"{os.getpid()}@{socket.gethostname()}", has_gpu=gpu)
        versions.remove_abandoned(connection)
        jobs.prune(connection, older_than=KEEP_SECONDS)
        idempotency_keys.prune(connection, older_than=KEEP_SECONDS)
        has_more = generations.collect_some(connection)
    return prune(context) or has_more
