"""CSV and its relatives -> a sheet."""

import csv
import io
import mmap
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from tempocast.service.ingest.context import Context
from tempocast.service.ingest.errors import IngestError, check_limit
from tempocast.service.ingest.formats.archives import Payload, opened
from tempocast.service.ingest.parsing.types import Kind, kind_of
from tempocast.service.ingest.table.column import Cells, compacted, stacked
from tempocast.service.ingest.table.table import Origin, Sheet

SEPARATORS = ("\t", ";", "|", ",", " ")  # a tie goes to the earlier: commas and spaces also occur inside values
_SAMPLE_LINES = 300
_ROOMY = 128 << 20  # bytes up to which saving memory is not worth the time
_CELLS_PER_BYTE = 20  # padding short rows to a very long one must not multiply the memory


def read_delimited(payload: Payload, encoding: str, context: Context) -> Sheet:
    lines = list(islice(io.TextIOWrapper(io.BytesIO(payload[: 4 << 20]), "utf-8-sig", "ignore"), _SAMPLE_LINES))
    try:
        separator = _given_separator(context) or max(SEPARATORS, key=lambda mark: _fit(lines, mark))
        origin = Origin("tsv" if separator == "\t" else "csv", encoding, separator)
        if separator == " " or re.search(f'{re.escape(separator)} +"[^{re.escape(separator)}\n]', "".join(lines)):
            return _read_slowly(payload, origin, context)  # Arrow knows neither runs of spaces nor padded quotes
        widths = Counter(len(row) for row in _rows(lines[len(lines) // 3 :], separator) if row)
        return _read_quickly(payload, origin, max(widths, key=lambda w: (w > 1, widths[w]), default=1), context)
    except (csv.Error, pa.ArrowInvalid) as error:
        cause = f"The text cannot be split into fields ({str(error)[:200]})."
        raise IngestError(f"{cause} Look for a quote that is never closed.") from error


def _given_separator(context: Context) -> str | None:
    given = context.given.separator
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(given or "", given)
    if separator and (len(separator) > 1 or not separator.isascii() or separator in '"\r\n\0'):
        raise IngestError("The separator must be one character, or tab or space.", option="separator")
    return separator


def _rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(_aligned(lines) if separator == " " else lines, delimiter=separator, skipinitialspace=True)


def _aligned(lines: Iterable[str]) -> Iterator[str]:
    """Where columns line up, a run of spaces may be an empty cell. Without its quotes the later values would shift."""
    ends: dict[int, str] = {}
    for line in map(str.expandtabs, lines):
        fields = {field.end(): field[0] for field in re.finditer(r"\S+", line)}
        if len(fields) > 1 and fields.keys() < ends.keys():
            line = " ".join(fields.get(end, '""') for end in ends)
        else:
            ends = fields
        yield line.strip()


def _fit(lines: list[str], separator: str) -> tuple[float, int]:
    """How many times and numbers the separator sets free, then how many lines it splits."""
    if not any(separator in line for line in lines):
        return 0, 0
    try:
        rows = list(_rows(lines, separator))
    except csv.Error:
        return 0, 0
    rows = [row for row in rows[:: -1 - len(lines) // 50] if len(row) > 1]
    freed = sum(kind_of(cell.strip()) in (Kind.TIME, Kind.NUMBER) for row in rows for cell in row[:20] + row[20:][-20:])
    return (freed / 3, 0) if separator == " " else (freed, len(rows))  # spaces also cut "1 Jan 2024" into numbers


def _read_slowly(payload: Payload, origin: Origin, context: Context) -> Sheet:
    check_limit(len(payload), context.limits, "max_document_bytes", "bytes of text that is padded with spaces")
    rows = list(_rows(io.TextIOWrapper(opened(payload), encoding="utf-8-sig"), origin.separator or ","))
    _check_width(rows, len(rows), payload, context)
    return Sheet.of(origin, rows)


def _read_quickly(payload: Payload, origin: Origin, width: int, context: Context) -> Sheet:
    """Arrow reads the rows of the usual width. The others, mostly titles and notes, are put back in their places."""
    check_limit(width, context.limits, "max_columns", "columns")
    odd: dict[int, list[str]] = {}
    odd_bytes = 0

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        nonlocal odd_bytes
        odd_bytes += len(row.text) + 64 * row.actual_columns
        if odd_bytes > context.limits.max_document_bytes or len(row.text) > csv.field_size_limit():
            return "error"
        odd[row.number - 1] = next(_rows([row.text], origin.separator or ","), [])
        return "skip"

    if len(payload) < 2**20:  # Arrow refuses a lone line that has no end
        payload = payload[:].rstrip(b"\x1a") + b"\n" * (payload[-1:] not in (b"\n", b"\r"))
    columns = _columns(payload, origin, width, set_aside)
    if odd:
        _check_width(odd.values(), len(odd) + len(columns[0]), payload, context)
        columns = _with_rows(columns, odd)
    _check_quotes_closed(columns)
    fields = np.full(len(columns[0]), width, np.min_scalar_type(len(columns)))
    fields[list(odd)] = [len(row) for row in odd.values()]
    return Sheet(origin, columns, fields)


def _columns(payload: Payload, origin: Origin, width: int, on_odd_row: Callable[..., str]) -> list[Cells]:
    names, roomy = [str(index) for index in range(width)], len(payload) <= _ROOMY
    read = pyarrow.csv.ReadOptions(column_names=names, block_size=(min(max(width, 16), 128) if roomy else 128) << 16)
    parse = pyarrow.csv.ParseOptions(delimiter=origin.separator, ignore_empty_lines=False)
    parse.newlines_in_values = payload.find(b'"', 0) >= 0
    convert = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False)
    if roomy and len(payload) > read.block_size:
        with suppress(pa.ArrowInvalid):  # threads do not count lines, so they cannot say where an odd row belongs
            return list(map(Cells, pyarrow.csv.read_csv(pa.BufferReader(payload), read, parse, convert).columns))
    read.use_threads, parse.invalid_row_handler = False, on_odd_row
    parts: list[list[Cells]] = [[] for _ in names]
    for batch in pyarrow.csv.open_csv(pa.BufferReader(payload), read, parse, convert):
        for column, block in zip(parts, batch.columns, strict=True):
            column.append(Cells.of(block) if roomy else compacted(block))
        if isinstance(payload, mmap.mmap) and not roomy:
            payload.madvise(mmap.MADV_DONTNEED)  # or the whole file would count as memory in use
    columns = [stacked(parts.pop(0)) for _ in names]
    if not roomy:
        pa.default_memory_pool().release_unused()
    return columns


def _with_rows(columns: list[Cells], odd: dict[int, list[str]]) -> list[Cells]:
    before = np.array(list(odd)) - np.arange(len(odd))
    extra = Sheet.of(Origin("csv"), [*odd.values(), [""] * len(columns)]).columns
    blank = Cells(pa.chunked_array([[""]]), np.zeros(len(columns[0]), np.uint8))
    merged = []
    for usual, added in zip(columns + [blank] * (len(extra) - len(columns)), extra, strict=True):
        if usual.codes is None and len(odd) < 100:  # slices cost nothing
            cuts = [0, *before.tolist(), len(usual)]
            pieces = [(usual.texts[cuts[at] : cuts[at + 1]], added.texts[at : at + 1]) for at in range(len(odd) + 1)]
            merged.append(stacked([Cells(piece) for pair in pieces for piece in pair][:-1]))
            continue
        texts = pa.chunked_array([*usual.texts.chunks, *added.texts[:-1].chunks], pa.string())
        codes = usual.spread(np.arange(len(usual.texts), dtype=np.int32))
        merged.append(Cells(texts, np.insert(codes, before, np.arange(len(usual.texts), len(texts)))))
    return merged


def _check_width(rows: Iterable[list[str]], height: int, payload: Payload, context: Context) -> None:
    width = max(map(len, rows), default=0)
    check_limit(width, context.limits, "max_columns", "columns")
    if width * height > _CELLS_PER_BYTE * len(payload) + 1_000_000:
        raise IngestError(f"One line has {width:,} fields, far more than the others. Remove it, or give the separator.")


def _check_quotes_closed(columns: list[Cells]) -> None:
    """An open quote swallows all later lines into one cell of the last row."""
    last = len(columns[0]) - 1
    for cells in columns if last >= 0 else []:
        text = cells.texts[last if cells.codes is None else int(cells.codes[last])].as_py()
        if text.endswith("\n") and "\n" in text.strip():
            raise IngestError(f"Line {last + 1} opens a quote that is never closed. Close or remove it.", line=last + 1)
