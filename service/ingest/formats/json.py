"""The reader for JSON, JSON Lines and JSON-stat."""

from collections.abc import Iterable
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import from_json, to_json

from tempocast.models.data.series import TARGET, TIME
from tempocast.service.errors import quoted
from tempocast.service.ingest.budget import OBJECT_BYTES
from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.errors import IngestError, check_limit
from tempocast.service.ingest.formats.archives import Payload
from tempocast.service.ingest.parsing.types import CellType, infer_type, may_be_time
from tempocast.service.ingest.table.column import TextColumn
from tempocast.service.ingest.table.names import clean_name
from tempocast.service.ingest.table.table import Sheet, SourceInfo, Table

_JSON = SourceInfo("json")
_MAX_DEPTH = 4
_CELL_BYTES = 16


def parse_json(payload: Payload, context: ReadContext) -> object:
    check_limit(len(payload), context.limits, "max_document_bytes", "bytes of JSON (CSV and Parquet may be larger)")
    text = payload[:].removeprefix(b"\xef\xbb\xbf")
    if not context.budget.allows(len(text) * OBJECT_BYTES):  # or it fits, whatever it holds
        containers, values = text.count(b"{") + text.count(b"["), sum(map(text.count, (b",", b"\n", b"\r")))
        context.budget.charge(containers * OBJECT_BYTES + values * _CELL_BYTES, "its JSON values")
    try:
        return from_json(text)
    except ValueError as error:
        if "trailing characters" not in str(error):
            raise IngestError(f"The JSON is not valid: {error}.") from error
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        try:
            rows += [from_json(line)] if line.strip() else []
        except ValueError as error:
            message = f"Line {number} is not one JSON value: {str(error).replace('line 1 ', '')}."
            raise IngestError(message, line=number) from error
    return rows


def read_document(document: Any, context: ReadContext) -> Table | Sheet:
    """A list of rows or an object of columns, also as pandas writes them or inside an API's envelope."""
    document = _unwrap_envelope(document, context)
    if isinstance(document, list):
        return (_from_lists if document and isinstance(document[0], list) else _from_rows)(document, context)
    if not isinstance(document, dict):
        raise IngestError("JSON must be a list of rows, or an object of columns.")
    values = list(document.values())
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        names = list(map(str, document["columns"]))
        table = _from_rows([dict(zip(names, _as_list(row), strict=False)) for row in document["data"]], context)
        index = _as_list(document.get("index"))
        return Table(_JSON, {"index": _text_column(index)} | table.columns) if len(index) == len(table) else table
    if values and _is_times(document):
        rows = [{TIME: key} | (row if isinstance(row, dict) else {TARGET: row}) for key, row in document.items()]
        return _from_rows(rows, context)
    if values and all(isinstance(part, dict) for part in values):
        if all(map(str.isdecimal, document)) and not _is_times(values[0]):
            return _from_rows(values, context)
        keys = dict.fromkeys(chain.from_iterable(values))
        _check_size(len(keys), len(document), context)
        rows = [{"index": key} | {name: cells[key] for name, cells in document.items() if key in cells} for key in keys]
        return _from_rows(rows, context)
    return _from_columns(document, context)


def _unwrap_envelope(document: Any, context: ReadContext, depth: int = 0) -> Any:
    """The one part of an envelope that holds a table."""
    if isinstance(document, list) and list(map(type, document)) == [dict, list] and _is_table(document[1]):
        document = document[1]  # a page of rows after its description
    if isinstance(document, dict) and {"dimension", "value"} <= document.keys():
        return _from_json_stat(document, context)
    if not isinstance(document, dict) or "columns" in document or depth == _MAX_DEPTH:
        return document
    parts = [name for name, part in document.items() if _is_table(part) and name != "schema"]
    if context.options.sheet in parts:
        parts = [context.options.sheet]
    if len(parts) > 1:
        if _are_series([document[name] for name in parts]):
            return [{"series": name, "rows": document[name]} for name in parts]
        if not any(isinstance(document[name], list) or _is_table(document[name], timed=False) for name in parts):
            return document  # a column for each series, keyed by time
        sizes = {name: len(to_json(document[name])) for name in parts}  # the small ones describe the large one
        parts = [name for name in parts if sizes[name] * 10 > max(sizes.values())]
    if len(parts) > 1:
        raise IngestError(f"Choose one of the tables {quoted(parts)} with sheet.", option="sheet", choices=parts)
    if parts and (others := [name for name in document if name != parts[0]]):
        context.leave_out(f"keys {quoted(others)}", f"the table is under {quoted(parts)}")
    return _unwrap_envelope(document[parts[0]], context, depth + 1) if parts else document


def _from_json_stat(cube: dict[str, Any], context: ReadContext) -> dict[str, list[Any]]:
    """JSON-stat has a value for each combination of its dimensions, of which the last runs fastest."""
    try:
        values, order = cube["value"], cube if "id" in cube else cube["dimension"]
        values = {int(at): value for at, value in (values.items() if isinstance(values, dict) else enumerate(values))}
        columns = {"value": list(values.values())}
        for name, places in zip(order["id"], np.unravel_index(list(values), order["size"]), strict=True):
            category = cube["dimension"][name]["category"]
            index = category.get("index") or list(category["label"])
            codes = sorted(index, key=index.__getitem__) if isinstance(index, dict) else index
            longest = max((len(str(code)) for code in codes), default=0)
            context.budget.charge(len(places) * longest, "the labels of its values")
            columns[str(name)] = [codes[place] for place in places]
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise IngestError("The JSON-stat dimensions do not fit the values. Download the table again.") from error
    return columns


def _are_series(parts: list[Any]) -> bool:
    """Lists of rows that all have the same keys."""
    return all(isinstance(part, list) and isinstance(part[0], dict) and [*part[0]] == [*parts[0][0]] for part in parts)


def _is_times(keys: Iterable[str]) -> bool:
    return all(may_be_time(key) or (key.isdecimal() and len(key) >= 9) for key in keys)


def _is_table(part: Any, timed: bool = True, depth: int = 0) -> bool:
    if isinstance(part, list):
        return bool(part) and isinstance(part[0], dict | list)
    if not isinstance(part, dict) or not part or depth == _MAX_DEPTH:
        return False
    nested = (isinstance(inner, list) or _is_table(inner, timed, depth + 1) for inner in part.values())
    return (timed and _is_times(islice(part, 3))) or any(nested)


def _from_rows(rows: list[Any], context: ReadContext) -> Table:
    if set(map(type, rows)) - {dict}:
        number = next(number for number, row in enumerate(rows, 1) if not isinstance(row, dict))
        raise IngestError(f'Row {number} is not an object such as {{"ds": "2025-01-31", "y": 12.5}}.', line=number)
    nested = [name for name, part in rows[0].items() if isinstance(part, list) and _is_table(part)] if rows else []
    if len(nested) == 1 and not any(infer_type(str(value)) is CellType.TIME for value in rows[0].values()):
        parts = [(_as_list(row.pop(nested[0], None)), row) for row in rows]  # each series with its rows inside
        repeated = sum(len(inner) * len(to_json(row)) for inner, row in parts)
        check_limit(repeated, context.limits, "max_document_bytes", "bytes for the cells of all rows")
        context.budget.charge(repeated, "the cells that its rows share")
        rows = [row | _as_row(each) for inner, row in parts for each in inner]
    if rows and any(isinstance(value, dict) for value in rows[0].values()):
        rows = [_flattened(row) for row in rows]
    names = dict.fromkeys(chain.from_iterable(rows))
    _check_size(len(rows), len(names), context)
    columns = {}
    for name in names:
        cells = _text_column([row.get(name) for row in rows])
        if cells.texts.null_count:  # an absent key is blank, and only a written null clears
            cells = TextColumn.of(pc.if_else(pa.array([name in row for row in rows]), cells.texts, ""))
        columns[clean_name(name.strip())] = cells
    return Table(_JSON, columns)


def _from_columns(document: dict[str, Any], context: ReadContext) -> Table:
    """A single value stands for a whole column, so one row may come as a bare object."""
    lengths = {name: len(column) for name, column in document.items() if isinstance(column, list)}
    if len(set(lengths.values())) > 1:
        short, long = min(lengths, key=lengths.__getitem__), max(lengths, key=lengths.__getitem__)
        cause = f"Column {quoted([short])} has {lengths[short]} values and {quoted([long])} has {lengths[long]}."
        raise IngestError(f"{cause} Give each the same number.", column=short)
    length = max(lengths.values(), default=1)
    _check_size(length, len(document), context)
    cells = {name: _text_column(column if name in lengths else [column]) for name, column in document.items()}
    cells |= {name: TextColumn(cells[name].texts, np.zeros(length, np.uint8)) for name in cells if name not in lengths}
    return Table(_JSON, {clean_name(name.strip()): column for name, column in cells.items()})


def _check_size(height: int, width: int, context: ReadContext) -> None:
    """Every row gets a cell for every key, however few of them it has."""
    check_limit(width, context.limits, "max_columns", "columns")
    check_limit(height * width * 4, context.limits, "max_document_bytes", "bytes for the cells of all rows")
    context.budget.charge(height * width * _CELL_BYTES, f"its {height:,} rows of {width:,} columns")


def _from_lists(rows: list[Any], context: ReadContext) -> Sheet:
    width = len(rows[0])
    check_limit(width, context.limits, "max_columns", "columns")
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list) or len(row) != width:
            raise IngestError(f"Row {number} is not a list of {width} values like the first.", line=number)
    return Sheet(_JSON, [_text_column(list(column)) for column in zip(*rows, strict=True)])


def _as_row(value: Any) -> dict[str, Any]:
    """Inside a series, a row may be a pair of a time and a value."""
    return value if isinstance(value, dict) else dict(zip(("time", "value"), _as_list(value), strict=False))


def _flattened(row: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in row.items():
        if isinstance(value, dict):
            prefix = clean_name(name)  # a long one is refused before it is repeated
            flat |= {f"{prefix}.{key}": inner for key, inner in value.items()}
        else:
            flat[name] = value
    return flat


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _text_column(values: list[Any]) -> TextColumn:
    types = set(map(type, values)) - {type(None)}
    try:
        if types <= {int, float} or types == {str}:
            return TextColumn.of(pa.array(values).cast(pa.string()))
    except (OverflowError, pa.ArrowInvalid):
        pass  # integers too large for Arrow
    except UnicodeError as error:
        raise IngestError("The JSON holds text that is not valid Unicode.") from error
    return TextColumn.of(
        [value if value is None or isinstance(value, str) else to_json(value).decode() for value in values]
    )
