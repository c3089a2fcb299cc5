"""Inferring the type of a cell or a column: number, time, text, missing or blank."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache
from itertools import pairwise

from tempocast.service.ingest.parsing.datetime_formats import time_format
from tempocast.service.ingest.parsing.keywords import FOOTNOTE, MONTHS
from tempocast.service.ingest.parsing.number_formats import is_missing, keyword_value, number_format
from tempocast.service.ingest.parsing.patterns import digit_pattern
from tempocast.service.ingest.table.column import TextColumn

CLOCK = re.compile(
    r"\d\d?(:\d\d(:\d\d(\.\d+)?)?|\.\d\d\.00)( ?[AaPp][Mm])?( ?[A-Z]{1,4}|[-+][\d:]+)?( ?- ?\d\d?:\d\d)?"
)
QUARTER = re.compile(r"(?:q|qtr ?|quarter )0?([1-4])|([1-4])\S{0,2} (?:qtr|quart|kwart|kvart|trim)\w*", re.IGNORECASE)
_YEAR = re.compile(rf"(1[5-9]|2[01])\d\d({FOOTNOTE})?")
_YEAR_AND_MONTH = re.compile(r"(19|20)\d\d(0[1-9]|1[012])([0-3]\d(\d\d){0,3})?|(1[89]|20)\d\d\.(0\d?|1[012]?)")
_DAY_NUMBER = re.compile(r"[2-5]\d{4}")
_DAY_STEPS = ({1, 2, 3, 4}, {7, 14}, {28, 29, 30, 31}, {89, 90, 91, 92}, {365, 366})


class CellType(Enum):
    BLANK = auto()
    MISSING = auto()
    NUMBER = auto()
    TIME = auto()
    TEXT = auto()


def infer_type(text: str) -> CellType:
    return _type_of_pattern(digit_pattern(text[:200]))


def majority_type(texts: Sequence[str]) -> CellType:
    counts = Counter(map(infer_type, texts))
    cell_type = max((CellType.NUMBER, CellType.TIME, CellType.TEXT), key=counts.__getitem__)
    return cell_type if counts[cell_type] else CellType.MISSING if counts[CellType.MISSING] else CellType.BLANK


def infer_column_type(cells: TextColumn, size: int = 200) -> CellType:
    cell_type = majority_type(cells.sample(size))
    if cell_type is CellType.MISSING:  # the few values may lie between the samples
        texts = cells.distinct[0][:1000].to_pylist()
        cell_type = majority_type(texts)
        if cell_type is CellType.MISSING and {"m", "f", "x", "none"}.intersection(map(str.lower, texts)):
            return CellType.TEXT  # these mark a missing value only among numbers
    return cell_type


def may_be_time(text: str) -> bool:
    """Whether the text is a time, or a number that could be one, such as 2024 or 20240131."""
    return infer_type(text) is CellType.TIME or bool(_YEAR.fullmatch(text) or _YEAR_AND_MONTH.fullmatch(text))


def is_month(text: str) -> bool:
    return text.lower().rstrip(".") in MONTHS or bool(re.fullmatch(r"\d\d?月", text))


def period_columns(names: Sequence[str]) -> list[int]:
    """The indices of the names that may be times. Excel's serial dates count only if they are regularly spaced."""
    days = [column for column, name in enumerate(names) if _DAY_NUMBER.fullmatch(name)]
    steps = {abs(int(names[one]) - int(names[other])) for one, other in pairwise(days)}
    if len(days) > 2 and any(steps <= usual for usual in _DAY_STEPS):
        return days
    return [column for column, name in enumerate(names) if may_be_time(name)]


@lru_cache(maxsize=4096)
def _type_of_pattern(pattern: str) -> CellType:
    if not pattern:
        return CellType.BLANK
    if is_missing(pattern):
        return CellType.MISSING
    if number_format(pattern) or keyword_value(pattern) is not None:
        return CellType.NUMBER
    return CellType.TIME if time_format(pattern) else CellType.TEXT
