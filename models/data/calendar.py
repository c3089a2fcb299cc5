"""A regular grid of times, and the int64 positions that number its periods from 1970."""

import json
import re
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Times = pd.DatetimeIndex | NDArray[Any] | list[Any]

DAY = 86_400
MEAN_MONTH = 30.436875 * DAY
WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")
MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
MONDAY_TO_FRIDAY = "1111100"
_FIRST_MONDAY = 4  # days from 1970-01-01

_SPELLINGS = {
    "s": "s sec secs second seconds",
    "min": "min mins t minute minutes minutely",
    "h": "h hr hour hours hourly",
    "D": "d day days daily",
    "B": "b business businessday businessdays weekday weekdays workday workdays",
    "W": "w week weeks weekly",
    "SMS": "sms semimonthly twicemonthly",
    "SME": "sme sm",
    "MS": "ms m month months monthly",
    "ME": "me",
    "QS": "qs q quarter quarters quarterly",
    "QE": "qe",
    "YS": "ys y a as year years yearly annual annually",
    "YE": "ye",
}
_ALIASES = {spelling: alias for alias, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_SECONDS = {"s": 1, "min": 60, "h": 3600}


class _Step(NamedTuple):
    alias: str
    unit: Literal["second", "day", "workday", "half month", "month"]
    size: int  # units in a period
    label: int = 0  # a unit that gives its time to a period
    labelled_by_end: bool = False


@dataclass(frozen=True)
class Calendar:
    """Grids finer than a day step in absolute time, the others in wall-clock time.

    `Calendar("monthly")` is enough without data; `through` moves a grid onto an observed time.
    """

    freq: str  # a pandas alias; other spellings are turned into one
    timezone: str | None = None
    phase: int = 0  # units (seconds, days or months) by which the periods are moved: half past, the other week
    time_of_day: int = 0  # seconds, for daily and longer grids
    day: int = 1  # of the month, for SMS, MS, QS and YS; shorter months use their last day
    workdays: str = MONDAY_TO_FRIDAY  # for B, Monday first
    second_day: int = 15  # of the month, for SMS

    def __post_init__(self) -> None:
        object.__setattr__(self, "freq", self._step.alias)

    @cached_property
    def _step(self) -> _Step:
        return _parse_frequency(self.freq)

    @cached_property
    def key(self) -> str:
        """Names this grid in the database. Fields at their defaults are left out, so a new field changes no key."""
        changed = {f.name: getattr(self, f.name) for f in fields(self) if getattr(self, f.name) != f.default}
        return json.dumps(changed, sort_keys=True, separators=(",", ":"))

    @property
    def subdaily(self) -> bool:
        return self._step.unit == "second"

    @property
    def labelled_by_end(self) -> bool:
        """Whether a period's time is its last day rather than its start."""
        return self._step.labelled_by_end

    @property
    def step_seconds(self) -> float:
        """The mean length of a step."""
        lengths = {"second": 1, "day": DAY, "workday": DAY * 7 / self.workdays.count("1"), "month": MEAN_MONTH}
        return float(self._step.size * lengths.get(self._step.unit, MEAN_MONTH / 2))

    def through(self, time: pd.Timestamp) -> "Calendar":
        """The grid of the same step that passes through `time`."""
        step, seconds = self._step, int(self._seconds([time])[0])
        if step.unit == "second":
            return replace(self, phase=seconds % step.size)
        days, time_of_day = divmod(seconds, DAY)
        date = pd.Timestamp(np.datetime64(days, "D"))
        stem, _, anchor = self.freq.partition("-")
        if anchor:
            stem += "-" + (WEEKDAYS[date.weekday()] if step.unit == "day" else MONTHS[date.month - 1])
        moved = _parse_frequency(stem)
        unit = days if step.unit == "day" else (date.year - 1970) * 12 + date.month - 1
        day = date.day if step.unit == "month" and not step.labelled_by_end else 1
        return replace(self, freq=stem, phase=(unit - moved.label) % step.size, time_of_day=time_of_day, day=day)

    def positions(self, times: Times) -> Integers:
        """The period that holds each time. Times without a zone are read on the calendar's clock."""
        step, units = self._step, self._seconds(times)
        if step.unit != "second":
            units = units // DAY
        if step.unit == "workday":
            ends = (units + 1).astype("datetime64[D]")
            workdays = np.busday_count(np.datetime64("0001-01-01"), ends, weekmask=self.workdays)
            return np.asarray(workdays - 1 - self._workdays_before_1970, dtype=np.int64)
        if step.unit == "half month":
            months = units.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
            first, second = (self._days(months, day).astype(np.int64) for day in self._two_days)
            half = units > first if step.labelled_by_end else (units >= second) * 1 - (units < first)
            return np.asarray(2 * months + half)
        if step.unit == "month":
            units = units.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
        lead = step.size - 1 if step.labelled_by_end else 0
        return (units + (lead - step.label - self.phase)) // step.size

    def on_grid(self, times: Times) -> NDArray[np.bool_]:
        """Whether each time is exactly the time of its period."""
        return np.asarray(self._seconds(self.times(self.positions(times))) == self._seconds(times))

    def times(self, positions: Integers | list[int] | range) -> pd.DatetimeIndex:
        times = pd.DatetimeIndex(self._clock(positions), copy=False)
        if self.subdaily and self.timezone:
            return times.tz_localize("UTC").tz_convert(self.timezone)
        return self._localize(times)

    def _clock(self, positions: Integers | list[int] | range) -> NDArray[np.datetime64]:
        """On the clock that this grid steps in."""
        step = self._step
        units = np.asarray(positions, dtype=np.int64) * step.size + (step.label + self.phase)
        if step.unit == "second":
            return units.view("datetime64[s]")
        if step.unit == "workday":
            days = np.busday_offset(np.datetime64("1970-01-01"), units, roll="forward", weekmask=self.workdays)
        elif step.unit == "month":
            days = self._days(units, 31 if step.labelled_by_end else self.day)
        elif step.unit == "half month":
            days = self._days(units // 2, np.take(self._two_days, units % 2))
        else:
            days = units.astype("datetime64[D]")
        return np.asarray(days.astype("datetime64[s]") + self.time_of_day)

    def labels(self, positions: Integers | list[int] | range) -> list[str]:
        """ISO 8601 text: a bare date where that says it all, and with the offset where there is a zone."""
        if not self.timezone:
            text = np.datetime_as_string(self._clock(positions), unit="s" if self.subdaily or self.time_of_day else "D")
            return list(text.tolist())
        times = self.times(positions)
        wall = times.tz_localize(None).to_numpy()
        offsets, which = np.unique((wall - times.tz_convert(None).to_numpy()).astype(np.int64), return_inverse=True)
        suffixes = np.array([offset_text(int(offset)) for offset in offsets], str)[which]
        return list(np.strings.add(np.datetime_as_string(wall, unit="s"), suffixes).tolist())

    def span(self, steps: int) -> str:
        """The calendar time that `steps` steps cover, such as "63 months" or "2 days 15 hours"."""
        step = self._step
        total = steps * step.size
        if step.unit == "second":
            parts = [(total // DAY, "day"), (total % DAY // 3600, "hour"), (total % 3600 // 60, "minute")]
            return " ".join(_count(*part) for part in [*parts, (total % 60, "second")] if part[0]) or "0 seconds"
        for letter, size, name in (("W", 7, "week"), ("Q", 3, "quarter"), ("Y", 12, "year")):
            if self.freq.lstrip("0123456789").startswith(letter):
                return _count(total // size, name)
        return _count(total, "business day" if step.unit == "workday" else step.unit)

    @property
    def _two_days(self) -> tuple[int, int]:
        return (15, 31) if self.labelled_by_end else (self.day, self.second_day)

    @staticmethod
    def _days(months: Integers, day: int | Integers) -> NDArray[np.datetime64]:
        first, following = (each.astype("datetime64[M]").astype("datetime64[D]") for each in (months, months + 1))
        return np.asarray(np.minimum(first + (day - 1), following - 1))

    @property
    def _workdays_before_1970(self) -> int:
        return int(np.busday_count("0001-01-01", "1970-01-01", weekmask=self.workdays))

    def _localize(self, wall: pd.DatetimeIndex) -> pd.DatetimeIndex:
        if not self.timezone:
            return wall
        return wall.tz_localize(self.timezone, ambiguous=np.ones(len(wall), bool), nonexistent="shift_forward")

    def _seconds(self, times: Times) -> Integers:
        """Seconds since 1970 on the clock that this grid steps in."""
        index = times if isinstance(times, pd.DatetimeIndex) else pd.DatetimeIndex(times)
        if self.timezone:
            index = index if index.tz else self._localize(index)
            index = index.tz_convert("UTC" if self.subdaily else self.timezone)
        return (index.tz_localize(None) if index.tz else index).to_numpy("datetime64[s]").view(np.int64)


def offset_text(seconds: int) -> str:
    """An offset from UTC as ISO 8601 writes it."""
    hours, minutes = divmod(abs(seconds) // 60, 60)
    return f"{'-' if seconds < 0 else '+'}{hours:02}:{minutes:02}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _parse_frequency(text: str) -> _Step:
    match = re.fullmatch(r"([1-9]\d{0,4})?([a-z]+)(?:-([a-z]{3}))?", re.sub(r"[\s_]", "", text.lower()))
    name = _ALIASES.get(match[2], "") if match else ""
    count, anchor = (int(match[1] or 1), (match[3] or "").upper()) if match else (1, "")
    if match and match[2] == "m" and match[1] and text.strip().endswith("m"):  # "15m" is minutes, "3M" months
        name = "min"
    anchors = {"W": WEEKDAYS, "Q": MONTHS, "Y": MONTHS}.get(name[:1], ())
    if not name or (anchor and anchor not in anchors) or (name in ("B", "SMS", "SME") and count > 1):
        raise ValueError(
            f"'{text}' is not a frequency. Use s, min, h, D, B (business days), W, SMS or SME (twice a month), "
            "MS, ME, QS, QE, YS or YE, with a count or an anchor where needed: 15min, 2W-MON, YE-MAR."
        )
    if name in _SECONDS:
        return _clock_step(count * _SECONDS[name])
    if name == "B":
        return _Step("B", "workday", 1)
    if name in ("SMS", "SME"):
        return _Step(name, "half month", 1, 0, name == "SME")
    if name == "D":
        return _Step(_multiple(count, "D"), "day", count)
    if name == "W":  # as in pandas a week ends on its day, but nobody means that by Monday
        anchor = anchor or "SUN"
        label = _FIRST_MONDAY + WEEKDAYS.index(anchor)
        return _Step(_multiple(count, f"W-{anchor}"), "day", 7 * count, label, anchor != "MON")
    by_end, months = name[1] == "E", {"M": 1, "Q": 3, "Y": 12}[name[0]]
    label = MONTHS.index(anchor or ("DEC" if by_end else "JAN")) % months
    suffix = "" if months == 1 else "-" + MONTHS[label + (12 - months if by_end else 0)]
    return _Step(_multiple(count, name + suffix), "month", months * count, label, by_end)


def _clock_step(seconds: int) -> _Step:
    name = next(name for name in ("h", "min", "s") if seconds % _SECONDS[name] == 0)
    return _Step(_multiple(seconds // _SECONDS[name], name), "second", seconds)


def _multiple(count: int, alias: str) -> str:
    return alias if count == 1 else f"{count}{alias}"
