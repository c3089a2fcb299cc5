"""Export of series and forecasts as CSV or JSON, in chunks that can be streamed."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pydantic_core import to_json

from tempocast.models.data.calendar import Calendar
from tempocast.models.data.series import ID, TARGET, TIME, Column, Floats, Integers, Series
from tempocast.service.csv_escaping import escape_formulas

BLOCK_ROWS = 65_536
FEW_ROWS = 100  # up to here, Python writes JSON faster than Arrow's calls for each column


def table(
    calendar: Calendar, ids: Sequence[str], starts: Integers, lengths: Integers, values: Mapping[str, Floats]
) -> pa.Table:
    """A long table of `unique_id`, `ds` and `values`, whose arrays hold the series end to end. NaN becomes null."""
    series = np.repeat(np.arange(len(ids)), lengths)
    positions = np.arange(len(series)) + (starts - (np.cumsum(lengths) - lengths))[series]
    distinct = pa.array(positions, pa.int64()).dictionary_encode()
    columns = {
        ID: pa.array(ids, pa.string()).take(series),
        TIME: pa.array(calendar.labels(distinct.dictionary.to_numpy()), pa.string()).take(distinct.indices),
    }
    return pa.table(columns | {name: pa.array(column, from_pandas=True) for name, column in values.items()})


def observations(
    calendar: Calendar, columns: Sequence[Column], series: Iterable[tuple[str, Series]]
) -> Iterator[pa.Table]:
    """A dataset's rows with their covariates, as one or more tables of bounded size."""
    block: list[tuple[str, Series]] = []
    rows = 0
    for name, whole in series:
        for start in range(whole.start, whole.stop, BLOCK_ROWS):
            if rows >= BLOCK_ROWS:
                yield _observations(calendar, columns, block)
                block, rows = [], 0
            block.append((name, whole.window(start, min(start + BLOCK_ROWS, whole.stop))))
            rows += len(block[-1][1].y)
    yield _observations(calendar, columns, block)


def csv_chunks(tables: Iterable[pa.Table]) -> Iterator[bytes]:
    """One CSV file from tables that have the same columns."""
    for index, block in enumerate(tables):
        if index == 0:
            yield _csv_lines(pa.table({name: [name] for name in block.column_names}))
        for batch in block.to_batches(BLOCK_ROWS):
            yield _csv_lines(batch)


def json_chunks(tables: Iterable[pa.Table]) -> Iterator[bytes]:
    """One JSON list of rows."""
    opening = b"["
    for block in tables:
        for batch in block.to_batches(BLOCK_ROWS):
            if batch.num_rows:
                yield opening + _json_rows(batch)
                opening = b","
    yield b"[]" if opening == b"[" else b"]"


def _observations(calendar: Calendar, columns: Sequence[Column], block: list[tuple[str, Series]]) -> pa.Table:
    starts = np.array([series.start for _, series in block], dtype=np.int64)
    lengths = np.array([len(series.y) for _, series in block], dtype=np.int64)
    y = np.concatenate([np.empty(0), *(series.y for _, series in block)])
    covariates = np.concatenate([np.empty((0, len(columns))), *(series.covariates for _, series in block)])
    rows = table(calendar, [name for name, _ in block], starts, lengths, {TARGET: y})
    for column, values in zip(columns, covariates.T, strict=True):
        cells = pa.array(values, from_pandas=True)
        if column.categories is not None:
            cells = pa.array(column.categories, pa.string()).take(cells.cast(pa.int32()))
        rows = rows.append_column(column.name, cells)
    return rows


def _csv_lines(rows: pa.Table | pa.RecordBatch) -> bytes:
    columns = [escape_formulas(column) if pa.types.is_string(column.type) else column for column in rows.columns]
    texts = (column.unique() for column in columns if pa.types.is_string(column.type))
    needs_quotes = any(pc.any(pc.match_substring_regex(text, '[",\r\n]')).as_py() for text in texts)
    style = pyarrow.csv.WriteOptions(include_header=False, quoting_style="needed" if needs_quotes else "none")
    sink = io.BytesIO()
    pyarrow.csv.write_csv(pa.table(columns, names=rows.column_names), sink, style)
    return sink.getvalue()


def _json_rows(batch: pa.RecordBatch) -> bytes:
    """Rows joined by commas. Arrow assembles them, since a Python dict for each row takes several times as long."""
    if batch.num_rows <= FEW_ROWS:
        return to_json(batch.to_pylist())[1:-1]
    parts: list[pa.Array | str] = []
    for name, column in zip(batch.column_names, batch.columns, strict=True):
        parts += [("," if parts else "{") + to_json(name).decode() + ":", _json_values(column)]
    rows = pc.binary_join_element_wise(*parts, "}", "", null_handling="replace", null_replacement="null")
    return bytes(pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), ",")[0].as_buffer())


def _json_values(column: pa.Array) -> pa.Array:
    if not pa.types.is_string(column.type):
        return column.cast(pa.string())
    distinct = column.dictionary_encode()
    escaped = [to_json(text).decode() for text in distinct.dictionary.to_pylist()]
    return pa.array(escaped, pa.string()).take(distinct.indices)
