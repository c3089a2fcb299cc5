"""DataFrames to the server as Parquet, and back from its CSV."""

import csv
import io
import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Self, cast

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from tempocast.client.connection import Document, TempocastError

Rows = list[Document] | Document
Data = pd.DataFrame | pd.Series | Rows | str | os.PathLike[str] | bytes

TIMES = {"ds": pa.timestamp("us"), "cutoff": pa.timestamp("us")}
COUNTS = dict.fromkeys(("version", "members", "left_out", "steps"), pa.int64()) | {"complete": pa.bool_()}
_ESCAPED_FORMULA = r"^'('*[=+\-@\t\r])"  # the server's CSV puts an apostrophe before text that a spreadsheet would run


class SkippedWarning(UserWarning):
    """Some series are not in a forecast. Its `attrs["skipped"]` lists them all."""


class ShortenedWarning(UserWarning):
    """Some series have fewer steps than the horizon. A forecast's `attrs["shortened"]` lists them all."""


class _Shared(list[Document]):
    def __deepcopy__(self, _: object) -> Self:
        return self  # pandas copies `attrs` in every operation, and this may list thousands of series


@contextmanager
def as_file(data: Data) -> Iterator[Rows | bytes | IO[bytes]]:
    """Lists and dicts go as JSON, in which None clears a cell. A frame's NaN keeps it."""
    if isinstance(data, pd.DataFrame | pd.Series):
        sink = io.BytesIO()
        pyarrow.parquet.write_table(_table(data), sink, write_statistics=False)
        yield sink.getvalue()
    elif isinstance(data, str | os.PathLike):
        with Path(data).expanduser().open("rb") as file:
            yield file if file.seekable() else file.read()
    else:
        yield cast(Rows | bytes, data)


def as_json(data: Data | None) -> Rows | None:
    """For the rows in a request's body. A file is CSV."""
    if isinstance(data, pd.DataFrame | pd.Series):
        return dict(_table(data).to_pydict())
    if isinstance(data, str | os.PathLike | bytes):
        content = data if isinstance(data, bytes) else Path(data).expanduser().read_bytes()
        try:
            return dict(_read(content, dict.fromkeys(_names(content), pa.string())).to_pydict())
        except (ValueError, csv.Error) as error:
            raise TempocastError(f"Here a file has to be CSV in UTF-8, with commas: {str(error)[:200]}") from None
    return cast(Rows | None, data)


def _table(data: pd.DataFrame | pd.Series) -> pa.Table:
    frame = data.to_frame(data.name or "y") if isinstance(data, pd.Series) else data.copy(deep=False)
    frame.columns = pd.Index(["/".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame])
    # What a filter or a concat leaves as an index says nothing. A named one, or one of times, is data.
    for level, name in reversed(list(enumerate(frame.index.names))):
        values = frame.index.get_level_values(level)
        if name is not None or not pd.api.types.is_integer_dtype(values):
            label = str(name or ("ds" if isinstance(values, pd.DatetimeIndex | pd.PeriodIndex) else f"key{level}"))
            if label not in frame:
                frame.insert(0, label, values)
    for name, kind in frame.dtypes.items():
        if isinstance(kind, pd.PeriodDtype):
            frame[name] = frame[name].dt.start_time
        elif pd.api.types.is_object_dtype(kind):  # it may mix numbers and text
            frame[name] = frame[name].astype("str")
    return pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()


def from_csv(content: bytes, kinds: Mapping[str, Any], zone: Callable[[], str | None]) -> pd.DataFrame:
    """Columns before `ds` are ids, and those after it are numbers unless `kinds` says otherwise."""
    names = _names(content)
    ids = names[: names.index("ds")]
    kinds = {name: pa.string() if name in ids else kinds.get(name, pa.float64()) for name in names}
    times = [name for name, kind in kinds.items() if pa.types.is_timestamp(kind)]
    table = _read(content, kinds | dict.fromkeys(times, pa.string()))
    for name in times:
        table = table.set_column(names.index(name), name, as_times(table[name], zone))
    frame: pd.DataFrame = table.to_pandas()
    return frame


def as_times(texts: Any, zone: Callable[[], str | None]) -> Any:
    """The zone costs a request, so it is asked for only if the times have offsets."""
    has_offsets = (pc.max(pc.binary_length(texts)).as_py() or 0) > len("2025-01-31T14:00:00")
    return texts.cast(pa.timestamp("us", (zone() or "UTC") if has_offsets else None))


def _names(content: bytes) -> list[str]:
    return next(csv.reader(io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", newline="")), [])


def _read(content: bytes, kinds: Mapping[str, Any]) -> pa.Table:
    table = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        parse_options=pyarrow.csv.ParseOptions(newlines_in_values=b'"' in content),
        convert_options=pyarrow.csv.ConvertOptions(column_types=kinds, null_values=[""], strings_can_be_null=True),
    )
    if b"'" not in content:
        return table
    columns = [
        pc.replace_substring_regex(c, _ESCAPED_FORMULA, r"\1") if c.type == pa.string() else c for c in table.columns
    ]
    return pa.table(columns, pc.replace_substring_regex(table.column_names, _ESCAPED_FORMULA, r"\1").to_pylist())


def from_items(items: list[Document]) -> pd.DataFrame:
    """Nested fields become columns such as `scores.sql`."""
    frame = pd.json_normalize(items)
    times = [name for name in frame.columns if name.endswith(("_at", "_run"))]
    return frame.assign(**{name: pd.to_datetime(frame[name], format="ISO8601", utc=True) for name in times})


def note_forecast(frame: pd.DataFrame, headers: Mapping[str, str], lacking: Document) -> None:
    sizes = {name.removeprefix("tempocast-memory-"): text for name, text in headers.items() if "-memory-" in name}
    memory = {name.replace("-", "_"): int(text) if text.isdecimal() else text for name, text in sizes.items()}
    frame.attrs = {"version": int(headers["tempocast-version"]), "memory": memory}
    frame.attrs |= {kind: _Shared(series) for kind, series in lacking.items()}
    warn_if_shortened(headers, stacklevel=5)
    if skipped := lacking["skipped"]:
        first = skipped[0]
        message = f"Skipped {len(skipped)} series, such as {first['unique_id']!r}: {first['reason']}."
        warnings.warn(message, SkippedWarning, stacklevel=4)


def warn_if_shortened(headers: Mapping[str, str], stacklevel: int) -> None:
    if steps := headers.get("tempocast-shortened-steps"):
        message = (
            f"The known columns of {headers['tempocast-shortened']} series run out before the horizon ends, so their "
            f"forecasts are shorter. The shortest ends at step {steps}."
        )
        warnings.warn(message, ShortenedWarning, stacklevel=stacklevel)
