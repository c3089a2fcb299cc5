"""The columns that have no part yet, and the reasons to give one none."""

import re
from itertools import dropwhile

import numpy as np

from tempocast.service.errors import quoted
from tempocast.service.ingest.context import Context
from tempocast.service.ingest.errors import IngestError
from tempocast.service.ingest.parsing import keywords
from tempocast.service.ingest.parsing.keywords import names_id, phrase, words
from tempocast.service.ingest.parsing.types import CLOCK, Kind, is_month, kind_of, kind_of_column
from tempocast.service.ingest.structure.timed_rows import Body
from tempocast.service.ingest.table.codes import evenly, grouped
from tempocast.service.ingest.table.column import Cells
from tempocast.service.ingest.table.names import is_unnamed

_FEW_CODES = 8
_NAMES_TIME = re.compile(f"{CLOCK.pattern}|{keywords.WEEKDAY}", re.IGNORECASE)


class Unassigned:
    def __init__(self, body: Body, context: Context) -> None:
        self.body, self.context = body, context
        size = 200 if len(body.table.columns) < 100 else 10
        self._found = {name: kind_of_column(cells, size) for name, cells in body.table.columns.items()}
        self.kinds = {name: kind for name, kind in self._found.items() if name != body.time}

    @property
    def numbers(self) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind is Kind.NUMBER]

    def but_one_number(self) -> dict[str, Kind]:
        """Candidates for ids, of which one column of numbers must be left to forecast."""
        numbers = ([name for name in self.numbers if not names_id(name)] or self.numbers)[::-1][:20]
        spared = max(numbers, key=lambda name: len(set(self.body.table.columns[name].sample())), default=None)
        return {name: kind for name, kind in self.kinds.items() if name != spared}

    def holds_categories(self, name: str) -> bool:
        """Text, or a few codes such as 0, a and b."""
        cells = self.body.table.columns[name]
        if self._found[name] is Kind.NUMBER and len(set(cells.sample())) <= _FEW_CODES:
            texts = cells.distinct[0][: _FEW_CODES + 1].to_pylist()
            return len(texts) <= _FEW_CODES and any(kind_of(text) is Kind.TEXT for text in texts)
        return self._found[name] in (Kind.TEXT, Kind.TIME)

    def take(self, names: list[str]) -> list[str]:
        for name in names:
            if self.kinds.pop(name, None) is None:
                raise IngestError(f"Column {quoted([name])} is given two parts. Give it one.", column=name)
        return names

    def leave_out(self, names: list[str], reason: str) -> None:
        for name in self.take(names):
            self.context.leave_out_column(name, reason)

    def drop_unusable(self, ids: list[str], *, has_target: bool, stacked: bool, canonical: bool) -> None:
        """A file with the canonical names was written for forecasting, so it keeps all that can be kept."""
        self.leave_out([name for name in self._beside() if name in self.kinds and not canonical], "beside the table")
        lone_number = [] if has_target or len(self.numbers) > 1 else self.numbers
        places = [name for name in self.numbers if re.fullmatch("[A-Z]{2}", name)]  # NO is Norway, and ID is Idaho
        for name, kind in list(self.kinds.items()):
            if name in lone_number or (len(places) > 3 and name in places):
                continue
            if kind is Kind.BLANK and is_unnamed(name):
                self.take([name])
            elif stacked:
                self.leave_out([name], "describes the series")
            elif canonical and kind in (Kind.BLANK, Kind.MISSING):
                continue  # its values may come later
            elif reason := self._flaw(name, kind) or (not canonical and self._distraction(name, kind, ids)):
                self.leave_out([name], reason)

    def _beside(self) -> list[str]:
        """Past an empty column: a second table with times of its own, or a few cells of remarks and sums."""
        columns, found = self.body.table.columns, self._found
        names = list(columns)[list(columns).index(self.body.time) + 1 :]
        names = list(dropwhile(lambda name: found[name] is not Kind.BLANK or not is_unnamed(name), names))
        names = [name for name in names if found[name] is not Kind.BLANK]
        if names and found[names[0]] is Kind.TIME:
            return names if columns[names[0]].sample() != columns[self.body.time].sample() else []
        loose = [name for name in names if found[name] is Kind.TEXT or is_unnamed(name)]
        return [name for name in loose if columns[name].filled.mean() < 0.5]

    def _restates_time(self, name: str, kind: Kind) -> bool:
        """Such as a weekday, the hour at which a period ends, or 2024.042."""
        table = self.body.table
        if words(name) == ("day",) and "month" in map(phrase, table.columns):
            return True
        if phrase(name) in keywords.CALENDAR and not re.search(r"\d", name):  # "10 Yr" is a bond
            return True
        if kind is Kind.TEXT:
            return all(_NAMES_TIME.fullmatch(text) or is_month(text) for text in table.columns[name].sample(30))
        rows = evenly(len(table), 10)
        times = self.body.stamps.wall[self.body.codes[rows]]
        years = np.datetime_as_string(times.astype("datetime64[s]"), unit="Y")
        cells = zip(table.columns[name].at(rows), years, times, strict=True)
        return len(rows) == 10 and all(text == str(time) or text.startswith(year) for text, year, time in cells)

    def _flaw(self, name: str, kind: Kind) -> str | None:
        cells = self.body.table.columns[name]
        if kind in (Kind.BLANK, Kind.MISSING):
            return "no values"
        if kind is Kind.TIME:
            return "a second column of times"
        if kind is Kind.TEXT and len(cells.distinct[0]) > self.context.limits.max_categories:
            return "too many different texts for categories"
        return "numbers the rows" if kind is Kind.NUMBER and numbers_rows(name, cells) else None

    def _distraction(self, name: str, kind: Kind, ids: list[str]) -> str | None:
        table, said = self.body.table, words(name)
        sample = table.columns[name].sample(50) if kind is Kind.NUMBER else []
        whole = all(map(str.isdecimal, sample))  # "Air quality" and "Line 1" are amounts if they have decimals
        if name in table.annotations or (whole and len(set(sample)) < 12 and keywords.ANNOTATION & {*said[-1:]}):
            return "notes on another column"
        if self._restates_time(name, kind):
            return "restates the time"
        of_event = keywords.EVENT.intersection(said[:1]) and keywords.ID_ENDINGS.issuperset(said[1:])
        if kind is Kind.NUMBER and whole and (of_event or said[-1:] in (("code",), ("id",))):
            return "a code, not an amount"
        if kind is Kind.NUMBER and not ((ids and names_id(name)) or phrase(name) in keywords.DESCRIPTION):
            return None
        texts, codes = table.columns[name].distinct
        if len(texts) == 1:
            return "the same in every row"
        keys = [table.columns[other].distinct[1] for other in ids]
        keys += [grouped(keys)[0]] if len(keys) > 1 else []
        if any(len(texts) == int(key.max()) + 1 == grouped([codes, key])[1] for key in keys):
            return "another name for an id"
        return "free text" if kind is Kind.TEXT and len(texts) > max(12, len(table) / 2) else None


def numbers_rows(name: str, cells: Cells) -> bool:
    """Such as the index that pandas and R write."""
    if name != "column 1" and phrase(name) not in keywords.ROW_NUMBER:
        return False
    sample = cells.sample()
    counts = all(map(str.isdecimal, sample)) and len(set(sample)) == len(sample)
    return counts and (phrase(name) != "index" or sample[0] in ("0", "1"))  # not an index of prices
