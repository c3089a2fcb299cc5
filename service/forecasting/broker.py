"""The Celery broker. A message carries nothing: it wakes a worker, which then claims jobs from the database."""

import logging
import os
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

from tempocast.service.errors import cause

WORK = "tempocast.work"
TIMEOUT_SECONDS = 5

log = logging.getLogger(__name__)


class Broker:
    def __init__(self, url: str) -> None:
        self.url = url
        # Celery lets these outrank its settings at every use, and they are meant for some other program.
        for name in [name for name in os.environ if name.startswith("CELERY_")]:
            del os.environ[name]
        self._sender = ThreadPoolExecutor(1, "broker")
        self._pending = threading.Event()

    @cached_property
    def celery(self) -> Any:
        from celery import Celery  # slow to import, and not needed to become healthy

        app = Celery("tempocast", broker=self.url, set_as_current=False, fixups=[])  # the one fixup loads Django
        app.conf.update(
            task_default_queue="tempocast",
            task_ignore_result=True,
            task_publish_retry=False,
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
            worker_cancel_long_running_tasks_on_connection_loss=True,  # affects only acks_late; False warns
            worker_prefetch_multiplier=1,
            worker_enable_remote_control=False,
            worker_hijack_root_logger=False,
            worker_redirect_stdouts=False,
        )
        if self.url.startswith("redis"):  # by default, a host that has vanished is waited for without end
            app.conf.broker_transport_options = {
                "socket_timeout": TIMEOUT_SECONDS,
                "socket_connect_timeout": TIMEOUT_SECONDS,
            }
        if self.url.lower().startswith("rediss:"):
            # By default kombu verifies nothing. Options in the URL replace these; redis-py's defaults then verify.
            app.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
        return app

    def wake(self) -> None:
        """Never waits and never fails: the job is safe in the database, and a scheduler finds it within a second."""
        if not self._pending.is_set():
            self._pending.set()
            self._sender.submit(self._send)

    def _send(self) -> None:
        self._pending.clear()
        try:
            self.celery.send_task(WORK)
        except Exception as error:
            log.warning("The broker took no message, so jobs may start late: %s", cause(error))
