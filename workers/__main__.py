"""`python -m tempocast.workers`, which is what `tempocast worker` and `tempocast serve` run."""

import os
import signal
import sys
import threading
import time

from tempocast.service.processes import GRACE_SECONDS, SUPERVISED, start_logging


def _follow_parent() -> None:
    """The parent holds our standard input open for as long as it lives, however it dies."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os._exit(1)


def main() -> int:
    if SUPERVISED in sys.argv:
        threading.Thread(target=_follow_parent, name="parent", daemon=True).start()
    from tempocast.service.forecasting.context import Context
    from tempocast.service.settings import Settings
    from tempocast.workers import app

    start_logging()
    context = Context(Settings())
    context.database.migrate()
    return app.run(context)


if __name__ == "__main__":
    sys.exit(main())
