"""Helpers for integer codes (dictionary-encoded columns), and for working on long arrays in slices."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

T = TypeVar("T")
Codes = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

_SLICE_ROWS = 1 << 16


def narrow_codes(codes: Codes, count: int) -> Codes:
    """Codes below `count` in the smallest type, which is what lets fifty million rows fit in memory."""
    return codes.astype(np.uint8 if count <= 2**8 else np.uint16 if count <= 2**16 else np.int32, copy=False)


def renumber(codes: Codes, count: int) -> tuple[Codes, Mask]:
    """The codes without gaps between them, and which of the `count` old ones are in use."""
    used = np.zeros(count, bool)
    used[codes] = True
    return (codes if used.all() else (np.cumsum(used, dtype=codes.dtype) - 1)[codes]), used


def group_codes(keys: Sequence[Codes]) -> tuple[Codes, int]:
    """A code for each row's combination of the keys, and the number of combinations."""
    codes, count = keys[0], int(keys[0].max()) + 1
    for key in keys[1:]:
        combined, combinations = pd.factorize(codes.astype(np.int64) * (int(key.max()) + 1) + key)
        codes = narrow_codes(combined, count := len(combinations))
    return codes, count


def first_rows(codes: Codes, count: int) -> NDArray[np.int64]:
    """The first row that has each code."""
    first = np.full(count, -1)
    for rows in row_slices(len(codes)):
        new = np.flatnonzero(first[codes[rows]] < 0)[::-1]
        first[codes[rows][new]] = rows.start + new
    return first


def sorted_unique(values: NDArray[np.int64]) -> NDArray[np.int64]:
    """The distinct values in order. np.unique hashes, which is slow when they are many."""
    if (values[1:] > values[:-1]).all():
        return values
    ordered = np.sort(values)
    return np.delete(ordered, np.flatnonzero(ordered[1:] == ordered[:-1]))


def row_slices(length: int) -> list[slice]:
    """Slices that keep temporary arrays small."""
    return [slice(start, min(start + _SLICE_ROWS, length)) for start in range(0, length, _SLICE_ROWS)]


def spaced_indices(length: int, count: int) -> Codes:
    """At most `count` indices, evenly spaced over `length`."""
    return np.arange(length) if length <= count else np.linspace(0, length - 1, count).astype(np.int64)


def map_in_threads(work: Callable[[slice], T], length: int) -> list[T]:
    """Run `work` on each slice of the rows. Arrow and NumPy release the GIL while they work."""
    if length <= _SLICE_ROWS:
        return [work(slice(0, length))]
    with ThreadPoolExecutor(min(pa.cpu_count(), 4)) as pool:
        return list(pool.map(work, row_slices(length)))
