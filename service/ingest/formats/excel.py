"""The reader for Excel workbooks."""

import datetime
from xml.etree.ElementTree import ParseError

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from tempocast.service.errors import quoted
from tempocast.service.ingest.budget import OBJECT_BYTES
from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.errors import IngestError, check_limit
from tempocast.service.ingest.formats.archives import ARCHIVE_ERRORS, Payload, as_file
from tempocast.service.ingest.formats.excel_size import check_sheet_size, check_workbook_size
from tempocast.service.ingest.structure.header import holds_series
from tempocast.service.ingest.table.table import Sheet, SourceInfo


def read_workbook(payload: Payload, context: ReadContext) -> Sheet:
    try:
        if payload[:2] == b"PK":
            check_workbook_size(payload, context)
        with CalamineWorkbook.from_filelike(as_file(payload)) as book:
            if name := _named_sheet(book.sheet_names, context):
                return _sheet(book, name, context)
            shown = [sheet for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            sheets = [_sheet(book, sheet.name, context) for sheet in shown if sheet.typ == SheetTypeEnum.WorkSheet]
    except (CalamineError, ParseError, *ARCHIVE_ERRORS) as error:
        raise IngestError(f"The workbook cannot be opened ({error}). Save it again, without a password.") from error
    likely = sheets if len(sheets) == 1 else [sheet for sheet in sheets if holds_series(sheet)]
    if len(likely) != 1:
        names = [sheet.source.sheet or "" for sheet in likely or sheets]
        raise IngestError(f"Choose one of the sheets {quoted(names)} with sheet.", option="sheet", choices=names)
    if others := [sheet.source.sheet or "" for sheet in sheets if sheet is not likely[0]]:
        context.leave_out(f"sheets {quoted(others)}", "no table of times and numbers")
    return likely[0]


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
    check_sheet_size(height, width, OBJECT_BYTES // 2, context)
    rows = [[_text(value) for value in row] for row in sheet.to_python(skip_empty_area=False)]
    read = Sheet.of(SourceInfo("workbook", sheet=name), rows)
    context.budget.charge(sum(cells.texts.nbytes for cells in read.columns), "the text of its sheets")
    return read


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return str(int(value))
    if isinstance(value, datetime.datetime):  # stored as a fraction of a day, so 10:00 may come as 09:59:59.999
        return (value + datetime.timedelta(milliseconds=500)).isoformat(timespec="seconds")
    return str(value)
