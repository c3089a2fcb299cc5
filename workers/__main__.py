"""`python -m tempocast.workers`, which is what `tempocast worker` and `tempocast serve` run."""

import logging
import os
import signal
import sys
import threading
import time

from tempocast.service import logs
from tempocast.service.errors import cause
from tempocast.service.processes import GRACE_SECONDS, SUPERVISED

log = logging.getLogger("tempocast.workers")


def _follow_parent() -> None:
    """The parent holds our standard input open for as long as it lives, however it dies."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os._exit(1)


def main() -> int:
    if SUPERVISED in sys.argv:
        threading.Thread(target=_follow_parent, name="parent", daemon=True).start()
    from sqlalchemy.exc import SQLAlchemyError

    from tempocast.service.forecasting.context import Context
    from tempocast.service.settings import Settings
    from tempocast.workers import app

    settings = Settings()
    logs.start(settings)
    try:
        context = Context(settings)
        context.database.migrate()
    except (SQLAlchemyError, OSError) as error:
        log.error("The worker cannot open the database: %s", cause(error))
        return 1
    context.database.stall_seconds = settings.lease_seconds  # or a frozen worker's locks would outlast its lease
    return app.run(context)


if __name__ == "__main__":
    sys.exit(main())
