"""What the server and its workers agree on as processes."""

import logging
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

WORKER_MODULE = "tempocast.workers"
SUPERVISED = "--supervised"
GRACE_SECONDS = 5
RESTART_SECONDS = 1

log = logging.getLogger(__name__)


@contextmanager
def supervised_workers(count: int) -> Iterator[None]:
    """Keeps `count` worker processes alive. They read their settings from the environment."""
    stopping = threading.Event()
    keepers = [threading.Thread(target=_keep_one, args=(stopping,), name="keeper", daemon=True) for _ in range(count)]
    for keeper in keepers:
        keeper.start()
    try:
        yield
    finally:
        stopping.set()
        for keeper in keepers:
            keeper.join()


def _keep_one(stopping: threading.Event) -> None:
    command = [sys.executable, "-P", "-m", WORKER_MODULE, SUPERVISED]  # -P: the user's folder cannot shadow a module
    while not stopping.is_set():
        # A session of its own keeps Ctrl-C from reaching the worker twice. Closing its input tells it to stop.
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as worker:
            log.info("Started worker %s", worker.pid)
            while worker.poll() is None and not stopping.wait(0.2):
                pass
            if worker.returncode is None:
                try:
                    worker.communicate(timeout=GRACE_SECONDS)
                except subprocess.TimeoutExpired:
                    worker.kill()
                return
        log.warning("Worker %s ended with status %s; starting another", worker.pid, worker.returncode)
        stopping.wait(RESTART_SECONDS)
