"""Parsing columns of text as float64, with the decimal mark inferred from the whole file."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tempocast.models.data.series import TARGET, Floats
from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.errors import IngestError
from tempocast.service.ingest.options import DecimalMark
from tempocast.service.ingest.parsing.keywords import COVARIATE_WORDS, words
from tempocast.service.ingest.parsing.number_formats import NumberFormat, is_missing, keyword_value, number_format
from tempocast.service.ingest.parsing.patterns import PatternGroup, digit_pattern, group_by_pattern
from tempocast.service.ingest.table.codes import map_in_threads
from tempocast.service.ingest.table.table import Table

_LARGEST = 1e100  # leaves room to square and sum
_NOT_A_NUMBER = "is not a number. Correct it, list it under missing, or leave the column out with ignore."
_SENTINELS = re.compile(r"-(9{2,5}|9{2,4}\.99?)")  # what weather offices write for a missing value
_PLAIN = re.compile(r"(-?9+(\.9+)?([eE][-+]?9+)?)?")
_AMBIGUOUS = re.compile(r"9{1,3}[.,]999")  # the mark may be for thousands or for decimals


class NumberReader:
    """Parses the numeric columns of one table, and records the decimal mark and sentinel values that it finds."""

    def __init__(self, table: Table, names: Sequence[str], context: ReadContext) -> None:
        self.table, self.context = table, context
        size = 200 if len(names) < 100 else 20
        self.samples = {name: table.columns[name].texts[:size].fill_null("").to_pylist() for name in names}
        self.missing = [mark.strip() for mark in (context.options.missing or "").split(",") if mark.strip()]
        self.sentinels: dict[str, None] = {}
        previous = context.previous
        # A dataset's mark holds for files like its first, not for the JSON or CSV that a program sends later.
        self.stored = previous.decimal if previous and previous.separator == table.source.separator else None
        self.decimal: DecimalMark | None = context.given.decimal

    def read(self, name: str) -> Floats:
        """A value for each of the column's texts."""
        texts = self.table.columns[name].texts.fill_null("")
        if self.missing:
            texts = pc.if_else(pc.is_in(pc.utf8_trim_whitespace(texts), pa.array(self.missing)), "", texts)
        values = self._read_plain(name, texts)
        if values is None:
            values = self._read_formatted(name, texts)
        for mark in self.missing:
            if _PLAIN.fullmatch(digit_pattern(mark)):
                values = np.where(values == float(mark), np.nan, values)
        lowest, highest = np.fmin.reduce(values, initial=0), np.fmax.reduce(values, initial=-np.inf)
        if max(highest, -lowest) > _LARGEST:
            text = int(np.argmax(np.abs(values) > _LARGEST))
            raise self._error(name, text, "is infinite or too large. Correct it, or leave the cell empty.")
        if _SENTINELS.fullmatch(mark := f"{lowest:.15g}") and self._is_sentinel(name, values, lowest, highest):
            self.context.notes.append(f"{mark} in '{name}' was read as missing; missing=none keeps it as a number.")
            self.sentinels[mark] = None
            values = np.where(values == lowest, np.nan, values)
        return values

    def _is_sentinel(self, name: str, values: Floats, lowest: float, highest: float) -> bool:
        """Whether the lowest value, such as -999, stands for a missing one.

        It must lie far below the others. -99.99 may be a refund, and a file with a column y is taken literally.
        """
        if self.missing or TARGET in self.table.columns or not COVARIATE_WORDS.isdisjoint(words(name)):
            return False
        if lowest > -100 and (self.context.options.aggregate or highest == lowest):
            return False
        others = np.fmin.reduce(values, where=values > lowest, initial=np.inf)
        return bool(others - lowest > max(highest - others, -lowest / 2))

    def _read_plain(self, name: str, texts: pa.ChunkedArray) -> Floats | None:
        """The fast path, for numbers that Arrow can cast. None if any text is different."""
        sample = self.samples[name]
        if self.context.given.decimal == "comma" or not all(_PLAIN.fullmatch(digit_pattern(text)) for text in sample):
            return None
        # Until a number shows that the point is a decimal one, only whole numbers are beyond doubt.
        point_is_decimal = not self.table.source.separator or any(map(_unambiguous_mark, sample))
        values = np.empty(len(texts))

        def convert(rows: slice) -> None:
            block = texts[rows]
            if pc.min(pc.binary_length(block)).as_py() == 0:
                block = pc.if_else(pc.equal(block, ""), None, block)
            values[rows] = block.cast(pa.float64() if point_is_decimal else pa.int64()).to_numpy()

        try:
            map_in_threads(convert, len(texts))
        except pa.ArrowInvalid:
            return None
        return values

    def _read_formatted(self, name: str, texts: pa.ChunkedArray) -> Floats:
        """The general path, for numbers with thousands marks, currencies, units or flags."""
        values = np.full(len(texts), np.nan)
        groups: list[tuple[PatternGroup, NumberFormat]] = []
        blocks = map_in_threads(
            lambda rows: list(group_by_pattern(texts[rows].combine_chunks(), rows.start)), len(texts)
        )
        for group in chain.from_iterable(blocks):
            if fmt := number_format(group.pattern):
                groups.append((group, fmt))
            elif group.pattern == "<9" and (bounds := group.integers(1, 2) != 1).any():
                raise self._error(name, int(group.rows[bounds][0]), _NOT_A_NUMBER)
            elif (value := keyword_value(group.pattern)) is not None:
                values[group.rows] = value
            elif group.pattern.strip() in ("T", "Tr", "Trace"):
                values[group.rows] = 0
                self.context.notes.append(f"'{group.pattern}' in '{name}' was read as a trace, which is zero.")
            elif not is_missing(group.pattern):
                raise self._error(name, int(group.rows[0]), _NOT_A_NUMBER)
        mark = self._decimal_mark(name, groups)
        for group, fmt in groups:
            if mark not in _possible_marks(group, fmt):
                problem = f"does not fit the decimal {mark} of the other numbers. Write all of them alike."
                raise self._error(name, int(group.rows[0]), problem, option="decimal")
            values[group.rows] = _values(group, fmt, mark)
        if flagged := [group for group, fmt in groups if fmt.flagged]:
            example = texts[flagged[0].rows[0]]
            self.context.notes.append(f"Flags after the numbers of '{name}' were dropped, as in '{example}'.")
        return values

    def _decimal_mark(self, name: str, groups: list[tuple[PatternGroup, NumberFormat]]) -> DecimalMark:
        if self.context.given.decimal:
            return self.context.given.decimal
        votes: dict[DecimalMark, int] = {"point": 0, "comma": 0}
        for group, fmt in groups:
            if len(marks := _possible_marks(group, fmt)) == 1:
                votes[next(iter(marks))] += len(group.rows)
        ambiguous = [group for group, fmt in groups if _AMBIGUOUS.fullmatch(fmt.digits)]
        if any(votes.values()):
            self.decimal = max(votes, key=votes.__getitem__)
        elif not ambiguous:
            return "point"
        else:
            self.decimal = self._mark_of_other_columns or self.stored or self._likely_mark(name, groups, ambiguous[0])
        return self.decimal

    @cached_property
    def _mark_of_other_columns(self) -> DecimalMark | None:
        shown = {_unambiguous_mark(text) for sample in list(self.samples.values())[:100] for text in sample} - {None}
        return shown.pop() if len(shown) == 1 else None

    def _likely_mark(
        self, name: str, groups: list[tuple[PatternGroup, NumberFormat]], group: PatternGroup
    ) -> DecimalMark:
        """The decimal mark when three digits follow every mark, judged by the separator and the other values."""
        separator = self.table.source.separator
        hundreds = any(other.digits == "999" for _, other in groups)  # 987 beside 1,234
        if "9.9" in group.pattern:
            if not separator or not (separator == ";" or (hundreds and len(group.rows) > 2)):
                return "point"
        elif hundreds or separator == "," or re.search("[$£¥]", group.pattern):
            self.context.notes.append(f"Commas in '{name}' were read as thousands; decimal=comma makes them decimals.")
            return "point"
        problem = "may have decimals or thousands. Say which with decimal=point or decimal=comma."
        raise self._error(name, int(group.rows[0]), problem, option="decimal", choices=["point", "comma"])

    def _error(self, name: str, text: int, problem: str, **facts: object) -> IngestError:
        codes = self.table.columns[name].codes
        return self.table.cell_error(name, text if codes is None else int(np.argmax(codes == text)), problem, **facts)


def _unambiguous_mark(text: str) -> DecimalMark | None:
    fmt = number_format(digit_pattern(text))
    return next(iter(fmt.marks)) if fmt and len(fmt.marks) == 1 else None


def _possible_marks(group: PatternGroup, fmt: NumberFormat) -> frozenset[DecimalMark]:
    if _AMBIGUOUS.fullmatch(fmt.digits) and (group.bytes_of(*fmt.span)[:, 0] == ord("0")).any():
        return frozenset(["point" if "." in fmt.digits else "comma"])  # thousands never start with 0
    return fmt.marks


def _values(group: PatternGroup, fmt: NumberFormat, mark: DecimalMark) -> Floats:
    written = np.frombuffer(group.pattern[slice(*fmt.span)].encode(), np.uint8)
    point = ord("." if mark == "point" else ",")
    keep = np.isin(written, [point, *b"9eE+-"])
    digits = np.ascontiguousarray(group.bytes_of(*fmt.span)[:, keep])
    digits[:, written[keep] == point] = ord(".")
    offsets = np.arange(len(digits) + 1, dtype=np.int32) * np.int32(digits.shape[1])
    texts = pa.StringArray.from_buffers(len(digits), pa.py_buffer(offsets), pa.py_buffer(digits))
    return np.asarray(texts.cast(pa.float64()).to_numpy() * fmt.factor)
