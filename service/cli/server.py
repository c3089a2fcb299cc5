"""`tempocast serve`: opening the database, and running uvicorn beside the workers."""

import atexit
import gc
import logging
import signal
import socket
import sys
from typing import TYPE_CHECKING

from tempocast.service import logs
from tempocast.service.cli.errors import fail
from tempocast.service.errors import cause
from tempocast.service.processes import GRACE_SECONDS, supervised_workers
from tempocast.service.settings import Settings, is_loopback

if TYPE_CHECKING:
    from tempocast.service.forecasting.context import Context

SWITCH_SECONDS = 0.001  # how long a busy thread, such as an upload's, can keep a request waiting for the interpreter

log = logging.getLogger(__name__)


def prepare(settings: Settings) -> "Context":
    from sqlalchemy.exc import SQLAlchemyError

    from tempocast.service.forecasting.context import Context

    try:
        context = Context(settings)
        context.database.migrate()
    except (SQLAlchemyError, OSError) as error:
        fail(f"cannot open the database: {cause(error)}")
    return context


def _check_keys(context: "Context", host: str) -> None:
    from tempocast.service.forecasting.admin import api_keys

    if first_key := context.settings.first_key:
        api_keys.add_first_key(context, first_key.get_secret_value().strip())
    if not is_loopback(host) and all(key.revoked_at for key in api_keys.keys(context)):
        fail(
            f"{host} is not a loopback address, so the server needs API keys, and has no working one. Make one with "
            "`tempocast keys create NAME --scope admin`, on the same --data or database."
        )


def serve(settings: Settings, host: str, port: int, workers: int) -> None:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        fail(f"cannot listen on {host}:{port}: {error.strerror}. Choose another --port.")
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # or a client that reads nothing keeps even a closed connection for good
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, round(2000 * settings.stall_seconds))
    logs.start(settings)
    for stop in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises the signal again once it has drained
        signal.signal(stop, lambda *_: sys.exit())
    gc.disable()  # importing makes many objects and no garbage
    context = prepare(settings)
    atexit.register(context.database.checkpoint)
    _check_keys(context, host)
    with listener, supervised_workers(workers):
        import uvicorn

        from tempocast.service.api.app import create_app

        class Server(uvicorn.Server):
            async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
                context.stopping.set()  # requests that wait for a job answer now
                await super().shutdown(sockets)

        config = uvicorn.Config(
            create_app(context),
            log_config=None,
            access_log=False,
            forwarded_allow_ips=[str(network) for network in settings.trusted_proxies],
            ws="none",
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        gc.freeze()  # or every full collection walks the libraries, which stalls requests
        gc.enable()
        sys.setswitchinterval(SWITCH_SECONDS)
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        log.info("Serving %s, with its docs at %s/docs. Ctrl-C stops it.", address, address)
        Server(config).run([listener])
