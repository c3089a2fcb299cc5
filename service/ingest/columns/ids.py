"""Which columns tell series apart, and the series that each row belongs to."""

from dataclasses import dataclass

import numpy as np

from tempocast.service.ingest.context import Context
from tempocast.service.ingest.errors import check_limit
from tempocast.service.ingest.parsing.keywords import (
    ANNOTATION,
    DRIVER,
    EVENT,
    GROUPING,
    TARGET,
    names_id,
    phrase,
    words,
)
from tempocast.service.ingest.parsing.types import Kind, kind_of
from tempocast.service.ingest.schema import ID
from tempocast.service.ingest.structure.timed_rows import Body
from tempocast.service.ingest.table.codes import Codes, ascending, blocks, first_rows, grouped, renumbered
from tempocast.service.ingest.table.names import plain

JOINER = "/"


@dataclass(frozen=True)
class Identity:
    """Row i belongs to the group `codes[i]`, whose values in the id columns are `keys[column][codes[i]]`."""

    codes: Codes
    count: int
    keys: dict[str, list[str]]

    @property
    def labels(self) -> list[str]:
        return [JOINER.join(filter(None, parts)) for parts in zip(*self.keys.values(), strict=True)] or [""]


def identify(body: Body, names: list[str], context: Context) -> Identity:
    table = body.table
    if not names:
        return Identity(np.zeros(len(table), np.uint8), 1, {})
    keys = [_key(body, name, context) for name in names]
    codes, count = grouped(keys)
    if keys[0] is not table.columns[names[0]].distinct[1]:  # filling down has left the blank unused
        codes, used = renumbered(codes, count)
        count = int(used.sum())
    check_limit(count, context.limits, "max_series", "series")
    rows = first_rows(codes, count)
    distinct = (table.columns[name].distinct[0] for name in names)
    columns = [texts.take(key[rows]).to_pylist() for texts, key in zip(distinct, keys, strict=True)]
    for row, *parts in zip(rows.tolist(), *columns, strict=True):
        if not any(parts):
            raise table.bad_cell(names[0], row, "is empty, so the row belongs to no series. Fill it in.")
    plains = ([plain(text, table.origin) for text in texts] for texts in columns)
    return Identity(codes, count, dict(zip(names, plains, strict=True)))


def likely_ids(body: Body, kinds: dict[str, Kind], stacked: bool, context: Context) -> list[str]:
    """The fewest columns under which no series has a time twice, and those whose names say that they are ids."""
    table = body.table
    candidates = [name for name, kind in kinds.items() if _may_be_id(name, kind, body, stacked)]
    candidates.sort(key=lambda name: (not names_id(name), phrase(name) in GROUPING, kinds[name] is not Kind.TEXT))
    sizes = {name: len(table.columns[name].distinct[0]) for name in candidates}
    chosen: list[str] = []
    codes: Codes = np.zeros(len(table), np.uint8)
    count = 1
    clashes = _clashes(codes, count, body) if candidates else 0
    for name in (name for name in candidates if sizes[name] > 1):
        if not names_id(name) and clashes < max(2, 0.15 * len(table)):
            break  # a few repeated rows are a fault to name, not a sign of more series
        if kinds[name] is Kind.NUMBER and not (clashes or chosen or context.options.aggregate):
            continue  # the sales of "Store 1", or the rain in "Kansas City"
        split, splits = grouped([codes] * bool(chosen) + [_key(body, name, None)])
        numbers_rows = splits == len(table) or (splits > len(table) / 2 and not names_id(name))
        if splits == count or (numbers_rows and len(body.stamps.wall) > 2):
            continue  # restates an id, or numbers the rows
        left = _clashes(split, splits, body)
        if names_id(name) or left <= 0.9 * clashes or (len(candidates) > 1 and _spans_all_times(split, splits, body)):
            chosen.append(name)
            codes, count, clashes = split, splits, left
    if clashes >= max(2, 0.15 * len(table)) and (context.options.aggregate or len(chosen) > 0):
        worded = [] if context.options.aggregate else [name for name in chosen if kinds[name] is Kind.TEXT]
        chosen = [name for name in chosen if names_id(name) or name in worded]
    for name in reversed(chosen[:]):  # a store implies its region
        others = [_key(body, other, None) for other in chosen if other != name]
        if others and grouped(others)[1] == grouped([*others, _key(body, name, None)])[1]:
            chosen.remove(name)
    constant = [name for name in candidates if sizes[name] == 1 and table.columns[name].at([0])[0]]
    constant = [name for name in constant if names_id(name) or (kinds[name] is Kind.TEXT and stacked)]
    return [name for name in table.columns if name in chosen] or constant[:1]


def _may_be_id(name: str, kind: Kind, body: Body, stacked: bool) -> bool:
    said = words(name)
    if kind is Kind.BLANK or not ANNOTATION.isdisjoint(said) or phrase(name) in EVENT:
        return False
    if names_id(name) or kind is not Kind.NUMBER:
        return names_id(name) or kind is not Kind.TIME
    if phrase(name) in TARGET or not DRIVER.isdisjoint(said) or len(body.stamps.wall) > 0.85 * len(body.table):
        return False
    sample = body.table.columns[name].sample(50)
    return stacked or all(text.isalnum() or kind_of(text) is not Kind.NUMBER for text in sample)


def _spans_all_times(codes: Codes, count: int, body: Body) -> bool:
    """One of several crossed ids leaves many clashes by itself, but each of its values meets most of the times."""
    return len(codes) - _clashes(codes, count, body) > 0.7 * count * len(body.stamps.wall)


def _clashes(codes: Codes, count: int, body: Body) -> int:
    """Rows whose group has had their time before."""
    times = len(body.stamps.wall)
    if count * times > 16 * len(codes):
        return len(codes) - len(ascending(codes.astype(np.int64) * times + body.codes))
    seen = np.zeros(count * times, bool)
    for rows in blocks(len(codes)):
        seen[codes[rows].astype(np.int64) * times + body.codes[rows]] = True
    return len(codes) - int(np.count_nonzero(seen))


def _key(body: Body, name: str, context: Context | None) -> Codes:
    """A column's codes. A pivot table writes an id once, above the blank cells that share it."""
    texts, codes = body.table.columns[name].distinct
    blank, names = texts.index("").as_py(), list(body.table.columns)
    if blank < 0 or codes[0] == blank or body.table.origin.format in ("json", "parquet") or name == ID:
        return codes
    # Only outer ids are written once. A blank province beside its country means that there is none.
    left = [body.table.columns[other] for other in names[: names.index(name)] if other != body.time]
    if (codes == blank).mean() < 0.6 or any(cells.filled.mean() > 0.6 for cells in left):
        return codes
    if context:
        context.notes.append(f"Blank cells of '{name}' took the value above them.")
    return codes[np.maximum.accumulate(np.where(codes == blank, 0, np.arange(len(codes))))]
