"""Inferring the id columns, and finding the series that each row belongs to."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from tempocast.models.data.series import ID
from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.errors import check_limit
from tempocast.service.ingest.parsing.keywords import (
    ANNOTATION_WORDS,
    COVARIATE_WORDS,
    GROUP_WORDS,
    TARGET_WORDS,
    TRANSACTION_WORDS,
    is_id_name,
    normalised_name,
    words,
)
from tempocast.service.ingest.parsing.types import CellType, infer_type
from tempocast.service.ingest.structure.timed_rows import TimedRows
from tempocast.service.ingest.table.codes import Codes, first_rows, group_codes, renumber, row_slices, sorted_unique
from tempocast.service.ingest.table.names import clean_name

ID_SEPARATOR = "/"
_MAX_CANDIDATES = 50  # columns, each of which is compared with the others


@dataclass(frozen=True)
class SeriesKeys:
    """The rows grouped by their id columns: row i has the values `keys[column][codes[i]]`."""

    codes: Codes
    count: int
    keys: dict[str, list[str]]

    @property
    def labels(self) -> list[str]:
        return [ID_SEPARATOR.join(filter(None, parts)) for parts in zip(*self.keys.values(), strict=True)] or [""]


def find_series_keys(data: TimedRows, names: list[str], context: ReadContext) -> SeriesKeys:
    table = data.table
    if not names:
        return SeriesKeys(np.zeros(len(table), np.uint8), 1, {})
    keys = [_id_codes(data, name, context) for name in names]
    codes, count = group_codes(keys)
    if keys[0] is not table.columns[names[0]].distinct[1]:  # filling down has left the blank unused
        codes, used = renumber(codes, count)
        count = int(used.sum())
    check_limit(count, context.limits, "max_series", "series")
    rows = first_rows(codes, count)
    distinct = (table.columns[name].distinct[0] for name in names)
    columns = [np.array(texts.to_pylist(), object)[key[rows]] for texts, key in zip(distinct, keys, strict=True)]
    for row, *parts in zip(rows.tolist(), *columns, strict=True):
        if not any(parts):
            raise table.cell_error(names[0], row, "is empty, so the row belongs to no series. Fill it in.")
    cleaned = ([clean_name(text, table.source) for text in texts] for texts in columns)
    return SeriesKeys(codes, count, dict(zip(names, cleaned, strict=True)))


def likely_ids(data: TimedRows, types: dict[str, CellType], melted: bool, context: ReadContext) -> list[str]:
    """The fewest columns under which no series has a time twice, and those whose names say that they are ids."""
    table = data.table
    candidates = [name for name, cell_type in types.items() if _may_be_id(name, cell_type, data, melted)]
    candidates.sort(
        key=lambda name: (not is_id_name(name), normalised_name(name) in GROUP_WORDS, types[name] is not CellType.TEXT)
    )
    sizes = {name: len(table.columns[name].distinct[0]) for name in candidates}
    id_codes = cache(lambda name: _id_codes(data, name, None))
    chosen: list[str] = []
    codes: Codes = np.zeros(len(table), np.uint8)
    count = 1
    duplicates = _count_duplicates(codes, count, data) if candidates else 0
    for name in [name for name in candidates if sizes[name] > 1][:_MAX_CANDIDATES]:
        if not is_id_name(name) and duplicates < max(2, 0.15 * len(table)):
            break  # a few repeated rows are an error to report, not a sign of more series
        if types[name] is CellType.NUMBER and not (duplicates or chosen or context.options.aggregate):
            continue  # the sales of "Store 1", or the rain in "Kansas City"
        split, splits = group_codes([codes] * bool(chosen) + [id_codes(name)])
        unique_per_row = splits == len(table) or (splits > len(table) / 2 and not is_id_name(name))
        if splits == count or (unique_per_row and len(data.parsed.local) > 2):
            continue  # restates an id, or numbers the rows
        left = _count_duplicates(split, splits, data)
        if (
            is_id_name(name)
            or left <= 0.9 * duplicates
            or (len(candidates) > 1 and _spans_all_times(split, splits, data))
        ):
            chosen.append(name)
            codes, count, duplicates = split, splits, left
    if duplicates >= max(2, 0.15 * len(table)) and (context.options.aggregate or len(chosen) > 0):
        textual = [] if context.options.aggregate else [name for name in chosen if types[name] is CellType.TEXT]
        chosen = [name for name in chosen if is_id_name(name) or name in textual]
    for name in reversed(chosen[:]):  # a store implies its region
        others = [id_codes(other) for other in chosen if other != name]
        if others and group_codes(others)[1] == group_codes([*others, id_codes(name)])[1]:
            chosen.remove(name)
    constant = [name for name in candidates if sizes[name] == 1 and table.columns[name].at([0])[0]]
    constant = [name for name in constant if is_id_name(name) or (types[name] is CellType.TEXT and melted)]
    return [name for name in table.columns if name in chosen] or constant[:1]


def _may_be_id(name: str, cell_type: CellType, data: TimedRows, melted: bool) -> bool:
    name_words = words(name)
    if (
        cell_type is CellType.BLANK
        or not ANNOTATION_WORDS.isdisjoint(name_words)
        or normalised_name(name) in TRANSACTION_WORDS
    ):
        return False
    if is_id_name(name) or cell_type is not CellType.NUMBER:
        return is_id_name(name) or cell_type is not CellType.TIME
    if (
        normalised_name(name) in TARGET_WORDS
        or not COVARIATE_WORDS.isdisjoint(name_words)
        or len(data.parsed.local) > 0.85 * len(data.table)
    ):
        return False
    sample = data.table.columns[name].sample(50)
    return melted or all(text.isalnum() or infer_type(text) is not CellType.NUMBER for text in sample)


def _spans_all_times(codes: Codes, count: int, data: TimedRows) -> bool:
    """Whether each group has most of the times, as with one of several crossed ids such as store and item."""
    return len(codes) - _count_duplicates(codes, count, data) > 0.7 * count * len(data.parsed.local)


def _count_duplicates(codes: Codes, count: int, data: TimedRows) -> int:
    """The number of rows that repeat a time within their group."""
    times = len(data.parsed.local)
    if count * times > 16 * len(codes):
        return len(codes) - len(sorted_unique(codes.astype(np.int64) * times + data.codes))
    seen = np.zeros(count * times, bool)
    for rows in row_slices(len(codes)):
        seen[codes[rows].astype(np.int64) * times + data.codes[rows]] = True
    return len(codes) - int(np.count_nonzero(seen))


def _id_codes(data: TimedRows, name: str, context: ReadContext | None) -> Codes:
    """An id column's codes, with blanks filled down where a pivot table writes each id once."""
    texts, codes = data.table.columns[name].distinct
    blank, names = texts.index("").as_py(), list(data.table.columns)
    if blank < 0 or codes[0] == blank or data.table.source.format in ("json", "parquet") or name == ID:
        return codes
    # Only outer ids are written once. A blank province beside its country means that there is none.
    left = [
        data.table.columns[other] for other in names[: min(names.index(name), _MAX_CANDIDATES)] if other != data.time
    ]
    if (codes == blank).mean() < 0.6 or any(cells.filled.mean() > 0.6 for cells in left):
        return codes
    if context:
        context.notes.append(f"Blank cells of '{name}' took the value above them.")
    return codes[np.maximum.accumulate(np.where(codes == blank, 0, np.arange(len(codes))))]
