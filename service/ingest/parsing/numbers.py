"""Columns of text -> float64, with the decimal mark settled over the whole file."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tempocast.models.data.series import Floats
from tempocast.service.ingest.context import Context
from tempocast.service.ingest.errors import IngestError
from tempocast.service.ingest.options import Decimal
from tempocast.service.ingest.parsing.keywords import DRIVER, words
from tempocast.service.ingest.parsing.number_formats import NumberForm, is_missing, number_form, worded_value
from tempocast.service.ingest.parsing.patterns import Group, by_shape, shape_of
from tempocast.service.ingest.schema import TARGET
from tempocast.service.ingest.table.codes import in_threads
from tempocast.service.ingest.table.table import Table

_LARGEST = 1e100  # leaves room to square and sum
_NOT_A_NUMBER = "is not a number. Correct it, list it under missing, or leave the column out with ignore."
_FILLERS = re.compile(r"-(9{2,5}|9{2,4}\.99?)")  # what weather offices write for a missing value
_PLAIN = re.compile(r"(-?9+(\.9+)?([eE][-+]?9+)?)?")
_EITHER = re.compile(r"9{1,3}[.,]999")  # a thousand and more, or three decimals


class NumberReader:
    def __init__(self, table: Table, names: Sequence[str], context: Context) -> None:
        self.table, self.context = table, context
        size = 200 if len(names) < 100 else 20
        self.samples = {name: table.columns[name].texts[:size].fill_null("").to_pylist() for name in names}
        self.missing = [mark.strip() for mark in (context.options.missing or "").split(",") if mark.strip()]
        self.fillers: dict[str, None] = {}
        earlier = context.earlier
        # A dataset's mark holds for files like its first, not for the JSON or CSV that a program sends later.
        self.stored = earlier.decimal if earlier and earlier.separator == table.origin.separator else None
        self.decimal: Decimal | None = context.given.decimal

    def read(self, name: str) -> Floats:
        """A value for each of the column's texts."""
        texts = self.table.columns[name].texts.fill_null("")
        if self.missing:
            texts = pc.if_else(pc.is_in(pc.utf8_trim_whitespace(texts), pa.array(self.missing)), "", texts)
        values = self._read_plain(name, texts)
        if values is None:
            values = self._read_dressed(name, texts)
        for mark in self.missing:
            if _PLAIN.fullmatch(shape_of(mark)):
                values = np.where(values == float(mark), np.nan, values)
        lowest, highest = np.fmin.reduce(values, initial=0), np.fmax.reduce(values, initial=-np.inf)
        if max(highest, -lowest) > _LARGEST:
            text = int(np.argmax(np.abs(values) > _LARGEST))
            raise self._bad(name, text, "is infinite or too large. Correct it, or leave the cell empty.")
        if _FILLERS.fullmatch(mark := f"{lowest:.15g}") and self._is_filler(name, values, lowest, highest):
            self.context.notes.append(f"{mark} in '{name}' was read as missing; missing=none keeps it as a number.")
            self.fillers[mark] = None
            values = np.where(values == lowest, np.nan, values)
        return values

    def _is_filler(self, name: str, values: Floats, lowest: float, highest: float) -> bool:
        """Only far below all else. -99.99 may be a refund, and a program that writes y means what it says."""
        if self.missing or TARGET in self.table.columns or not DRIVER.isdisjoint(words(name)):
            return False
        if lowest > -100 and (self.context.options.aggregate or highest == lowest):
            return False
        others = np.fmin.reduce(values, where=values > lowest, initial=np.inf)
        return bool(others - lowest > max(highest - others, -lowest / 2))

    def _read_plain(self, name: str, texts: pa.ChunkedArray) -> Floats | None:
        """The quick way, for numbers as programs write them."""
        sample = self.samples[name]
        if self.context.given.decimal == "comma" or not all(_PLAIN.fullmatch(shape_of(text)) for text in sample):
            return None
        # Until a number shows that the point is a decimal one, only whole numbers are beyond doubt.
        settled = not self.table.origin.separator or any(map(_mark_shown, sample))
        values = np.empty(len(texts))

        def convert(rows: slice) -> None:
            block = texts[rows]
            if pc.min(pc.binary_length(block)).as_py() == 0:
                block = pc.if_else(pc.equal(block, ""), None, block)
            values[rows] = block.cast(pa.float64() if settled else pa.int64()).to_numpy()

        try:
            in_threads(convert, len(texts))
        except pa.ArrowInvalid:
            return None
        return values

    def _read_dressed(self, name: str, texts: pa.ChunkedArray) -> Floats:
        values = np.full(len(texts), np.nan)
        groups: list[tuple[Group, NumberForm]] = []
        blocks = in_threads(lambda rows: list(by_shape(texts[rows].combine_chunks(), rows.start)), len(texts))
        for group in chain.from_iterable(blocks):
            if form := number_form(group.shape):
                groups.append((group, form))
            elif group.shape == "<9" and (bounds := group.integers(1, 2) != 1).any():
                raise self._bad(name, int(group.rows[bounds][0]), _NOT_A_NUMBER)
            elif (value := worded_value(group.shape)) is not None:
                values[group.rows] = value
            elif group.shape.strip() in ("T", "Tr", "Trace"):
                values[group.rows] = 0
                self.context.notes.append(f"'{group.shape}' in '{name}' was read as a trace, which is zero.")
            elif not is_missing(group.shape):
                raise self._bad(name, int(group.rows[0]), _NOT_A_NUMBER)
        mark = self._mark(name, groups)
        for group, form in groups:
            if mark not in _marks(group, form):
                problem = f"does not fit the decimal {mark} of the other numbers. Write all of them alike."
                raise self._bad(name, int(group.rows[0]), problem, option="decimal")
            values[group.rows] = _values(group, form, mark)
        if flagged := [group for group, form in groups if form.flagged]:
            example = texts[flagged[0].rows[0]]
            self.context.notes.append(f"Flags after the numbers of '{name}' were dropped, as in '{example}'.")
        return values

    def _mark(self, name: str, groups: list[tuple[Group, NumberForm]]) -> Decimal:
        if self.context.given.decimal:
            return self.context.given.decimal
        votes: dict[Decimal, int] = {"point": 0, "comma": 0}
        for group, form in groups:
            if len(marks := _marks(group, form)) == 1:
                votes[next(iter(marks))] += len(group.rows)
        unsure = [group for group, form in groups if _EITHER.fullmatch(form.digits)]
        if any(votes.values()):
            self.decimal = max(votes, key=votes.__getitem__)
        elif not unsure:
            return "point"
        else:
            self.decimal = self._mark_of_other_columns or self.stored or self._likely_mark(name, groups, unsure[0])
        return self.decimal

    @cached_property
    def _mark_of_other_columns(self) -> Decimal | None:
        shown = {_mark_shown(text) for sample in list(self.samples.values())[:100] for text in sample} - {None}
        return shown.pop() if len(shown) == 1 else None

    def _likely_mark(self, name: str, groups: list[tuple[Group, NumberForm]], group: Group) -> Decimal:
        """Every mark is followed by three digits. Only the file's habits are left to go by."""
        separator = self.table.origin.separator
        hundreds = any(other.digits == "999" for _, other in groups)  # 987 beside 1,234
        if "9.9" in group.shape:
            if not separator or not (separator == ";" or (hundreds and len(group.rows) > 2)):
                return "point"
        elif hundreds or separator == "," or re.search("[$£¥]", group.shape):
            self.context.notes.append(f"Commas in '{name}' were read as thousands; decimal=comma makes them decimals.")
            return "point"
        problem = "may have decimals or thousands. Say which with decimal=point or decimal=comma."
        raise self._bad(name, int(group.rows[0]), problem, option="decimal", choices=["point", "comma"])

    def _bad(self, name: str, text: int, problem: str, **fields: object) -> IngestError:
        codes = self.table.columns[name].codes
        return self.table.bad_cell(name, text if codes is None else int(np.argmax(codes == text)), problem, **fields)


def _mark_shown(text: str) -> Decimal | None:
    form = number_form(shape_of(text))
    return next(iter(form.marks)) if form and len(form.marks) == 1 else None


def _marks(group: Group, form: NumberForm) -> frozenset[Decimal]:
    if _EITHER.fullmatch(form.digits) and (group.bytes_of(*form.span)[:, 0] == ord("0")).any():
        return frozenset(["point" if "." in form.digits else "comma"])  # thousands never start with 0
    return form.marks


def _values(group: Group, form: NumberForm, mark: Decimal) -> Floats:
    written = np.frombuffer(group.shape[slice(*form.span)].encode(), np.uint8)
    point = ord("." if mark == "point" else ",")
    keep = np.isin(written, [point, *b"9eE+-"])
    digits = np.ascontiguousarray(group.bytes_of(*form.span)[:, keep])
    digits[:, written[keep] == point] = ord(".")
    offsets = np.arange(len(digits) + 1, dtype=np.int32) * np.int32(digits.shape[1])
    texts = pa.StringArray.from_buffers(len(digits), pa.py_buffer(offsets), pa.py_buffer(digits))
    return np.asarray(texts.cast(pa.float64()).to_numpy() * form.factor)
