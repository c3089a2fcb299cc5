"""A Celery worker with its one task, and the scheduler beside it."""

import os
import signal
import socket
import threading
import warnings

from celery import signals
from celery.exceptions import SecurityWarning
from kombu.transport import sqlalchemy as sql_transport

from tempocast.service.forecasting.broker import WORK
from tempocast.service.forecasting.context import Context
from tempocast.workers.runner import Runner
from tempocast.workers.scheduler import Scheduler

POLL_SECONDS = 0.1


def run(context: Context) -> int:
    def stop(*_: object) -> None:
        context.stopping.set()
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second Ctrl-C does not wait

    def drain() -> None:
        runner.drain()

    for request in (signal.SIGINT, signal.SIGTERM):
        signal.signal(request, stop)
    runner = Runner(context)
    for task in (runner.run, runner.exit_on_stop, Scheduler(context, runner).run):
        threading.Thread(target=task, name=task.__qualname__, daemon=True).start()

    app = context.broker.celery
    app.task(name=WORK)(drain)
    sql_transport.Transport.polling_interval = POLL_SECONDS  # as a transport option it raises TypeError
    warnings.simplefilter("ignore", SecurityWarning)  # about root, which is no worse here than for the API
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
    worker.install_platform_tweaks = lambda _: None  # its signal handlers, whose shutdown waits on the broker
    worker.start()
    return int(worker.exitcode or 0)
