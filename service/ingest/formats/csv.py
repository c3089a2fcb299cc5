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

from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.errors import IngestError, check_limit
from tempocast.service.ingest.formats.archives import Payload, as_file
from tempocast.service.ingest.parsing.types import CellType, infer_type
from tempocast.service.ingest.table.column import TextColumn, compact_column, concatenate
from tempocast.service.ingest.table.table import Sheet, SourceInfo

SEPARATORS = ("\t", ";", "|", ",", " ")  # a tie goes to the earlier: commas and spaces also occur inside values
_SAMPLE_LINES = 300
_SMALL_FILE = 128 << 20  # bytes up to which saving memory is not worth the time
_CELLS_PER_BYTE = 20  # padding short rows to a very long one must not multiply the memory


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
        cause = f"The text cannot be split into fields ({str(error)[:200]})."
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
        if len(fields) > 1 and fields.keys() < ends.keys():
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
    rows = list(_rows(io.TextIOWrapper(as_file(payload), encoding="utf-8-sig"), source.separator or ","))
    _check_width(rows, len(rows), payload, context)
    return Sheet.of(source, rows)


def _read_with_arrow(payload: Payload, source: SourceInfo, width: int, context: ReadContext) -> Sheet:
    """Arrow reads the rows of the usual width. Ragged rows, mostly titles and notes, are inserted afterwards."""
    check_limit(width, context.limits, "max_columns", "columns")
    ragged: dict[int, list[str]] = {}
    ragged_bytes = 0

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        nonlocal ragged_bytes
        ragged_bytes += len(row.text) + 64 * row.actual_columns
        if ragged_bytes > context.limits.max_document_bytes or len(row.text) > csv.field_size_limit():
            return "error"
        ragged[row.number - 1] = next(_rows([row.text], source.separator or ","), [])
        return "skip"

    if len(payload) < 2**20:  # Arrow refuses a lone line that has no end
        payload = payload[:].rstrip(b"\x1a") + b"\n" * (payload[-1:] not in (b"\n", b"\r"))
    columns = _arrow_columns(payload, source, width, set_aside)
    if ragged:
        _check_width(ragged.values(), len(ragged) + len(columns[0]), payload, context)
        columns = _insert_rows(columns, ragged)
    _check_quotes_closed(columns)
    fields = np.full(len(columns[0]), width, np.min_scalar_type(len(columns)))
    fields[list(ragged)] = [len(row) for row in ragged.values()]
    return Sheet(source, columns, fields)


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


def _check_quotes_closed(columns: list[TextColumn]) -> None:
    """An open quote swallows all later lines into one cell of the last row."""
    last = len(columns[0]) - 1
    for cells in columns if last >= 0 else []:
        text = cells.texts[last if cells.codes is None else int(cells.codes[last])].as_py()
        if text.endswith("\n") and "\n" in text.strip():
            raise IngestError(f"Line {last + 1} opens a quote that is never closed. Close or remove it.", line=last + 1)
