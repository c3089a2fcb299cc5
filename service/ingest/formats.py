"""An upload's bytes -> a table, by what the content turns out to be."""

import re
from contextlib import ExitStack

from tempocast.service.ingest.context import Context
from tempocast.service.ingest.delimited import read_delimited
from tempocast.service.ingest.documents import looks_like_json, parse_json, read_document
from tempocast.service.ingest.errors import IngestError, check_limit
from tempocast.service.ingest.header import with_header
from tempocast.service.ingest.parquet import read_parquet
from tempocast.service.ingest.payload import Payload, head, size, unpacked
from tempocast.service.ingest.table import Sheet, Table
from tempocast.service.ingest.text import as_utf8
from tempocast.service.ingest.workbook import read_workbook


def file_table(payload: Payload, context: Context) -> Table:
    check_limit(size(payload), context.limits, "max_upload_bytes", "bytes")
    with ExitStack() as scratch:
        return _named(_content(unpacked(payload, context, scratch), context, scratch), context)


def json_table(document: object, context: Context) -> Table:
    return _named(read_document(document, context), context)


def _content(payload: Payload, context: Context, scratch: ExitStack) -> Table | Sheet:
    magic = head(payload, 4)
    if magic == b"PAR1":
        return read_parquet(payload, context)
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return read_workbook(payload, context)
    text, encoding = as_utf8(payload, context, scratch)
    start = head(text, 4096)
    if not start.strip():
        raise IngestError("The file is empty. Send a table with a column of times and a column of values.")
    if b"\0" in start or re.match(rb"(\xef\xbb\xbf)?\s*(%PDF|<(\?xml|!doctype|html|table))", start, re.IGNORECASE):
        raise IngestError("The file is a web page or a PDF, or holds NUL bytes. Send CSV, JSON, a workbook or Parquet.")
    if looks_like_json(text):
        return read_document(parse_json(text, context), context)
    return read_delimited(text, encoding, context)


def _named(content: Table | Sheet, context: Context) -> Table:
    return with_header(content, context) if isinstance(content, Sheet) else content
