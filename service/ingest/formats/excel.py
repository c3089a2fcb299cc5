"""The reader for Excel workbooks."""

import datetime
import re
import zipfile

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from tempocast.service.errors import quoted
from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.errors import IngestError, check_limit
from tempocast.service.ingest.formats.archives import ARCHIVE_ERRORS, Payload, as_file, read_chunks
from tempocast.service.ingest.structure.header import holds_series
from tempocast.service.ingest.table.table import Sheet, SourceInfo

_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{0,9})(\d{1,18})""")
_BYTES_PER_CELL = 8  # the least that an empty one takes


def read_workbook(payload: Payload, context: ReadContext) -> Sheet:
    try:
        if payload[:2] == b"PK":
            _check_size(payload, context)
        with CalamineWorkbook.from_filelike(as_file(payload)) as book:
            if name := _named_sheet(book.sheet_names, context):
                return _sheet(book, name, context)
            shown = [sheet for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            sheets = [_sheet(book, sheet.name, context) for sheet in shown if sheet.typ == SheetTypeEnum.WorkSheet]
    except (CalamineError, *ARCHIVE_ERRORS) as error:
        raise IngestError(f"The workbook cannot be opened ({error}). Save it again, without a password.") from error
    likely = sheets if len(sheets) == 1 else [sheet for sheet in sheets if holds_series(sheet)]
    if len(likely) != 1:
        names = [sheet.source.sheet or "" for sheet in likely or sheets]
        raise IngestError(f"Choose one of the sheets {quoted(names)} with sheet.", option="sheet", choices=names)
    if others := [sheet.source.sheet or "" for sheet in sheets if sheet is not likely[0]]:
        context.leave_out(f"sheets {quoted(others)}", "no table of times and numbers")
    return likely[0]


def _check_size(payload: Payload, context: ReadContext) -> None:
    """Calamine allocates the whole rectangle up to the farthest cell, and ends the process if it cannot."""
    with zipfile.ZipFile(as_file(payload)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise IngestError("This kind of workbook is not read. Save it as xlsx or CSV.")
        total = sum(info.file_size for info in archive.infolist())
        for limit in ("max_expanded_bytes", "max_document_bytes"):
            check_limit(total, context.limits, limit, "bytes in the workbook after decompression")
        for info in archive.infolist():
            height, width, tail = 0, 0, b""
            with archive.open(info) as member:
                for chunk in read_chunks(member):
                    if addresses := _ADDRESS.findall(tail[-64:] + chunk):
                        columns, rows = map(set, zip(*addresses, strict=True))
                        height, width = max(height, *map(int, rows)), max(width, *map(_column_number, columns))
                    tail = chunk
            what = f"bytes for a sheet that spans {height:,} rows and {width:,} columns (is a cell astray?)"
            check_limit(height * width * _BYTES_PER_CELL, context.limits, "max_document_bytes", what)


def _column_number(letters: bytes) -> int:
    return sum(26**place * (letter - ord("A") + 1) for place, letter in enumerate(reversed(letters.upper())))


def _named_sheet(names: list[str], context: ReadContext) -> str | None:
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    found = (by_number | {name.casefold(): name for name in names}).get((context.options.sheet or "").casefold())
    if context.given.sheet and not found:
        message = f"The workbook has no sheet {quoted([context.given.sheet])}. Its sheets are {quoted(names)}."
        raise IngestError(message, option="sheet", choices=names)
    return found


def _sheet(book: CalamineWorkbook, name: str, context: ReadContext) -> Sheet:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    height, width = (index + 1 for index in sheet.end or (0, 0))
    check_limit(width, context.limits, "max_columns", "columns")
    check_limit(height * width * _BYTES_PER_CELL, context.limits, "max_document_bytes", "bytes for the sheet's cells")
    rows = [[_text(value) for value in row] for row in sheet.to_python(skip_empty_area=False)]
    return Sheet.of(SourceInfo("workbook", sheet=name), rows)


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return str(int(value))
    if isinstance(value, datetime.datetime):  # stored as a fraction of a day, so 10:00 may come as 09:59:59.999
        return (value + datetime.timedelta(milliseconds=500)).isoformat(timespec="seconds")
    return str(value)
