"""CSV and its relatives -> a sheet."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from tempocast.service.ingest.cells import Cells, compacted, stacked
from tempocast.service.ingest.context import Context
from tempocast.service.ingest.errors import IngestError, check_limit
from tempocast.service.ingest.kinds import Kind, kind_of
from tempocast.service.ingest.payload import Payload, arrow_file, chunks, head, opened, size
from tempocast.service.ingest.table import Origin, Sheet

SEPARATORS = ("\t", ";", "|", ",", " ")  # a tie goes to the earlier: commas and spaces also occur inside values
_SAMPLE_LINES = 300
_ROOMY = 128 << 20  # bytes up to which saving memory is not worth the time
_CELLS_PER_BYTE = 20  # padding short rows to a very long one must not multiply the memory


def read_delimited(payload: Payload, encoding: str, context: Context) -> Sheet:
    with io.TextIOWrapper(opened(payload), encoding="utf-8-sig") as text:
        lines = _first_lines(text)
    try:
        separator = _given_separator(context) or max(SEPARATORS, key=lambda mark: _fit(lines, mark))
        origin = Origin("tsv" if separator == "\t" else "csv", encoding, separator)
        if separator == " " or re.search(f'{re.escape(separator)} +"[^{re.escape(separator)}\n]', "".join(lines)):
            return _read_slowly(payload, origin, context)  # Arrow knows neither runs of spaces nor padded quotes
        widths = Counter(len(row) for row in _rows(lines[len(lines) // 3 :], separator) if row)
        return _read_quickly(payload, origin, max(widths, key=lambda w: (w > 1, widths[w]), default=1), context)
    except (csv.Error, pa.ArrowInvalid) as error:
        raise IngestError(
            f"The text cannot be split into fields ({str(error)[:200]}). Look for a quote that is never closed."
        ) from error


def _first_lines(text: IO[str]) -> list[str]:
    lines: list[str] = []
    length = 0
    while len(lines) < _SAMPLE_LINES and length < 4 << 20 and (line := text.readline(4 << 20)):
        lines.append(line)
        length += len(line)
    return lines


def _given_separator(context: Context) -> str | None:
    given = context.given.separator
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(given or "", given)
    if separator and (len(separator) > 1 or not separator.isascii() or separator in '"\r\n\0'):
        raise IngestError("The separator must be one character, or tab or space.", option="separator")
    return separator


def _rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.expandtabs().strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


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
    check_limit(size(payload), context.limits, "max_document_bytes", "bytes of text that is padded with spaces")
    with io.TextIOWrapper(opened(payload), encoding="utf-8-sig") as lines:
        rows = list(_rows(lines, origin.separator or ","))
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

    roomy = size(payload) <= _ROOMY
    names = [str(index) for index in range(width)]
    parts: list[list[Cells]] = [[] for _ in names]
    if size(payload) < 2**20:  # Arrow refuses a lone line that has no end
        payload = head(payload).rstrip(b"\x1a") + b"\n" * (not head(payload).endswith((b"\n", b"\r")))
    with opened(payload) as file:
        quoted = any(b'"' in chunk for chunk in chunks(file))
    with arrow_file(payload) as file:
        for batch in pyarrow.csv.open_csv(
            file,
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=8 << 20),
            pyarrow.csv.ParseOptions(
                delimiter=origin.separator,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        ):
            for column, block in zip(parts, batch.columns, strict=True):
                column.append(Cells.of(block) if roomy else compacted(block))
    columns = [stacked(parts.pop(0)) for _ in names]
    if not roomy:
        pa.default_memory_pool().release_unused()
    if odd:
        _check_width(odd.values(), len(odd) + len(columns[0]), payload, context)
        columns = _with_rows(columns, odd)
    _check_quotes_closed(columns)
    fields = np.full(len(columns[0]), width, np.min_scalar_type(len(columns)))
    fields[list(odd)] = [len(row) for row in odd.values()]
    return Sheet(origin, columns, fields)


def _with_rows(columns: list[Cells], odd: dict[int, list[str]]) -> list[Cells]:
    before = np.array(list(odd)) - np.arange(len(odd))
    extra = Sheet.of(Origin("csv"), [*odd.values(), [""] * len(columns)]).columns
    blank = Cells(pa.chunked_array([[""]]), np.zeros(len(columns[0]), np.uint8))
    merged = []
    for usual, added in zip(columns + [blank] * (len(extra) - len(columns)), extra, strict=True):
        if usual.codes is None and len(odd) < 100:  # slices cost nothing
            cuts = [0, *before.tolist(), len(usual)]
            pieces = [
                piece
                for at in range(len(odd) + 1)
                for piece in (usual.texts[cuts[at] : cuts[at + 1]], added.texts[at : at + 1])
            ]
            merged.append(stacked([Cells(piece) for piece in pieces[:-1]]))
            continue
        texts = pa.chunked_array([*usual.texts.chunks, *added.texts[:-1].chunks], pa.string())
        codes = usual.spread(np.arange(len(usual.texts), dtype=np.int32))
        merged.append(Cells(texts, np.insert(codes, before, np.arange(len(usual.texts), len(texts)))))
    return merged


def _check_width(rows: Iterable[list[str]], height: int, payload: Payload, context: Context) -> None:
    width = max(map(len, rows), default=0)
    check_limit(width, context.limits, "max_columns", "columns")
    if width * height > _CELLS_PER_BYTE * size(payload) + 1_000_000:
        raise IngestError(f"One line has {width:,} fields, far more than the others. Remove it, or give the separator.")


def _check_quotes_closed(columns: list[Cells]) -> None:
    """An open quote swallows all later lines into one cell of the last row."""
    last = len(columns[0]) - 1
    for cells in columns if last >= 0 else []:
        text = cells.texts[last if cells.codes is None else int(cells.codes[last])].as_py()
        if text.endswith("\n") and "\n" in text.strip():
            raise IngestError(f"Line {last + 1} opens a quote that is never closed. Close or remove it.", line=last + 1)
