"""Classifying rows without a time. Totals, notes and blank lines are left out; what looks like data is refused."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, reduce

import numpy as np

from tempocast.models.data.series import TARGET
from tempocast.service.ingest.budget import OBJECT_BYTES
from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.errors import check_limit
from tempocast.service.ingest.parsing.datetimes import NOT_A_TIME
from tempocast.service.ingest.parsing.keywords import NOTE_MARK, TOTAL, is_note
from tempocast.service.ingest.parsing.numbers import NumberReader
from tempocast.service.ingest.parsing.types import CellType, infer_type, majority_type
from tempocast.service.ingest.table.codes import Codes, Mask, spaced_indices
from tempocast.service.ingest.table.table import Table

_PARSING_BYTES = 1 << 15  # stands for the time that parsing takes, however short the columns are


def drop_non_data_rows(table: Table, time: str, timed: Mask, context: ReadContext) -> int:
    """Report each row without a time as left out, or raise an error. Returns the row at which the table ends."""
    count = int(np.count_nonzero(timed))
    context.budget.check_sparsity(len(timed) - count, count, lambda: f"{table.row_word}s without a time")
    data_rows, untimed = np.flatnonzero(timed), np.flatnonzero(~timed)
    usual = cache(lambda name: table.columns[name].at(data_rows[spaced_indices(len(data_rows), 200)]))
    usual_type = cache(lambda name: majority_type(usual(name)))
    reasons: dict[str, list[int]] = {}
    end, previous = len(table), -1
    for skipped, (row, cells) in enumerate(_filled_cells(table, untimed), 1):
        check_limit(skipped - count, context.limits, "max_skipped_rows", "notes and totals, beyond one for each row")
        context.budget.charge(len(table.columns) * OBJECT_BYTES, "its notes and totals")
        after_blank, previous = row - 1 not in (previous, -1) and not timed[row - 1], row
        first, label = next(iter(cells.values())), cells.pop(time, "")
        types = {name: infer_type(text) for name, text in cells.items()}
        numbers = [name for name in cells if types[name] is CellType.NUMBER is usual_type(name)]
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
    blank = ~timed
    for reason, rows in reasons.items():
        blank[rows] = False
        context.leave_out(table.describe_rows(np.array(rows)), reason)
    if (empty := np.flatnonzero(blank[: min(data_rows[-1], end)])).size:
        context.leave_out(table.describe_rows(empty), "empty")
    return end


def _filled_cells(table: Table, rows: Codes) -> Iterator[tuple[int, dict[str, str]]]:
    """The cells that are not blank, of the rows that have any."""
    if len(rows) > 1000:
        rows = rows[reduce(np.logical_or, (cells.filled for cells in table.columns.values()))[rows]]
    for block in np.array_split(rows, 1 + len(rows) // max(100, 100_000 // len(table.columns))):
        for row, *texts in zip(block.tolist(), *(cells.at(block) for cells in table.columns.values()), strict=True):
            if any(texts):
                yield row, {name: text for name, text in zip(table.columns, texts, strict=True) if text}


def is_total_row(table: Table, names: list[str], timed: Mask, row: int, context: ReadContext) -> bool:
    """Whether an unlabelled row is a total: the sum of the others, or far above each, as for distinct visitors."""
    if not names or timed.sum() < 2:
        return False
    context.budget.charge(len(table) * 4 + _PARSING_BYTES, "checking its totals")
    names, place = names[-3:], int(timed[:row].sum())
    needed = {name: table.columns[name] for name in (*names, TARGET) if name in table.columns}
    table = replace(table, columns=needed).select(timed | (np.arange(len(timed)) == row))
    reader = NumberReader(table, names, replace(context, notes=[]))
    columns = (table.columns[name].per_row(reader.read(name)) for name in names)
    sums = [(each[place], np.nansum(each) - each[place], np.sort(np.nan_to_num(each))[-2]) for each in columns]
    return any(np.isclose(own, total, rtol=2e-3, atol=0) or 0 < 3 * most < own < total for own, total, most in sums)
