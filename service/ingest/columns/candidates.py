"""The columns that have no role yet, and the reasons to drop one."""

import re
from itertools import dropwhile

import numpy as np

from tempocast.service.errors import quoted
from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.errors import IngestError
from tempocast.service.ingest.parsing import keywords
from tempocast.service.ingest.parsing.keywords import is_id_name, normalised_name, words
from tempocast.service.ingest.parsing.types import CLOCK, CellType, infer_column_type, infer_type, is_month
from tempocast.service.ingest.structure.timed_rows import TimedRows
from tempocast.service.ingest.table.codes import Codes, group_codes, spaced_indices
from tempocast.service.ingest.table.column import TextColumn
from tempocast.service.ingest.table.names import is_unnamed

_FEW_CODES = 8
_CLOCK_OR_WEEKDAY = re.compile(f"{CLOCK.pattern}|{keywords.WEEKDAY}", re.IGNORECASE)


class CandidateColumns:
    """The columns without a role, with their types. Those that are neither taken nor dropped become covariates."""

    def __init__(self, data: TimedRows, context: ReadContext) -> None:
        self.data, self.context = data, context
        size = 200 if len(data.table.columns) < 100 else 10
        self._all_types = {name: infer_column_type(cells, size) for name, cells in data.table.columns.items()}
        self.types = {name: cell_type for name, cell_type in self._all_types.items() if name != data.time}
        self._series_codes: Codes | None = None

    @property
    def numbers(self) -> list[str]:
        return [name for name, cell_type in self.types.items() if cell_type is CellType.NUMBER]

    def id_candidates(self) -> dict[str, CellType]:
        """The columns that may be ids: all but the numeric one that is most likely the target."""
        numbers = ([name for name in self.numbers if not is_id_name(name)] or self.numbers)[::-1][:20]
        spared = max(numbers, key=lambda name: len(set(self.data.table.columns[name].sample())), default=None)
        return {name: cell_type for name, cell_type in self.types.items() if name != spared}

    def holds_categories(self, name: str) -> bool:
        """Text, or a few codes such as 0, a and b."""
        cells = self.data.table.columns[name]
        if self._all_types[name] is CellType.NUMBER and len(set(cells.sample())) <= _FEW_CODES:
            texts = cells.distinct[0][: _FEW_CODES + 1].to_pylist()
            return len(texts) <= _FEW_CODES and any(infer_type(text) is CellType.TEXT for text in texts)
        return self._all_types[name] in (CellType.TEXT, CellType.TIME)

    def take(self, names: list[str]) -> list[str]:
        """Remove columns from the candidates, because they have been given a role."""
        for name in names:
            if self.types.pop(name, None) is None:
                raise IngestError(f"Column {quoted([name])} is given two parts. Give it one.", column=name)
        return names

    def leave_out(self, names: list[str], reason: str) -> None:
        for name in self.take(names):
            self.context.leave_out_column(name, reason)

    def drop_unusable(self, ids: list[str], *, has_target: bool, melted: bool, canonical: bool) -> None:
        """Drop the columns that make no useful covariate. A file with the canonical names keeps all that it can."""
        self.leave_out(
            [name for name in self._side_columns() if name in self.types and not canonical], "beside the table"
        )
        lone_number = [] if has_target or len(self.numbers) > 1 else self.numbers
        place_codes = [name for name in self.numbers if re.fullmatch("[A-Z]{2}", name)]  # NO is Norway, and ID is Idaho
        for name, cell_type in list(self.types.items()):
            if name in lone_number or (len(place_codes) > 3 and name in place_codes):
                continue
            if cell_type is CellType.BLANK and is_unnamed(name):
                self.take([name])
            elif melted:
                self.leave_out([name], "describes the series")
            elif canonical and cell_type in (CellType.BLANK, CellType.MISSING):
                continue  # its values may come later
            elif reason := self._unusable_reason(name, cell_type) or (
                not canonical and self._uninformative_reason(name, cell_type, ids)
            ):
                self.leave_out([name], reason)

    def _side_columns(self) -> list[str]:
        """The columns past an empty one that are a second table with its own times, or a few remarks and sums."""
        columns, all_types = self.data.table.columns, self._all_types
        names = list(columns)[list(columns).index(self.data.time) + 1 :]
        names = list(dropwhile(lambda name: all_types[name] is not CellType.BLANK or not is_unnamed(name), names))
        names = [name for name in names if all_types[name] is not CellType.BLANK]
        if names and all_types[names[0]] is CellType.TIME:
            return names if columns[names[0]].sample() != columns[self.data.time].sample() else []
        loose = [name for name in names if all_types[name] is CellType.TEXT or is_unnamed(name)]
        return [name for name in loose if columns[name].filled.mean() < 0.5]

    def _restates_time(self, name: str, cell_type: CellType) -> bool:
        """Such as a weekday, the hour at which a period ends, or 2024.042."""
        table = self.data.table
        if words(name) == ("day",) and "month" in map(normalised_name, table.columns):
            return True
        if normalised_name(name) in keywords.CALENDAR_WORDS and not re.search(r"\d", name):  # "10 Yr" is a bond
            return True
        if cell_type is CellType.TEXT:
            return all(_CLOCK_OR_WEEKDAY.fullmatch(text) or is_month(text) for text in table.columns[name].sample(30))
        rows = spaced_indices(len(table), 10)
        times = self.data.parsed.local[self.data.codes[rows]]
        years = np.datetime_as_string(times.astype("datetime64[s]"), unit="Y")
        cells = zip(table.columns[name].at(rows), years, times, strict=True)
        return len(rows) == 10 and all(text == str(time) or text.startswith(year) for text, year, time in cells)

    def _unusable_reason(self, name: str, cell_type: CellType) -> str | None:
        """Why the column cannot be a covariate, if so."""
        cells = self.data.table.columns[name]
        if cell_type in (CellType.BLANK, CellType.MISSING):
            return "no values"
        if cell_type is CellType.TIME:
            return "a second column of times"
        if cell_type is CellType.TEXT and len(cells.distinct[0]) > self.context.limits.max_categories:
            return "too many different texts for categories"
        return "numbers the rows" if cell_type is CellType.NUMBER and is_row_number(name, cells) else None

    def _uninformative_reason(self, name: str, cell_type: CellType, ids: list[str]) -> str | None:
        """Why the column would add nothing as a covariate, if so."""
        table, name_words = self.data.table, words(name)
        sample = table.columns[name].sample(50) if cell_type is CellType.NUMBER else []
        whole = all(map(str.isdecimal, sample))  # "Air quality" and "Line 1" are amounts if they have decimals
        if name in table.annotations or (
            whole and len(set(sample)) < 12 and keywords.ANNOTATION_WORDS & {*name_words[-1:]}
        ):
            return "notes on another column"
        if self._restates_time(name, cell_type):
            return "restates the time"
        of_transaction = keywords.TRANSACTION_WORDS.intersection(name_words[:1]) and keywords.ID_SUFFIXES.issuperset(
            name_words[1:]
        )
        if cell_type is CellType.NUMBER and whole and (of_transaction or name_words[-1:] in (("code",), ("id",))):
            return "a code, not an amount"
        if cell_type is CellType.NUMBER and not (
            (ids and is_id_name(name)) or normalised_name(name) in keywords.METADATA_WORDS
        ):
            return None
        texts, codes = table.columns[name].distinct
        if len(texts) == 1:
            return "the same in every row"
        keys = [table.columns[other].distinct[1] for other in ids]
        if len(keys) > 1:
            if self._series_codes is None:
                self._series_codes = group_codes(keys)[0]
            keys.append(self._series_codes)
        if any(len(texts) == int(key.max()) + 1 == group_codes([codes, key])[1] for key in keys):
            return "another name for an id"
        return "free text" if cell_type is CellType.TEXT and len(texts) > max(12, len(table) / 2) else None


def is_row_number(name: str, cells: TextColumn) -> bool:
    """Whether the column only numbers the rows, like the index that pandas and R write."""
    if name != "column 1" and normalised_name(name) not in keywords.ROW_NUMBER_WORDS:
        return False
    sample = cells.sample()
    counts = all(map(str.isdecimal, sample)) and len(set(sample)) == len(sample)
    return counts and (normalised_name(name) != "index" or sample[0] in ("0", "1"))  # not an index of prices
