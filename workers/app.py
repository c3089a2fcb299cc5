"""A Celery worker with its one task, and the scheduler beside it."""

import os
import socket
import threading
import warnings

from celery import signals
from celery.exceptions import SecurityWarning
from kombu.transport import sqlalchemy as sql_transport

from tempocast.service.forecasting import work
from tempocast.service.forecasting.broker import WORK
from tempocast.service.forecasting.context import Context
from tempocast.workers.scheduler import Scheduler

POLL_SECONDS = 0.1


def run(context: Context) -> int:
    busy = threading.Lock()
    app = context.broker.celery
    sql_transport.Transport.polling_interval = POLL_SECONDS  # as a transport option it raises TypeError

    warnings.simplefilter("ignore", SecurityWarning)  # about root, which is no worse here than for the API

    def drain() -> None:
        with busy:
            work.drain(context)

    def leave_when_idle() -> None:
        """Celery's own shutdown waits out two polls of the broker, for messages that a sweep would repeat anyway."""
        context.stopping.wait()
        with busy:
            os._exit(0)

    def on_ready(**_: object) -> None:
        threading.Thread(target=Scheduler(context, busy).run, name="scheduler", daemon=True).start()
        work.warm_up()

    app.task(name=WORK)(drain)
    signals.worker_ready.connect(on_ready, weak=False)
    signals.worker_shutting_down.connect(lambda **_: context.stopping.set(), weak=False)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # keeps the process's own logging
    worker = app.Worker(
        hostname=f"tempocast-{os.getpid()}@{socket.gethostname()}",
        pool="solo",  # CUDA does not survive a fork
        concurrency=1,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    threading.Thread(target=leave_when_idle, name="leave", daemon=True).start()
    worker.start()
    return int(worker.exitcode or 0)
