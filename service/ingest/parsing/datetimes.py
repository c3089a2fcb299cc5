"""Parsing dates and times into local time, as seconds since 1970, with their UTC offsets."""

import re
from dataclasses import dataclass
from datetime import date
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tempocast.models.data.calendar import DAY
from tempocast.models.data.series import Integers
from tempocast.service.ingest.options import DateOrder
from tempocast.service.ingest.parsing.datetime_formats import ERAS, ZONE_HOURS, time_format
from tempocast.service.ingest.parsing.keywords import MONTHS
from tempocast.service.ingest.parsing.patterns import PatternGroup, group_by_pattern
from tempocast.service.ingest.table.codes import Codes, Mask, map_in_threads

NOT_A_TIME = "is not a time. Write it like 2025-01-31 or 2025-01-31 14:00."
NO_OFFSET = 1 << 30
_LAST_TWO_DIGIT_YEAR = date.today().year + 10
_SPREADSHEET_1970 = 25_569
_EARLIEST, _LATEST = -62_135_424_000, 221_845_392_000  # the years 1 to 9000
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?)?")


class Precision(IntEnum):
    """The finest unit that a time was written with: 2025-01 has the precision of a month."""

    NONE = 0  # not a time
    CLOCK = 1
    DAY = 2
    WEEK = 3
    MONTH = 4
    QUARTER = 5
    HALF = 6
    YEAR = 7


@dataclass(frozen=True)
class ParsedTimes:
    """Parsed times, with one entry in each array for each text."""

    local: Integers  # seconds since 1970 on the clock that the text uses
    offset: Codes  # seconds east of UTC, where the text says
    precision: Codes
    order_mattered: bool = False  # whether any text depended on the date order
    epoch: bool = False  # whether any text was a Unix timestamp

    @property
    def valid(self) -> Mask:
        return np.asarray(self.precision != Precision.NONE)

    def __getitem__(self, which: Mask | Integers) -> "ParsedTimes":
        return ParsedTimes(
            self.local[which], self.offset[which], self.precision[which], self.order_mattered, self.epoch
        )


def parse_times(texts: pa.Array, order: DateOrder) -> ParsedTimes:
    parts = map_in_threads(lambda rows: _parse_iso(texts[rows]) or _parse_formatted(texts[rows], order), len(texts))
    local, offset, precision = map(np.concatenate, zip(*((p.local, p.offset, p.precision) for p in parts), strict=True))
    return ParsedTimes(
        local, offset, precision, any(part.order_mattered for part in parts), any(part.epoch for part in parts)
    )


def _parse_iso(texts: pa.Array) -> ParsedTimes | None:
    """The fast path: ISO times without an offset, which Arrow parses. None if any text is different."""
    iso = _ISO.fullmatch(texts[0].as_py()) if len(texts) else None
    if not iso or not _ISO.fullmatch(texts[-1].as_py()):
        return None
    try:
        local = texts.cast(pa.timestamp("s")).cast(pa.int64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    if not _EARLIEST <= local.min() <= local.max() <= _LATEST:
        return None
    precision = Precision.CLOCK if iso[1] or (local % DAY).any() else Precision.DAY
    return ParsedTimes(local, np.full(len(local), NO_OFFSET, np.int32), np.full(len(local), precision, np.int8))


def _parse_formatted(texts: pa.Array, order: DateOrder) -> ParsedTimes:
    """The general path, for every accepted format."""
    local, precision = np.zeros(len(texts), np.int64), np.zeros(len(texts), np.int8)
    offset = np.full(len(texts), NO_OFFSET, np.int32)
    order_mattered = epoch = False
    groups = list(group_by_pattern(texts))
    if (months := _fractional_years(texts, groups)) is not None:
        days, monthly = _date(months // 12, months % 12 + 1, np.ones_like(months), Precision.MONTH)
        return ParsedTimes(days * DAY, offset, monthly)
    if {"9999.9", "9999.99"} <= {group.pattern for group in groups}:  # a spreadsheet took 2023.10 for a number
        groups = list(group_by_pattern(pc.replace_substring_regex(texts, r"^(\d{4})\.1$", r"\1.10")))
    long_numbers = any(re.fullmatch(r"-?9{11,}", group.pattern) for group in groups)
    for group in groups:
        if (match := time_format(group.pattern)) and not re.fullmatch(r"9999\.9", group.pattern):
            fields = _Fields(group, match)
            days, precision[group.rows] = fields.days(order)
            local[group.rows] = days * DAY
            order_mattered |= "first" in fields
            if "hour" in fields:
                seconds, valid = fields.clock()
                local[group.rows] += seconds
                precision[group.rows] = np.where(valid & (precision[group.rows] > 0), Precision.CLOCK, 0)
                offset[group.rows] = fields.offset()
        elif number := re.fullmatch(r"-?(9{1,19})(?:[.,](9{1,18}))?", group.pattern):
            local[group.rows], precision[group.rows], is_epoch = _from_number(group, number, long_numbers)
            epoch |= is_epoch
    precision[(local < _EARLIEST) | (local > _LATEST)] = Precision.NONE
    return ParsedTimes(local, offset, precision, order_mattered, epoch)


def _fractional_years(texts: pa.Array, groups: list[PatternGroup]) -> Integers | None:
    """2024.25 or 2024.083, as R writes the time of a series, in months. 2024.01 and 2024.5 may be months."""
    if not groups or not all(re.fullmatch(r"9999(\.9+)?", group.pattern) for group in groups):
        return None
    years = texts.cast(pa.float64()).to_numpy()
    fractional = max(len(group.pattern) for group in groups) > 7 or not (years % 0.25).any()
    return (years * 12 + 0.1).astype(np.int64) if fractional and (years % 0.5).any() else None


class _Fields:
    """The year, month, day and other fields of the times that share one digit pattern."""

    def __init__(self, group: PatternGroup, match: re.Match[str]) -> None:
        self.group, self.match = group, match
        self.texts = {name: text for name, text in match.groupdict().items() if text}

    def __contains__(self, name: str) -> bool:
        return name in self.texts

    def number(self, name: str, default: int = 0) -> Integers:
        if self.texts.get(name, "").startswith("9"):
            return self.group.integers(*self.match.span(name))
        return np.full(len(self.group.rows), default)

    def year(self, name: str) -> Integers:
        year = self.number(name, 1)
        if "era" in self:
            return year + ERAS[self.texts["era"].upper()]
        return _LAST_TWO_DIGIT_YEAR - (_LAST_TWO_DIGIT_YEAR - year) % 100 if len(self.texts[name]) < 4 else year

    def days(self, order: DateOrder) -> tuple[Integers, Integers]:
        """Days since 1970, and the precision of those that exist."""
        if "first" in self:
            names = dict(zip(order, ("first", "second", "last"), strict=True))
            return _date(self.year(names["y"]), self.number(names["m"]), self.number(names["d"]), Precision.DAY)
        year, one = self.year("year"), self.number("", 1)
        if "week" in self and "KW" in self.match.string and self.number("week").max() == 4 and np.ptp(year):
            return _date(year, self.number("week") * 3 - 2, one, Precision.QUARTER)  # the Dutch kwartaal
        if "week" in self:
            return _iso_week(year, self.number("week"), self.number("weekday", 1), "weekday" in self)
        for name, months, precision in (("quarter", 3, Precision.QUARTER), ("half", 6, Precision.HALF)):
            if name in self:
                return _date(year, (self.number(name) - 1) * months + 1, one, precision)
        month = self.number("month", MONTHS.get(self.texts.get("name", "").lower(), 1))
        if "until" in self:  # "Nov-Jan 2024" began in 2023
            year = year - (MONTHS[self.texts["until"].lower()] < month)
        if "day" in self:
            return _date(year, month, self.number("day"), Precision.DAY)
        split_years = "month" in self and (month == (year + 1) % 100).all() and (len(year) > 1 or month[0] > 12)
        if ("month" in self or "name" in self) and not split_years:  # 2019/20 is a year
            return _months_or_weeks(year, month)
        return _date(year, one, one, Precision.YEAR)

    def clock(self) -> tuple[Integers, Mask]:
        hour, minute, seconds = self.number("hour"), self.number("minute"), self.number("seconds")
        valid = (minute < 60) & (seconds <= 60) & (hour * 60 + minute <= 24 * 60)
        if "noon" in self:
            valid &= hour <= 12
            hour = hour % 12 + (12 if self.texts["noon"].lower() == "p" else 0)
        return hour * 3600 + minute * 60 + seconds, valid

    def offset(self) -> Integers | int:
        if "sign" in self:
            minutes = self.number("zone_hour") * 60 + self.number("zone_minute")
            return minutes * (60 if self.texts["sign"] == "+" else -60)
        return ZONE_HOURS[self.texts["zone"].upper()] * 3600 if "zone" in self else NO_OFFSET


def _date(year: Integers, month: Integers, day: Integers, precision: Precision) -> tuple[Integers, Integers]:
    months = (year - 1970) * 12 + month - 1
    low = months.min()
    firsts = np.arange(low, months.max() + 2).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
    days = firsts[months - low] + day - 1
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (days < firsts[months - low + 1])
    return days, valid * int(precision)


def _months_or_weeks(year: Integers, number: Integers) -> tuple[Integers, Integers]:
    """2024-07 and 202407 are weeks where many go beyond 12, and 13 after each December is the year's own figure."""
    one = np.ones_like(year)
    if (number > 13).mean() > 0.25 and len(np.unique(number)) > 12:
        return _iso_week(year, number, one, False)
    annual = (number == 13) & (1 < (number == 13).sum() >= (number == 12).sum() - 1)
    days, precision = _date(year, np.where(annual, 1, number), one, Precision.MONTH)
    return days, np.where(annual, Precision.YEAR, precision)


def _iso_week(year: Integers, week: Integers, weekday: Integers, exact: bool) -> tuple[Integers, Integers]:
    def first_monday(year: Integers) -> Integers:
        january_4 = (year - 1970).astype("datetime64[Y]").astype("datetime64[D]").astype(np.int64) + 3
        return january_4 - (january_4 + 3) % 7

    days = first_monday(year) + (week - 1) * 7 + weekday - 1
    valid = (week >= 1) & (weekday >= 1) & (weekday <= 7) & (days < first_monday(year + 1))
    return days, valid * int(Precision.DAY if exact else Precision.WEEK)


def _from_number(group: PatternGroup, number: re.Match[str], long_numbers: bool) -> tuple[Integers, Integers, bool]:
    """202401, 20240131 and longer, a spreadsheet's count of days, or a count of seconds or finer since 1970."""
    start, stop = number.span(1)
    width, zeros = stop - start, np.zeros(len(group.rows), np.int64)
    whole = group.integers(start, stop) * (-1 if start else 1)
    part = group.integers(*number.span(2)) / 10 ** len(number[2]) if number[2] else zeros
    if width == 4 and not part.any():  # 2021.0
        days, precision = _date(whole, zeros + 1, zeros + 1, Precision.YEAR)
        return days * DAY, precision, False
    if width == 5 and not start:
        local = (whole - _SPREADSHEET_1970) * DAY + np.rint(part * DAY).astype(np.int64)
        return (
            local,
            ((whole > 10_000) & (whole < 73_050)) * int(Precision.CLOCK if number[2] else Precision.DAY),
            False,
        )
    if width in (6, 8, 10, 12, 14) and not start:
        year = group.integers(0, 4)
        month, day, hour, minute, second = (group.integers(at, min(at + 2, stop)) for at in range(4, 14, 2))
        exact = Precision.DAY if width == 8 else Precision.CLOCK
        days, precision = _months_or_weeks(year, month) if width == 6 else _date(year, month, day, exact)
        precision *= (hour <= 24) & (minute < 60) & (second < 60)
        if width <= 8 or ((precision > 0) & (year >= 1850) & (year < 2100)).mean() > 0.9:
            return days * DAY + hour * 3600 + minute * 60 + second, precision, False
    if width < 9 and not (long_numbers and not whole.any()):
        return zeros, zeros, False
    per_second = 10**9 if width > 17 else 10**6 if width > 14 else 1000 if long_numbers else 1
    return whole // per_second, zeros + Precision.CLOCK, True
