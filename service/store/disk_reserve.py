"""Keeps room on SQLite's disk for deletions, which must write to the log like any other transaction.

The database stops growing before it has filled the disk. In case another program fills it, a file of zeros holds as
much room again, and a deletion that needs the room removes that file.
"""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

MIB = 2**20
MOST_PAGES = 2**32 - 2  # SQLite's own limit

_is_deleting = ContextVar("is_deleting", default=False)


@contextmanager
def deleting() -> Iterator[None]:
    """Writes within it may use the reserve."""
    token = _is_deleting.set(True)
    try:
        yield
    finally:
        _is_deleting.reset(token)


class DiskReserve:
    def __init__(self, database: Path, page_size: int) -> None:
        self._database, self._page_size = database, page_size
        self._log, self._zeros = Path(f"{database}-wal"), Path(f"{database}-reserve")

    def prepare_write(self, connection: sqlite3.Connection) -> None:
        """Call it before a transaction, which then fails as on a full disk if it grows the database too far."""
        disk = shutil.disk_usage(self._database)
        wanted = min(_reserve_for(size_on_disk(self._database)), disk.total // 4)
        if disk.free < 2 * wanted:
            if _is_deleting.get():
                self._zeros.unlink(missing_ok=True)
            with suppress(sqlite3.OperationalError):  # the write may fit all the same
                connection.execute("PRAGMA wal_checkpoint")  # so that the log starts over, and need not grow
            disk = shutil.disk_usage(self._database)
        elif disk.free > 3 * wanted and (missing := wanted - _size(self._zeros)) > MIB:
            with self._zeros.open("ab") as file:
                file.writelines([bytes(MIB)] * (missing // MIB))
            disk = shutil.disk_usage(self._database)
        # A new page is written twice: to the log, and from there to the main file.
        growth = max(0, min(disk.free, (disk.free + _size(self._log) - wanted) // 2))
        pages = MOST_PAGES if _is_deleting.get() else (_size(self._database) + growth) // self._page_size
        connection.execute(f"PRAGMA max_page_count={min(max(pages, 1), MOST_PAGES)}")


def size_on_disk(database: Path) -> int:
    """The main file and its log."""
    return _size(database) + _size(Path(f"{database}-wal"))


def _reserve_for(size: int) -> int:
    """A deletion logs the pages that it changes, so a larger database needs more."""
    return max(min(size + 2 * MIB, 64 * MIB), min(size // 8, 1024 * MIB))


def _size(file: Path) -> int:
    try:
        return file.stat().st_size
    except FileNotFoundError:
        return 0
