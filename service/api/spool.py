"""A queue of bytes from one thread to another, which overflows into a temporary file."""

import tempfile
import threading
from collections import deque
from collections.abc import Iterator
from io import FileIO

from tempocast.service.api.quota import DiskQuota

PIECE_BYTES = 2**18
PIECES_IN_MEMORY = 4


class SlowClientError(Exception):
    """The client of an answer is too slow to wait for."""


class Spool:
    def __init__(self, quota: DiskQuota) -> None:
        self._quota, self._changed = quota, threading.Condition()
        self._pieces: deque[bytes | int] = deque()  # a number is the length of a piece in the file
        self._in_memory = self._written = self._read = 0
        self._file: FileIO | None = None
        self._has_ended = False
        self._error: Exception | None = None

    def put(self, chunk: bytes, patience: float) -> bool:
        """Waits only for room. False once the reader has left, or has taken nothing for `patience` seconds."""
        for start in range(0, len(chunk), PIECE_BYTES):
            piece = chunk[start : start + PIECE_BYTES]
            with self._changed:
                while not self._has_ended and not self._store(piece):
                    if not self._changed.wait(patience):
                        return False
                self._changed.notify_all()
        return not self._has_ended

    def end(self) -> None:
        """The reader gets what is queued, and then stops."""
        with self._changed:
            self._has_ended = True
            self._changed.notify_all()

    def discard(self, error: Exception | None = None) -> None:
        """Frees what is queued. The reader gets `error` instead."""
        with self._changed:
            self._error = self._error or error
            self._pieces.clear()
            self._close_file()
            self.end()

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._take, b"")

    def _take(self) -> bytes:
        with self._changed:
            self._changed.wait_for(lambda: self._pieces or self._has_ended)
            if self._error:
                raise self._error
            if not self._pieces:
                return b""
            self._changed.notify_all()
            piece = self._pieces.popleft()
            if isinstance(piece, int):
                return self._read_piece(piece)
            self._in_memory -= 1
            return piece

    def _store(self, piece: bytes) -> bool:
        if self._in_memory < PIECES_IN_MEMORY:
            self._in_memory += 1
            self._pieces.append(piece)
            return True
        if not self._quota.take(len(piece)):
            return False
        if not self._write_piece(piece):
            self._quota.release(len(piece))
            return False
        self._written += len(piece)
        self._pieces.append(len(piece))
        return True

    def _write_piece(self, piece: bytes) -> bool:
        try:
            self._file = self._file or tempfile.TemporaryFile(buffering=0, prefix="tempocast-")  # noqa: SIM115
            self._file.seek(self._written)
            return self._file.write(piece) == len(piece)
        except OSError:  # the disk is full after all
            return False

    def _read_piece(self, size: int) -> bytes:
        assert self._file
        self._file.seek(self._read)
        piece = self._file.read(size)
        self._read += size
        if self._read == self._written:  # so a reader that keeps up needs little disk
            self._close_file()
        return piece

    def _close_file(self) -> None:
        if self._file:
            self._file.close()
        self._quota.release(self._written)
        self._file, self._written, self._read = None, 0, 0
