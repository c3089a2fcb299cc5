"""Classifying rows without a time. Totals, notes and blank lines are left out; what looks like data is refused."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.parsing.datetimes import NOT_A_TIME
from tempocast.service.ingest.parsing.keywords import NOTE_MARK, TOTAL, is_note
from tempocast.service.ingest.parsing.numbers import NumberReader
from tempocast.service.ingest.parsing.types import CellType, infer_type, majority_type
from tempocast.service.ingest.table.codes import Codes, Mask, spaced_indices
from tempocast.service.ingest.table.table import Table


def drop_non_data_rows(table: Table, time: str, timed: Mask, context: ReadContext) -> int:
    """Report each row without a time as left out, or raise an error. Returns the row at which the table ends."""
    data_rows, untimed = np.flatnonzero(timed), np.flatnonzero(~timed)
    usual = cache(lambda name: table.columns[name].at(data_rows[spaced_indices(len(data_rows), 200)]))
    reasons: dict[str, list[int]] = {}
    end, previous = len(table), -1
    for row, cells in _filled_cells(table, untimed):
        after_blank, previous = row - 1 not in (previous, -1) and not timed[row - 1], row
        first, label = next(iter(cells.values())), cells.pop(time, "")
        types = {name: infer_type(text) for name, text in cells.items()}
        numbers = [name for name in cells if types[name] is CellType.NUMBER is majority_type(usual(name))]
        texts = {name: text for name, text in cells.items() if types[name] is CellType.TEXT}
        unusual = [text for name, text in texts.items() if text not in usual(name)]
        mistyped = infer_type(label) is CellType.TIME or re.fullmatch(
            r"\d[\d\W]{3,}" + r".{0,20}" * bool(numbers), label
        )
        could_be_id = label and first != label and numbers  # and an id may read like a note
        note = first in (label, *unusual) and (NOTE_MARK.search(first) if could_be_id else is_note(first))
        if not label and row > data_rows[-1] and set(cells.values()) == {"0"} and not context.appending:
            numbers = []  # a formula that was filled further down than the data
        like_data = numbers or (label and (len(unusual) < len(texts) or (cells and context.appending)))
        if mistyped or table.source.format in ("json", "parquet"):
            raise table.cell_error(time, row, NOT_A_TIME)
        if all(text == name for name, text in cells.items()) and (cells or label == time):
            reason = "the header again"
        elif TOTAL.search(" ".join([label, *unusual])) or (
            not label and is_total_row(table, numbers, timed, row, context)
        ):
            reason = "totals"
        elif row > data_rows[-1] and (
            note or not like_data or ("below the table" in reasons and not context.appending)
        ):
            reason = "below the table"
        elif like_data and (numbers or not note):
            raise table.cell_error(time, row, NOT_A_TIME)
        elif after_blank and label and texts and not note and row > data_rows[0]:
            context.leave_out(f"{table.row_word}s from {table.line(end := row)} on", "another table")
            break
        else:
            reason = "a note"
        reasons.setdefault(reason, []).append(row)
    blank = np.setdiff1d(untimed[untimed < min(data_rows[-1], end)], [row for rows in reasons.values() for row in rows])
    for reason, rows in (reasons | {"empty": blank.tolist()}).items():
        if rows:
            context.leave_out(table.describe_rows(np.array(rows)), reason)
    return end


def _filled_cells(table: Table, rows: Codes) -> Iterator[tuple[int, dict[str, str]]]:
    """The cells that are not blank, of the rows that have any."""
    if len(rows) > 1000:
        rows = rows[np.logical_or.reduce([cells.filled[rows] for cells in table.columns.values()])]
    for block in np.array_split(rows, 1 + len(rows) // 10_000):
        for row, *texts in zip(block.tolist(), *(cells.at(block) for cells in table.columns.values()), strict=True):
            if any(texts):
                yield row, {name: text for name, text in zip(table.columns, texts, strict=True) if text}


def is_total_row(table: Table, names: list[str], timed: Mask, row: int, context: ReadContext) -> bool:
    """Whether an unlabelled row is a total: the sum of the others, or far above each, as for distinct visitors."""
    if not names or timed.sum() < 2:
        return False
    table, names, place = table.select(timed | (np.arange(len(timed)) == row)), names[-3:], int(timed[:row].sum())
    reader = NumberReader(table, names, replace(context, notes=[]))
    columns = (table.columns[name].per_row(reader.read(name)) for name in names)
    sums = [(each[place], np.nansum(each) - each[place], np.sort(np.nan_to_num(each))[-2]) for each in columns]
    return any(np.isclose(own, total, rtol=2e-3, atol=0) or 0 < 3 * most < own < total for own, total, most in sums)
