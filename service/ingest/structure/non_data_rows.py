"""Rows without a time. Totals, notes and blank lines are left out; what looks like data is refused."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from tempocast.service.ingest.context import Context
from tempocast.service.ingest.parsing.datetimes import NOT_A_TIME
from tempocast.service.ingest.parsing.keywords import NOTE_MARK, TOTAL, is_note
from tempocast.service.ingest.parsing.numbers import NumberReader
from tempocast.service.ingest.parsing.types import Kind, kind_of, kind_of_most
from tempocast.service.ingest.table.codes import Codes, Mask, evenly
from tempocast.service.ingest.table.table import Table


def account_for(table: Table, time: str, timed: Mask, context: Context) -> int:
    """Gives the row at which the table ends."""
    data, untimed = np.flatnonzero(timed), np.flatnonzero(~timed)
    usual = cache(lambda name: table.columns[name].at(data[evenly(len(data), 200)]))
    reasons: dict[str, list[int]] = {}
    end, previous = len(table), -1
    for row, cells in _written(table, untimed):
        after_blank, previous = row - 1 not in (previous, -1) and not timed[row - 1], row
        first, label = next(iter(cells.values())), cells.pop(time, "")
        kinds = {name: kind_of(text) for name, text in cells.items()}
        numbers = [name for name in cells if kinds[name] is Kind.NUMBER is kind_of_most(usual(name))]
        texts = {name: text for name, text in cells.items() if kinds[name] is Kind.TEXT}
        strange = [text for name, text in texts.items() if text not in usual(name)]
        mistyped = kind_of(label) is Kind.TIME or re.fullmatch(r"\d[\d\W]{3,}" + r".{0,20}" * bool(numbers), label)
        could_be_id = label and first != label and numbers  # and an id may read like a note
        note = first in (label, *strange) and (NOTE_MARK.search(first) if could_be_id else is_note(first))
        if not label and row > data[-1] and set(cells.values()) == {"0"} and not context.appending:
            numbers = []  # a formula that was filled further down than the data
        like_data = numbers or (label and (len(strange) < len(texts) or (cells and context.appending)))
        if mistyped or table.origin.format in ("json", "parquet"):
            raise table.bad_cell(time, row, NOT_A_TIME)
        if all(text == name for name, text in cells.items()) and (cells or label == time):
            reason = "the header again"
        elif TOTAL.search(" ".join([label, *strange])) or (not label and sums_up(table, numbers, timed, row, context)):
            reason = "totals"
        elif row > data[-1] and (note or not like_data or ("below the table" in reasons and not context.appending)):
            reason = "below the table"
        elif like_data and (numbers or not note):
            raise table.bad_cell(time, row, NOT_A_TIME)
        elif after_blank and label and texts and not note and row > data[0]:
            context.leave_out(f"{table.unit}s from {table.line(end := row)} on", "another table")
            break
        else:
            reason = "a note"
        reasons.setdefault(reason, []).append(row)
    blank = np.setdiff1d(untimed[untimed < min(data[-1], end)], [row for rows in reasons.values() for row in rows])
    for reason, rows in (reasons | {"empty": blank.tolist()}).items():
        if rows:
            context.leave_out(table.places(np.array(rows)), reason)
    return end


def _written(table: Table, rows: Codes) -> Iterator[tuple[int, dict[str, str]]]:
    """The cells that are not blank, of the rows that have any."""
    if len(rows) > 1000:
        rows = rows[np.logical_or.reduce([cells.filled[rows] for cells in table.columns.values()])]
    for block in np.array_split(rows, 1 + len(rows) // 10_000):
        for row, *texts in zip(block.tolist(), *(cells.at(block) for cells in table.columns.values()), strict=True):
            if any(texts):
                yield row, {name: text for name, text in zip(table.columns, texts, strict=True) if text}


def sums_up(table: Table, names: list[str], timed: Mask, row: int, context: Context) -> bool:
    """A spreadsheet's row of sums often has no label. Distinct visitors do not add up, but dwarf each day's."""
    if not names or timed.sum() < 2:
        return False
    table, names, place = table.select(timed | (np.arange(len(timed)) == row)), names[-3:], int(timed[:row].sum())
    reader = NumberReader(table, names, replace(context, notes=[]))
    columns = (table.columns[name].spread(reader.read(name)) for name in names)
    sums = [(each[place], np.nansum(each) - each[place], np.sort(np.nan_to_num(each))[-2]) for each in columns]
    return any(np.isclose(own, total, rtol=2e-3, atol=0) or 0 < 3 * most < own < total for own, total, most in sums)
