"""A first impression of a cell or a column, by which the table and the columns' parts are found."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache
from itertools import pairwise

from tempocast.service.ingest.parsing.datetime_formats import time_form
from tempocast.service.ingest.parsing.keywords import FOOTNOTE, MONTHS
from tempocast.service.ingest.parsing.number_formats import is_missing, number_form, worded_value
from tempocast.service.ingest.parsing.patterns import shape_of
from tempocast.service.ingest.table.column import Cells

CLOCK = re.compile(
    r"\d\d?(:\d\d(:\d\d(\.\d+)?)?|\.\d\d\.00)( ?[AaPp][Mm])?( ?[A-Z]{1,4}|[-+][\d:]+)?( ?- ?\d\d?:\d\d)?"
)
QUARTER = re.compile(r"(?:q|qtr ?|quarter )0?([1-4])|([1-4])\S{0,2} (?:qtr|quart|kwart|kvart|trim)\w*", re.IGNORECASE)
_YEAR = re.compile(rf"(1[5-9]|2[01])\d\d({FOOTNOTE})?")
_YEAR_AND_MONTH = re.compile(r"(19|20)\d\d(0[1-9]|1[012])([0-3]\d(\d\d){0,3})?|(1[89]|20)\d\d\.(0\d?|1[012]?)")
_DAY_NUMBER = re.compile(r"[2-5]\d{4}")
_DAY_STEPS = ({1, 2, 3, 4}, {7, 14}, {28, 29, 30, 31}, {89, 90, 91, 92}, {365, 366})


class Kind(Enum):
    BLANK = auto()
    MISSING = auto()
    NUMBER = auto()
    TIME = auto()
    TEXT = auto()


def kind_of(text: str) -> Kind:
    return _kind_of_shape(shape_of(text[:200]))


def kind_of_most(texts: Sequence[str]) -> Kind:
    counts = Counter(map(kind_of, texts))
    kind = max((Kind.NUMBER, Kind.TIME, Kind.TEXT), key=counts.__getitem__)
    return kind if counts[kind] else Kind.MISSING if counts[Kind.MISSING] else Kind.BLANK


def kind_of_column(cells: Cells, size: int = 200) -> Kind:
    kind = kind_of_most(cells.sample(size))
    if kind is Kind.MISSING:  # the few values may lie between the samples
        texts = cells.distinct[0][:1000].to_pylist()
        kind = kind_of_most(texts)
        if kind is Kind.MISSING and {"m", "f", "x", "none"}.intersection(map(str.lower, texts)):
            return Kind.TEXT  # these mark a missing value only among numbers
    return kind


def may_be_time(text: str) -> bool:
    """Also for numbers such as 2024 and 20240131."""
    return kind_of(text) is Kind.TIME or bool(_YEAR.fullmatch(text) or _YEAR_AND_MONTH.fullmatch(text))


def is_month(text: str) -> bool:
    return text.lower().rstrip(".") in MONTHS or bool(re.fullmatch(r"\d\d?月", text))


def period_columns(names: Sequence[str]) -> list[int]:
    """The names that may be times. A spreadsheet's day numbers count only at the steps of a calendar."""
    days = [column for column, name in enumerate(names) if _DAY_NUMBER.fullmatch(name)]
    steps = {abs(int(names[one]) - int(names[other])) for one, other in pairwise(days)}
    if len(days) > 2 and any(steps <= usual for usual in _DAY_STEPS):
        return days
    return [column for column, name in enumerate(names) if may_be_time(name)]


@lru_cache(maxsize=4096)
def _kind_of_shape(shape: str) -> Kind:
    if not shape:
        return Kind.BLANK
    if is_missing(shape):
        return Kind.MISSING
    if number_form(shape) or worded_value(shape) is not None:
        return Kind.NUMBER
    return Kind.TIME if time_form(shape) else Kind.TEXT
