"""A limit on the temporary disk space that the requests of one process take together."""

import shutil
import tempfile
import threading


class DiskQuota:
    """At most `limit` bytes, and never more than it leaves free, since the database may be on the same disk."""

    def __init__(self, limit: int) -> None:
        self._limit, self._used, self._lock = limit, 0, threading.Lock()

    def take(self, size: int, *, exempt: int = 0) -> bool:
        """False if there is no room for `size` more bytes. `exempt` bytes of the total do not count."""
        with self._lock:
            if self._used + size - exempt > min(self._limit, _free_bytes()):
                return False
            self._used += size
            return True

    def release(self, size: int) -> None:
        with self._lock:
            self._used -= size


def _free_bytes() -> int:
    try:
        return shutil.disk_usage(tempfile.gettempdir()).free
    except OSError:  # no folder can be written to
        return 0
