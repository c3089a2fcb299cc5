"""The bytes of an upload, in memory or on disk, and the way out of gzip and zip."""

import gzip
import io
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import pyarrow as pa

from tempocast.service.ingest.context import Context
from tempocast.service.ingest.errors import IngestError, check_limit, quoted

Payload = bytes | Path

CHUNK = 1 << 20
DAMAGE = (EOFError, RuntimeError, ValueError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile)
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


def opened(payload: Payload) -> IO[bytes]:
    return io.BytesIO(payload) if isinstance(payload, bytes) else payload.open("rb")


def arrow_file(payload: Payload) -> pa.NativeFile:
    return pa.BufferReader(payload) if isinstance(payload, bytes) else pa.OSFile(str(payload))


def size(payload: Payload) -> int:
    return len(payload) if isinstance(payload, bytes) else payload.stat().st_size


def head(payload: Payload, count: int = CHUNK) -> bytes:
    with opened(payload) as file:
        return file.read(count)


def chunks(file: IO[bytes] | gzip.GzipFile) -> Iterator[bytes]:
    return iter(lambda: file.read(CHUNK), b"")


def spooled(parts: Iterable[bytes], context: Context, scratch: ExitStack) -> Path:
    """A temporary file of `parts`, which lives as long as `scratch`."""
    path = Path(scratch.enter_context(tempfile.TemporaryDirectory(prefix="tempocast-"))) / "upload"
    with path.open("wb") as file:
        for part in parts:
            file.write(part)
            check_limit(file.tell(), context.limits, "max_expanded_bytes", "bytes after decompression")
    return path


def unpacked(payload: Payload, context: Context, scratch: ExitStack) -> Payload:
    """The file inside gzip or zip. A workbook is a zip too, and stays as it is."""
    try:
        if head(payload, 2) == b"\x1f\x8b":
            with opened(payload) as file, gzip.GzipFile(fileobj=file) as inner:
                payload = spooled(chunks(inner), context, scratch)
        if head(payload, 4) == b"PK\x03\x04":
            with opened(payload) as file, zipfile.ZipFile(file) as archive:
                if _WORKBOOK_PARTS.isdisjoint(archive.namelist()):
                    with archive.open(_largest_member(archive, context)) as member:
                        payload = spooled(chunks(member), context, scratch)
    except IngestError:
        raise
    except DAMAGE as error:
        raise IngestError(f"The compressed file is damaged, cut short or locked ({error}). Send it again.") from error
    return payload


def _largest_member(archive: zipfile.ZipFile, context: Context) -> zipfile.ZipInfo:
    """Downloads pack their data with smaller files of notes; two large files leave no such reading."""
    members = [info for info in archive.infolist() if not info.is_dir() and not info.filename.startswith("__MACOSX")]
    members.sort(
        key=lambda info: (info.filename != context.options.sheet, "meta" in info.filename.lower(), -info.file_size)
    )
    names = [info.filename for info in members]
    rivals = [info for info in members[1:] if "meta" not in info.filename.lower()]
    if not members or (
        names[0] != context.options.sheet and rivals and rivals[0].file_size * 10 > members[0].file_size
    ):
        raise IngestError(
            f"The archive holds {quoted(names) or 'no file'}. Name one with sheet.", option="sheet", choices=names[:100]
        )
    if names[1:]:
        context.leave_out(f"files {quoted(names[1:])}", f"only {quoted(names[:1])} was read; sheet names another")
    return members[0]
