"""Finding the columns that hold the time, and joining parts such as year and month into one column."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile
from typing import NoReturn

import numpy as np
import pyarrow as pa

from tempocast.models.data.series import TIME
from tempocast.service.errors import quoted
from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.errors import IngestError
from tempocast.service.ingest.parsing.datetimes import NOT_A_TIME, Precision, parse_times
from tempocast.service.ingest.parsing.keywords import MONTHS, TIME_PARTS, is_id_name, is_time_name, normalised_name
from tempocast.service.ingest.parsing.types import CLOCK, QUARTER, CellType, infer_type, is_month, may_be_time
from tempocast.service.ingest.table.codes import first_rows, group_codes
from tempocast.service.ingest.table.column import TextColumn
from tempocast.service.ingest.table.names import find_columns, is_unnamed
from tempocast.service.ingest.table.table import Table

_NUMERIC_TIME = re.compile(r"(\d{5}|\d{9,10})([.,]\d+)?|-?\d{11,19}|20\d\d[0-5]\d")  # day numbers, epochs, weeks
_YEAR = re.compile(r"\d{4}(/\d\d)?")
_FRACTION = re.compile(r"(1[5-9]|20)\d\d(\.\d+)?")  # of a year
_HHMM = re.compile(r"\d{0,2}[0-5]\d|0")
_MAX_PART = 100  # characters; a longer text is no part of a time, and is not worth repeating
_ROMAN = {"I": "1", "II": "2", "III": "3", "IV": "4"}
_PLAIN_NAMES = {"date", "datetime", "date time", "timestamp", "time", "time period", "datum"}


def find_time_columns(table: Table, context: ReadContext) -> list[str]:
    if context.append_to and not context.given.time:
        stored = context.append_to.roles.time
        if len(present := find_columns(table, stored)) == len(stored):
            return list(present.values())
    names = context.columns_named_by("time", table) or list(find_columns(table, [TIME]).values())
    if len(names) > 1 or (names and names[0].lower() == TIME):
        return names
    samples = {name: cells.sample(60) for name, cells in _candidates(table)}
    samples = {name: sample for name, sample in samples.items() if sample}
    dated = names or _date_columns(table, samples)
    if not dated or _most_match(samples.get(dated[0], [""]), _YEAR.fullmatch):
        return names or _date_part_columns(samples, dated) or _refuse(table)
    if not any(":" in text for text in samples.get(dated[0], [":"])):
        hours = [name for name in samples if normalised_name(name) in TIME_PARTS["hour"]]
        hours += [
            name for name in samples if normalised_name(name) == "time" and _most_match(samples[name], _HHMM.fullmatch)
        ]
        one_row_per_date = (
            len(table.columns[dated[0]].distinct[0]) * 1.5 > len(table) > 1
        )  # sunrise, not the time of a row
        dated += [name for name in _clock_columns(samples) + hours if is_time_name(name) or not one_row_per_date][:1]
    return dated


def join_time_columns(table: Table, names: list[str]) -> tuple[Table, str]:
    """The table with the columns of the time as one, and that column's name."""
    if len(names) == 1:
        return table, names[0]
    parts = [table.columns[name] for name in names]
    parts[0] = _filled_down(*parts[:2])
    codes, count = group_codes([cells.distinct[1] for cells in parts])
    rows = first_rows(codes, count)
    unit = next((unit for unit, spellings in TIME_PARTS.items() if normalised_name(names[1]) in spellings), "month")
    written = [[text[:_MAX_PART] for text in cells.at(rows)] for cells in parts]
    if any(len(text) == 4 and text.isdecimal() for text in written[1][:200]):  # among 1330 and 1400, 30 is 00:30
        written[1] = [text and text.zfill(4) for text in written[1]]
    texts = [_join_parts(list(row), unit) for row in zip(*written, strict=True)]
    name = " + ".join(names)
    _check_calendar_years(texts, name)
    others = {other: cells for other, cells in table.columns.items() if other not in names}
    return replace(table, columns={name: TextColumn(pa.chunked_array([texts], pa.string()), codes)} | others), name


def _candidates(table: Table) -> list[tuple[str, TextColumn]]:
    """In a very wide table the times stand near one end."""
    columns = list(table.columns.items())
    return columns[:100] + columns[100:][-20:]


def _clock_columns(samples: dict[str, list[str]]) -> list[str]:
    return [name for name, sample in samples.items() if _most_match(sample, CLOCK.fullmatch)]


def _date_columns(table: Table, samples: dict[str, list[str]]) -> list[str]:
    """The one column that holds whole dates, if any. Several unrelated ones are an error."""
    dated = [
        name for name, sample in samples.items() if _most_match(sample, lambda text: infer_type(text) is CellType.TIME)
    ]
    dated = [name for name in dated if not is_id_name(name) and not all(map(CLOCK.fullmatch, samples[name]))] or dated
    if len(dated) > 1:
        counts = {name: len(table.columns[name].distinct[0]) for name in dated}
        dated = [name for name in dated if counts[name] > 1] or dated  # not the day of the download
        finest = max(dated, key=counts.__getitem__)
        codes = table.columns[finest].distinct[1]
        pairs = {name: group_codes([codes, table.columns[name].distinct[1]])[1] for name in dated}
        if all(
            pairs[name] <= counts[finest] < 0.9 * len(table) or _is_redundant(table, finest, name) for name in dated
        ):
            return [finest]  # a period's start and end, or a day and its month
        dated = [name for name in dated if normalised_name(name) in _PLAIN_NAMES] or dated
    if len(dated) > 1:
        message = f"Several columns hold times: {quoted(dated)}. Name one with time."
        raise IngestError(message, option="time", choices=dated)
    first = next(iter(samples), "")
    named = [name for name in samples if is_time_name(name)] + [name for name in samples if name in (first, "index")]
    numeric = [
        name for name in named if _most_match(samples[name], may_be_time) or _is_numeric_time(name, samples[name])
    ]
    by_content = [name for name in list(samples)[:-1] if all(map(may_be_time, samples[name])) and not is_id_name(name)]
    by_content += [name for name in named if is_time_name(name) and all(map(_FRACTION.fullmatch, samples[name]))]
    numeric = numeric or [name for name in by_content if len(set(samples[name])) > 2]
    return dated or sorted(numeric, key=lambda name: len(samples[name][0]) == 4)[:1]


def _is_numeric_time(name: str, sample: list[str]) -> bool:
    return _most_match(sample, _NUMERIC_TIME.fullmatch) and (is_time_name(name) or len(sample[-1]) >= 10)


def _is_redundant(table: Table, finest: str, name: str) -> bool:
    """Whether a column only restates the finest one: it changes no more often, and never runs against it."""
    rows = np.arange(min(len(table), 500))
    one, other = (parse_times(pa.array(table.columns[each].at(rows)), "dmy") for each in (finest, name))
    both = one.valid & other.valid
    gaps = (one.local - other.local)[both]
    coarser = len(table.columns[name].distinct[0]) * 3 < len(table.columns[finest].distinct[0])
    coarser &= bool((other.precision[both] > Precision.DAY).all())
    return bool(both.any() and (coarser or np.ptp(gaps) <= max(3600, np.abs(gaps).max() // 8)))


def _date_part_columns(samples: dict[str, list[str]], years: list[str]) -> list[str]:
    """A year with the columns that narrow it down."""

    def part(unit: str) -> list[str]:
        return [name for name in samples if normalised_name(name) in TIME_PARTS[unit] and name not in years][:1]

    def holding(test: Callable[[str], object]) -> list[str]:
        return [name for name, sample in samples.items() if _most_match(sample, test)][:1]

    years = years or part("year")
    months = holding(lambda text: is_month(text) or re.fullmatch(r"M\d\d", text)) or part("month")
    quarters = holding(QUARTER.fullmatch) or part("quarter")
    if not years:
        return []
    if is_unnamed(years[0]) and not (months or quarters):  # without a header, only their values show a month and a day
        later = list(samples)[list(samples).index(years[0]) + 1 : -1]
        counts = (set(samples[name]) for name in later)
        fits = (len(texts) > 4 and _within(texts, most) for texts, most in zip(counts, (12, 31), strict=False))
        return years + later[: len(list(takewhile(bool, fits)))]
    if not (months and part("day")):
        return years + (part("day of year") or part("week") or months or quarters)
    clock = part("hour") + part("minute") if part("hour") else list(filter(is_time_name, _clock_columns(samples)))[:1]
    return years + months + part("day") + clock


def _within(texts: set[str], most: int) -> bool:
    return all(text.isdecimal() and len(text) < 3 and 1 <= int(text) <= most for text in texts)


def _join_parts(parts: list[str], unit: str) -> str:
    """One row's date parts as one text. `unit` is what the second part counts."""
    first, second, *rest = (re.sub(r"(?<=\d)(\.0|[年月日時分]|\*+)$", "", part) for part in parts)
    if not (len(first) == 4 and first.isdecimal()):  # a date, then a clock or an hour
        clock = ":".join([second, *(part.zfill(2) for part in rest)]).partition(" -")[0]
        minutes = ":00" * (clock.isdecimal() and len(clock) < 3)
        return f"{first} {clock}{minutes}" if first and second else " ".join(parts).strip()
    if second in ("M13", "Q05", "S03", "A01"):  # codes for the year's mean
        return first
    second = str(MONTHS.get(second.lower().rstrip("."), second)).removeprefix("M")
    second = _ROMAN.get(second, second) if unit == "quarter" else second
    if second.isdecimal() and len(second) < 4 and unit == "day of year":
        day = str(np.datetime64(f"{int(first):04}-01-01") + (int(second) - 1))
        return day if day.startswith(first) else f"{first} day {second}"
    if second.isdecimal():
        second = {"week": "W", "quarter": "Q"}.get(unit, "") + second
    date = "-".join([first, second, *rest[:1]])
    return _join_parts([date, *rest[1:]], unit) if rest[1:] else date


def _check_calendar_years(texts: list[str], name: str) -> None:
    """Where a year runs from April to March, nothing says which of its months belong to the next or the last."""
    months = [int(text[5:]) for text in texts if re.fullmatch(rf"{re.escape(texts[0][:4])}-\d\d?", text)]
    if len(months) == 12 and months[0] != 1 and (np.diff(months) % 12 == 1).all():
        cause = f"The months of {quoted([name])} run on past December within one year, as in a fiscal year."
        raise IngestError(f"{cause} Write each month with its calendar year.", column=name)


def _filled_down(cells: TextColumn, beside: TextColumn) -> TextColumn:
    """Reports write a year once, beside its first month."""
    filled = cells.filled
    if filled.mean() > 0.6:
        return cells
    rows = np.arange(len(cells))
    source = np.where(beside.filled, np.maximum.accumulate(np.where(filled, rows, 0)), rows)
    return TextColumn(cells.texts, source if cells.codes is None else cells.codes[source])


def _most_match(sample: list[str], test: Callable[[str], object]) -> bool:
    """Whether most texts pass the test, or the first two: notes below a short table can outnumber its rows."""
    passed = [bool(test(text)) for text in sample]
    return sum(passed) * 2 > len(passed) or (len(passed) < 30 and all(passed[:2]))


def _refuse(table: Table) -> NoReturn:
    names = list(table.columns)
    likely = next((name for name in names if is_time_name(name)), None)
    if likely and (rows := np.flatnonzero(table.columns[likely].filled)).size:
        problem = f"{NOT_A_TIME} If another column holds the times, name it with time."
        raise table.cell_error(likely, int(rows[0]), problem, option="time")
    remedy = "Add one with dates such as 2025-01-31, or name it with time."
    raise IngestError(f"None of the columns {quoted(names)} holds times. {remedy}", option="time", choices=names[:100])
