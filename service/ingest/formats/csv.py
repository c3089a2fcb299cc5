"""The reader for CSV, TSV and other delimited text, with detection of the separator."""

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

from tempocast.service.ingest.budget import CELL_BYTES, OBJECT_BYTES, ROW_BYTES
from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.errors import IngestError, check_limit
from tempocast.service.ingest.formats.archives import Payload, as_file, read_chunks
from tempocast.service.ingest.parsing.types import CellType, infer_type
from tempocast.service.ingest.table.column import TextColumn, compact_column, concatenate
from tempocast.service.ingest.table.table import Sheet, SourceInfo

SEPARATORS = ("\t", ";", "|", ",", " ")  # a tie goes to the earlier: commas and spaces also occur inside values
_SAMPLE_LINES = 300
_SMALL_FILE = 128 << 20  # bytes up to which saving memory is not worth the time
_CELLS_PER_BYTE = 20  # padding short rows to a very long one must not multiply the memory
_COLUMN_BYTES = 2000  # however short it is
_MAX_ALIGNED_BLANKS = 100  # for each field of a line


def read_delimited(payload: Payload, encoding: str, context: ReadContext) -> Sheet:
    lines = list(islice(io.TextIOWrapper(io.BytesIO(payload[: 4 << 20]), "utf-8-sig", "ignore"), _SAMPLE_LINES))
    try:
        separator = _given_separator(context) or max(SEPARATORS, key=lambda mark: _separator_score(lines, mark))
        source = SourceInfo("tsv" if separator == "\t" else "csv", encoding, separator)
        if separator == " " or re.search(f'{re.escape(separator)} +"[^{re.escape(separator)}\n]', "".join(lines)):
            return _read_with_python(payload, source, context)  # Arrow knows neither runs of spaces nor padded quotes
        widths = Counter(len(row) for row in _rows(lines[len(lines) // 3 :], separator) if row)
        return _read_with_arrow(payload, source, max(widths, key=lambda w: (w > 1, widths[w]), default=1), context)
    except (csv.Error, pa.ArrowInvalid) as error:
        reason = "a line is over 1 MiB long" if "straddling" in str(error) else str(error)[:200]
        cause = f"The text cannot be split into fields ({reason})."
        raise IngestError(f"{cause} Look for a quote that is never closed.") from error


def _given_separator(context: ReadContext) -> str | None:
    given = context.given.separator
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(given or "", given)
    if separator and (len(separator) > 1 or not separator.isascii() or separator in '"\r\n\0'):
        raise IngestError("The separator must be one character, or tab or space.", option="separator")
    return separator


def _rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(
        _fill_aligned_blanks(lines) if separator == " " else lines, delimiter=separator, skipinitialspace=True
    )


def _fill_aligned_blanks(lines: Iterable[str]) -> Iterator[str]:
    """Write `""` for each empty cell of space-aligned columns, so that the later values do not shift left."""
    ends: dict[int, str] = {}
    for line in map(str.expandtabs, lines):
        fields = {field.end(): field[0] for field in re.finditer(r"\S+", line)}
        if len(fields) > 1 and len(ends) <= _MAX_ALIGNED_BLANKS * len(fields) and fields.keys() < ends.keys():
            line = " ".join(fields.get(end, '""') for end in ends)
        else:
            ends = fields
        yield line.strip()


def _separator_score(lines: list[str], separator: str) -> tuple[float, int]:
    """How many times and numbers result from splitting at the separator, then how many lines it splits."""
    if not any(separator in line for line in lines):
        return 0, 0
    try:
        rows = list(_rows(lines, separator))
    except csv.Error:
        return 0, 0
    rows = [row for row in rows[:: -1 - len(lines) // 50] if len(row) > 1]
    parsable = sum(
        infer_type(cell.strip()) in (CellType.TIME, CellType.NUMBER)
        for row in rows
        for cell in row[:20] + row[20:][-20:]
    )
    return (parsable / 3, 0) if separator == " " else (parsable, len(rows))  # spaces also cut "1 Jan 2024" into numbers


def _read_with_python(payload: Payload, source: SourceInfo, context: ReadContext) -> Sheet:
    check_limit(len(payload), context.limits, "max_document_bytes", "bytes of text that is padded with spaces")
    separator, rows = source.separator or ",", []
    for chunk in read_chunks(as_file(payload)):  # ahead of the parser, since one line may hold them all
        fields = len(chunk.split()) if separator == " " else chunk.count(separator.encode())
        context.budget.charge(fields * OBJECT_BYTES + _count_lines(chunk) * 2 * OBJECT_BYTES, "its lines and fields")
    for row in _rows(io.TextIOWrapper(as_file(payload), encoding="utf-8-sig"), separator):
        if "" in row:  # aligned blanks, which were not counted above
            context.budget.charge(row.count("") * CELL_BYTES, "its empty fields")
        rows.append(row)
    _check_width(rows, len(rows), payload, context)
    return Sheet.of(source, rows)


def _read_with_arrow(payload: Payload, source: SourceInfo, width: int, context: ReadContext) -> Sheet:
    """Arrow reads the rows of the usual width. Ragged rows, mostly titles and notes, are inserted afterwards."""
    check_limit(width, context.limits, "max_columns", "columns")
    context.budget.charge(width * _COLUMN_BYTES, f"its {width:,} columns")
    line_bytes = ROW_BYTES + width * CELL_BYTES  # a blank line too becomes a whole row
    if not context.budget.allows(len(payload) * line_bytes):
        lines = sum(map(_count_lines, read_chunks(as_file(payload))))
        context.budget.charge(lines * line_bytes, f"its {lines:,} lines")
    ragged: dict[int, list[str]] = {}
    ragged_bytes = 0

    def ragged_memory() -> int:
        return ragged_bytes + len(ragged) * 4 * OBJECT_BYTES

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        nonlocal ragged_bytes
        ragged_bytes += len(row.text) + OBJECT_BYTES * row.actual_columns
        too_many = ragged_bytes > context.limits.max_document_bytes or not context.budget.allows(ragged_memory())
        if too_many or len(row.text) > csv.field_size_limit():
            return "error"  # Arrow would swallow an exception
        ragged[row.number - 1] = next(_rows([row.text], source.separator or ","), [])
        return "skip"

    if len(payload) < 2**20:  # Arrow refuses a lone line that has no end
        payload = payload[:].rstrip(b"\x1a") + b"\n" * (payload[-1:] not in (b"\n", b"\r"))
    try:
        columns = _arrow_columns(payload, source, width, set_aside)
    except pa.ArrowInvalid:
        what = f"lines that do not have {width:,} fields"
        check_limit(ragged_bytes, context.limits, "max_document_bytes", f"bytes for {what}")
        context.budget.charge(ragged_memory(), f"its {what}")
        raise
    if ragged:
        _check_width(ragged.values(), len(ragged) + len(columns[0]), payload, context)
        columns = _insert_rows(columns, ragged)
    _check_quotes_closed(columns)
    fields = np.full(len(columns[0]), width, np.min_scalar_type(len(columns)))
    fields[list(ragged)] = [len(row) for row in ragged.values()]
    return Sheet(source, columns, fields)


def _count_lines(chunk: bytes) -> int:
    text = np.frombuffer(chunk, np.uint8)
    feeds = text == ord("\n")
    lone_returns = np.count_nonzero((text[:-1] == ord("\r")) & ~feeds[1:]) if b"\r" in chunk else 0
    return int(np.count_nonzero(feeds) + lone_returns)


def _arrow_columns(
    payload: Payload, source: SourceInfo, width: int, on_ragged_row: Callable[..., str]
) -> list[TextColumn]:
    names, small = [str(index) for index in range(width)], len(payload) <= _SMALL_FILE
    read = pyarrow.csv.ReadOptions(column_names=names, block_size=(min(max(width, 16), 128) if small else 128) << 16)
    parse = pyarrow.csv.ParseOptions(delimiter=source.separator, ignore_empty_lines=False)
    parse.newlines_in_values = payload.find(b'"', 0) >= 0
    convert = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False)
    if small and len(payload) > read.block_size:
        with suppress(pa.ArrowInvalid):  # threads do not count lines, so they cannot say where an odd row belongs
            return list(map(TextColumn, pyarrow.csv.read_csv(pa.BufferReader(payload), read, parse, convert).columns))
    read.use_threads, parse.invalid_row_handler = False, on_ragged_row
    parts: list[list[TextColumn]] = [[] for _ in names]
    for batch in pyarrow.csv.open_csv(pa.BufferReader(payload), read, parse, convert):
        for column, block in zip(parts, batch.columns, strict=True):
            column.append(TextColumn.of(block) if small else compact_column(block))
        if isinstance(payload, mmap.mmap) and not small:
            payload.madvise(mmap.MADV_DONTNEED)  # or the whole file would count as memory in use
    columns = [concatenate(parts.pop(0)) for _ in names]
    if not small:
        pa.default_memory_pool().release_unused()
    return columns


def _insert_rows(columns: list[TextColumn], ragged: dict[int, list[str]]) -> list[TextColumn]:
    before = np.array(list(ragged)) - np.arange(len(ragged))
    extra = Sheet.of(SourceInfo("csv"), [*ragged.values(), [""] * len(columns)]).columns
    blank = TextColumn(pa.chunked_array([[""]]), np.zeros(len(columns[0]), np.uint8))
    merged = []
    for usual, added in zip(columns + [blank] * (len(extra) - len(columns)), extra, strict=True):
        if usual.codes is None and len(ragged) < 100:  # slices cost nothing
            cuts = [0, *before.tolist(), len(usual)]
            pieces = [(usual.texts[cuts[at] : cuts[at + 1]], added.texts[at : at + 1]) for at in range(len(ragged) + 1)]
            merged.append(concatenate([TextColumn(piece) for pair in pieces for piece in pair][:-1]))
            continue
        texts = pa.chunked_array([*usual.texts.chunks, *added.texts[:-1].chunks], pa.string())
        codes = usual.per_row(np.arange(len(usual.texts), dtype=np.int32))
        merged.append(TextColumn(texts, np.insert(codes, before, np.arange(len(usual.texts), len(texts)))))
    return merged


def _check_width(rows: Iterable[list[str]], height: int, payload: Payload, context: ReadContext) -> None:
    width = max(map(len, rows), default=0)
    check_limit(width, context.limits, "max_columns", "columns")
    if width * height > _CELLS_PER_BYTE * len(payload) + 1_000_000:
        raise IngestError(f"One line has {width:,} fields, far more than the others. Remove it, or give the separator.")
    context.budget.charge(width * height * CELL_BYTES, f"its {height:,} lines of up to {width:,} fields")


def _check_quotes_closed(columns: list[TextColumn]) -> None:
    """An open quote swallows all later lines into one cell of the last row."""
    last = len(columns[0]) - 1
    for cells in columns if last >= 0 else []:
        text = cells.texts[last if cells.codes is None else int(cells.codes[last])].as_py()
        if text.endswith("\n") and "\n" in text.strip():
            raise IngestError(f"Line {last + 1} opens a quote that is never closed. Close or remove it.", line=last + 1)
