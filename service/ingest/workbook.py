"""Excel and OpenDocument workbooks -> a sheet."""

import datetime

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from tempocast.service.ingest.context import Context
from tempocast.service.ingest.errors import IngestError, check_limit, quoted
from tempocast.service.ingest.header import holds_series
from tempocast.service.ingest.payload import Payload, opened
from tempocast.service.ingest.table import Origin, Sheet


def read_workbook(payload: Payload, context: Context) -> Sheet:
    try:
        with opened(payload) as file, CalamineWorkbook.from_filelike(file) as book:
            if name := _named_sheet(book.sheet_names, context):
                return _sheet(book, name, context)
            sheets = [
                _sheet(book, sheet.name, context)
                for sheet in book.sheets_metadata
                if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
            ]
    except CalamineError as error:
        raise IngestError(f"The workbook cannot be opened ({error}). Save it again, without a password.") from error
    likely = sheets if len(sheets) == 1 else [sheet for sheet in sheets if holds_series(sheet)]
    if len(likely) != 1:
        names = [sheet.origin.sheet or "" for sheet in likely or sheets]
        raise IngestError(f"Choose one of the sheets {quoted(names)} with sheet.", option="sheet", choices=names)
    if others := [sheet.origin.sheet or "" for sheet in sheets if sheet is not likely[0]]:
        context.leave_out(f"sheets {quoted(others)}", "no table of times and numbers")
    return likely[0]


def _named_sheet(names: list[str], context: Context) -> str | None:
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    found = (by_number | {name.casefold(): name for name in names}).get((context.options.sheet or "").casefold())
    if context.given.sheet and not found:
        message = f"The workbook has no sheet {quoted([context.given.sheet])}. Its sheets are {quoted(names)}."
        raise IngestError(message, option="sheet", choices=names)
    return found


def _sheet(book: CalamineWorkbook, name: str, context: Context) -> Sheet:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    height, width = (index + 1 for index in sheet.end or (0, 0))
    check_limit(width, context.limits, "max_columns", "columns")
    check_limit(height * width * 8, context.limits, "max_document_bytes", "bytes for the cells that the sheet spans")
    rows = [[_text(value) for value in row] for row in sheet.to_python(skip_empty_area=False)]
    return Sheet.of(Origin("workbook", sheet=name), rows)


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return str(int(value))
    if isinstance(value, datetime.datetime):  # stored as a fraction of a day, so 10:00 may come as 09:59:59.999
        return (value + datetime.timedelta(milliseconds=500)).isoformat(timespec="seconds")
    return str(value)
