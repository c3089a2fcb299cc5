"""A first impression of a cell or a column, by which the table and the columns' parts are found."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache

from tempocast.service.ingest.cells import Cells
from tempocast.service.ingest.number_forms import is_missing, number_form, worded_value
from tempocast.service.ingest.shapes import shape_of
from tempocast.service.ingest.time_forms import time_form

_YEAR = re.compile(r"(1[5-9]|2[01])\d\d")
_YEAR_AND_MONTH = re.compile(r"(19|20)\d\d(0[1-9]|1[012])([0-3]\d(\d\d){0,3})?|(1[89]|20)\d\d\.(0\d?|1[012]?)")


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
        return kind_of_most(cells.distinct[0][:1000].to_pylist())
    return kind


def may_be_time(text: str) -> bool:
    """Also for numbers such as 2024 and 20240131."""
    return kind_of(text) is Kind.TIME or bool(_YEAR.fullmatch(text) or _YEAR_AND_MONTH.fullmatch(text))


@lru_cache(maxsize=4096)
def _kind_of_shape(shape: str) -> Kind:
    if not shape:
        return Kind.BLANK
    if is_missing(shape):
        return Kind.MISSING
    if number_form(shape) or worded_value(shape) is not None:
        return Kind.NUMBER
    return Kind.TIME if time_form(shape) else Kind.TEXT
