"""Every format becomes a table of text. A repeated text is kept once, so that it is also parsed once."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tempocast.service.ingest.errors import IngestError, quoted

Codes = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Scalar = TypeVar("Scalar", bound=np.generic)

_BLOCK = 1 << 16


@dataclass(frozen=True)
class Cells:
    """One column: row i holds `texts[codes[i]]`, or `texts[i]` without codes. A null is JSON's null."""

    texts: pa.ChunkedArray
    codes: Codes | None = None

    @classmethod
    def of(cls, texts: Iterable[str | None] | pa.Array | pa.ChunkedArray) -> "Cells":
        return cls(texts if isinstance(texts, pa.ChunkedArray) else pa.chunked_array([texts], pa.string()))

    def __len__(self) -> int:
        return len(self.texts if self.codes is None else self.codes)

    @cached_property
    def distinct(self) -> tuple[pa.Array, Codes]:
        """The distinct trimmed texts, and each row's index into them."""
        texts, codes = _encoded(self.texts.fill_null(""))
        trimmed = pc.utf8_trim_whitespace(texts)
        if not trimmed.equals(texts):
            texts, merged = _encoded(pa.chunked_array([trimmed]))
            codes = merged[codes]
        return texts, self.spread(codes)

    @cached_property
    def filled(self) -> Mask:
        lengths = pc.binary_length(pc.utf8_trim_whitespace(self.texts)).fill_null(0)
        return self.spread(lengths.to_numpy() > 0)

    def spread(self, per_text: NDArray[Scalar]) -> NDArray[Scalar]:
        """What was worked out for each text, for each row."""
        return per_text if self.codes is None else per_text[self.codes]

    def at(self, rows: Sequence[int] | Codes) -> list[str]:
        indices = np.asarray(rows, dtype=np.int64)
        indices = indices if self.codes is None else self.codes[indices]
        # Taking from many chunks joins them first, which a few rows are not worth.
        few = self.texts.num_chunks > 1 and len(indices) < 1000
        texts = [self.texts[i].as_py() for i in indices.tolist()] if few else self.texts.take(indices).to_pylist()
        return [(text or "").strip() for text in texts]

    def sample(self, size: int = 200) -> list[str]:
        """Texts that are not blank, from all over the column."""
        texts = self.at(_evenly(len(self), size))
        if texts.count("") * 2 > len(texts):
            filled = np.flatnonzero(self.filled)
            texts = self.at(filled[_evenly(len(filled), size)])
        return [text for text in texts if text]

    def select(self, rows: slice | Mask) -> "Cells":
        if self.codes is None:
            return Cells(self.texts[rows] if isinstance(rows, slice) else self.texts.filter(rows))
        codes, used = renumbered(self.codes[rows], len(self.texts))
        return Cells(self.texts if used.all() else self.texts.filter(used), codes)


@dataclass(frozen=True)
class Origin:
    format: str
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    timezone: str | None = None  # where the format itself names one


@dataclass(frozen=True)
class Sheet:
    """All rows of a text file or worksheet, titles and notes included."""

    origin: Origin
    columns: list[Cells]
    fields: Callable[[int], int] | None = None  # how many fields a row of a text file was written with

    @classmethod
    def of(cls, origin: Origin, rows: Sequence[Sequence[str]]) -> "Sheet":
        width = max(map(len, rows), default=0)
        columns = [Cells.of([row[i] if i < len(row) else "" for row in rows]) for i in range(width)]
        return cls(origin, columns, (lambda row: len(rows[row])) if origin.separator else None)


@dataclass(frozen=True)
class Table:
    """Named columns, with the way back from a cell to its place in the file."""

    origin: Origin
    columns: dict[str, Cells]
    line: Callable[[int], int] = lambda row: row + 1
    heading: Callable[[str, int], str] = lambda name, row: name  # differs once period columns are stacked
    annotations: frozenset[str] = field(default_factory=frozenset)  # columns that only qualify another

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def select(self, keep: Mask) -> "Table":
        if keep.all():
            return self
        count = int(keep.sum())
        rows = slice(count) if keep[:count].all() else keep
        dropped = np.flatnonzero(~keep)
        dropped -= np.arange(len(dropped))
        line, heading = self.line, self.heading

        def source(row: int) -> int:
            return row + int(np.searchsorted(dropped, row, side="right"))

        columns = {name: cells.select(rows) for name, cells in self.columns.items()}
        return replace(
            self,
            columns=columns,
            line=lambda row: line(source(row)),
            heading=lambda name, row: heading(name, source(row)),
        )

    @property
    def unit(self) -> str:
        return "line" if self.origin.separator else "row"

    def places(self, rows: Codes) -> str:
        """Such as "lines 1-3, 40"."""
        runs = np.split(rows[:10_000], np.flatnonzero(np.diff(rows[:10_000]) != 1) + 1)[:10]
        ends = [(self.line(int(run[0])), self.line(int(run[-1]))) for run in runs]
        text = ", ".join(dict.fromkeys(str(low) if low == high else f"{low}-{high}" for low, high in ends))
        more = len(rows) - sum(map(len, runs))
        return f"{self.unit}{'s' if len(rows) > 1 else ''} {text}" + (f" and {more} more" if more else "")

    def bad_cell(self, name: str, row: int, problem: str, **fields: Any) -> IngestError:
        line, column, value = self.line(row), self.heading(name, row), self.columns[name].at([row])[0]
        message = f"{self.unit.capitalize()} {line}, column {quoted([column])}: {quoted([value])} {problem}"
        return IngestError(message, line=line, column=column, value=value[:200], **fields)


def narrowed(codes: Codes, count: int) -> Codes:
    """Codes below `count` in the smallest type, which is what lets fifty million rows fit in memory."""
    return codes.astype(np.uint8 if count <= 2**8 else np.uint16 if count <= 2**16 else np.int32, copy=False)


def _evenly(length: int, count: int) -> Codes:
    return np.linspace(0, length - 1, min(count, length)).astype(np.int64)


def _encoded(texts: pa.ChunkedArray) -> tuple[pa.Array, Codes]:
    # The times of one long series are in order, which is far quicker to see than to hash them.
    if len(texts) > 10_000 and all(pc.all(pc.less(part[:-1], part[1:])).as_py() for part in (texts[:10_000], texts)):
        return texts.combine_chunks(), np.arange(len(texts), dtype=np.int32)
    chunks = texts.dictionary_encode(null_encoding="encode").chunks
    if not chunks:
        return pa.array([], pa.string()), np.zeros(0, np.uint8)
    distinct = chunks[-1].dictionary
    return distinct, np.concatenate([narrowed(chunk.indices.to_numpy(), len(distinct)) for chunk in chunks])


def ascending(values: NDArray[np.int64]) -> NDArray[np.int64]:
    """The distinct values in order. np.unique hashes, which is slow when they are many."""
    if (values[1:] > values[:-1]).all():
        return values
    ordered = np.sort(values)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])]


def stacked(parts: Sequence[Cells]) -> Cells:
    """Columns end to end."""
    texts = pa.chunked_array([chunk for part in parts for chunk in part.texts.chunks], pa.string())
    if all(part.codes is None for part in parts):
        return Cells(texts)
    distinct, codes = _encoded(texts)
    per_part = np.split(codes, np.cumsum([len(part.texts) for part in parts[:-1]], dtype=int))
    rows = [part.spread(own) for part, own in zip(parts, per_part, strict=True)]
    return Cells(pa.chunked_array([distinct]), np.concatenate(rows))


def compacted(values: pa.Array) -> Cells:
    """One block of a column as text, with codes where its values repeat enough to save memory."""
    probe = values[:65_536]
    if len(values) < 1000 or pc.count_distinct(probe).as_py() > 0.6 * len(probe):
        return Cells.of(values.cast(pa.string()))
    encoded = values.dictionary_encode(null_encoding="encode")
    codes = narrowed(encoded.indices.to_numpy(), len(encoded.dictionary))
    return Cells(pa.chunked_array([encoded.dictionary.cast(pa.string())]), codes)


def grouped(keys: Sequence[Codes]) -> tuple[Codes, int]:
    """A number for each combination of the keys' values, and how many there are."""
    codes, count = keys[0], int(keys[0].max()) + 1
    for key in keys[1:]:
        combined, combinations = pd.factorize(codes.astype(np.int64) * (int(key.max()) + 1) + key)
        count = len(combinations)
        codes = narrowed(combined, count)
    return codes, count


def renumbered(codes: Codes, count: int) -> tuple[Codes, Mask]:
    """The codes without gaps between them, and which of the `count` old ones are in use."""
    used = np.zeros(count, bool)
    used[codes] = True
    return (codes if used.all() else (np.cumsum(used) - 1).astype(codes.dtype)[codes]), used


def first_rows(codes: Codes, count: int) -> NDArray[np.int64]:
    """The first row that has each code."""
    first = np.zeros(count, np.int64)
    for rows in reversed(blocks(len(codes))):
        first[codes[rows][::-1]] = np.arange(rows.stop - 1, rows.start - 1, -1)
    return first


def blocks(length: int) -> list[slice]:
    """Slices that keep temporary arrays small."""
    return [slice(start, min(start + _BLOCK, length)) for start in range(0, length, _BLOCK)]
