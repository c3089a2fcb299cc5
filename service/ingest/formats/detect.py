"""Detecting a file's format from its content, and calling the reader for it."""

import codecs
import re
from contextlib import nullcontext
from pathlib import Path

from tempocast.service.ingest.budget import OBJECT_BYTES
from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.errors import IngestError, check_limit
from tempocast.service.ingest.formats.archives import decompress, memory_map
from tempocast.service.ingest.formats.csv import read_delimited
from tempocast.service.ingest.formats.encoding import as_utf8
from tempocast.service.ingest.formats.excel import read_workbook
from tempocast.service.ingest.formats.json import parse_json, read_document
from tempocast.service.ingest.formats.parquet import read_parquet
from tempocast.service.ingest.table.table import Sheet, Table


def read_file(source: bytes | Path, context: ReadContext) -> Table | Sheet:
    with nullcontext(source) if isinstance(source, bytes) else source.open("rb") as file:
        payload = file if isinstance(file, bytes) else memory_map(file)
    check_limit(sent := len(payload), context.limits, "max_upload_bytes", "bytes")
    context.budget.sent_bytes = lambda: sent
    payload = decompress(payload, context)
    if payload[:4] == b"PAR1":
        return read_parquet(payload, context)
    if payload[:4] in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return _split_single_column(read_workbook(payload, context), context)
    text, encoding = as_utf8(payload, context)
    start = text[:4096].removeprefix(codecs.BOM_UTF8).lstrip()
    if b"\0" in start or re.match(rb"%PDF|<(\?xml|!doctype|html|table)", start, re.IGNORECASE):
        cause = "The file is a web page or a PDF, or holds NUL bytes."
        raise IngestError(f"{cause} Send CSV, JSON, a workbook or Parquet; for UTF-16 without a mark, give encoding.")
    if re.match(rb'((```|//).*\s*)?(\{|\[\s*([\[\]{"]|[-\d.,\s]*\]\s*$|$))', start):
        return read_document(parse_json(text, context), context)
    return _split_single_column(read_delimited(text, encoding, context), context)


def _split_single_column(sheet: Sheet, context: ReadContext) -> Sheet:
    """Split a sheet that has a whole CSV line in each cell, as when a spreadsheet expected another separator."""
    sample = sheet.columns[0].sample(9) if len(sheet.columns) == 1 else []
    if not sample or not all(re.search("[,;\t]", text) for text in sample):
        return sheet
    context.budget.charge(len(sheet.columns[0]) * OBJECT_BYTES, "its lines")
    lines = sheet.columns[0].at(range(len(sheet.columns[0])))
    return read_delimited("\n".join(lines).encode(), sheet.source.encoding or "utf-8", context)
