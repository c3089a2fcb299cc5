"""Access to an upload's bytes, in memory or memory-mapped, and decompression of gzip and zip."""

import gzip
import io
import mmap
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from typing import IO

import pyarrow as pa

from tempocast.service.errors import quoted
from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.errors import IngestError, check_limit

Payload = bytes | mmap.mmap

CHUNK = 1 << 20
ARCHIVE_ERRORS = (EOFError, RuntimeError, ValueError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile)
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


def memory_map(file: IO[bytes]) -> Payload:
    """Map a file into memory. The map outlives the open file. A pipe has no size, and is read instead."""
    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if os.fstat(file.fileno()).st_size else file.read()


def as_file(payload: Payload) -> IO[bytes]:
    return io.BufferedReader(pa.BufferReader(payload))


def read_chunks(file: IO[bytes] | gzip.GzipFile) -> Iterator[bytes]:
    return iter(lambda: file.read(CHUNK), b"")


def spool(parts: Iterable[bytes], context: ReadContext) -> Payload:
    """Write the parts to a temporary file, within the size limit, and map it into memory."""
    with tempfile.TemporaryFile() as file:
        for part in parts:
            context.budget.charge(len(part), "its content after decompression")
            file.write(part)
            check_limit(file.tell(), context.limits, "max_expanded_bytes", "bytes after decompression")
        file.flush()
        return memory_map(file)


def decompress(payload: Payload, context: ReadContext) -> Payload:
    """The file inside gzip or zip. A workbook is a zip too, and stays as it is."""
    try:
        if payload[:2] == b"\x1f\x8b":
            payload = spool(read_chunks(gzip.GzipFile(fileobj=as_file(payload))), context)
        if payload[:4] == b"PK\x03\x04":
            archive = zipfile.ZipFile(as_file(payload))
            if _WORKBOOK_PARTS.isdisjoint(archive.namelist()):
                payload = spool(read_chunks(archive.open(_largest_member(archive, context))), context)
    except ARCHIVE_ERRORS as error:
        raise IngestError(f"The compressed file is damaged, cut short or locked ({error}). Send it again.") from error
    return payload


def _largest_member(archive: zipfile.ZipFile, context: ReadContext) -> zipfile.ZipInfo:
    """The file that `sheet` names, or the one large file among small notes. Two large files are ambiguous."""
    members = [info for info in archive.infolist() if not info.is_dir() and not info.filename.startswith("__MACOSX")]
    wanted = context.options.sheet
    members.sort(key=lambda info: (info.filename != wanted, "meta" in info.filename.lower(), -info.file_size))
    names = [info.filename for info in members]
    rivals = [info.file_size for info in members[1:] if "meta" not in info.filename.lower()]
    if not members or (names[0] != wanted and max(rivals, default=0) * 10 > members[0].file_size):
        message = f"The archive holds {quoted(names) or 'no file'}. Name one with sheet."
        raise IngestError(message, option="sheet", choices=names[:100])
    if names[1:]:
        context.leave_out(f"files {quoted(names[1:])}", f"only {quoted(names[:1])} was read; sheet names another")
    return members[0]
