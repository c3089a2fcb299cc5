"""Inferring the frequency (the calendar) of the times, and each time's position on it."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from tempocast.models.data.calendar import DAY, Calendar
from tempocast.models.data.series import Integers
from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.errors import IngestError
from tempocast.service.ingest.parsing.datetimes import Precision
from tempocast.service.ingest.resampling.timezones import ZonedTimes, as_times, epoch_seconds
from tempocast.service.ingest.schema import Snap
from tempocast.service.ingest.structure.timed_rows import TimedRows
from tempocast.service.ingest.table.codes import Codes, sorted_unique

_FREQ_BY_PRECISION = {
    Precision.WEEK: "W-MON",
    Precision.MONTH: "MS",
    Precision.QUARTER: "QS",
    Precision.HALF: "2QS",
    Precision.YEAR: "YS",
}
_ROUND_STEPS = np.array([10, 15, 30, 60, 120, 300, 600, 900, 1200, 1800, 3600, 7200, 10_800, 21_600, 43_200])
_REMEDY = "Give freq, and aggregate where a period has several rows: freq=D and aggregate=sum, say."


def choose_calendar(
    data: TimedRows, zoned: ZonedTimes, series: Codes, context: ReadContext
) -> tuple[Calendar, Snap | None]:
    """The stored, requested or inferred calendar, and how to snap times that lie off its grid."""
    if context.append_to:
        return context.append_to.calendar, context.append_to.snap
    options, times = context.options, zoned.times
    requested = Calendar(options.freq, zoned.zone) if options.freq else None
    if requested and requested.subdaily:
        requested = requested.through(times.min().tz_localize(None).normalize())  # hours count from the local midnight
    if requested and options.aggregate:
        return requested, "within"
    inferred = _infer_calendar(data, zoned, series)
    if requested:
        return _anchor_requested(requested, options.freq or "", inferred, times)
    stored = context.previous.calendar if context.previous else None
    # A replacement that happens to lack weekends, or has one row, is still on the dataset's calendar.
    alike = stored and (not inferred or 1 <= inferred[0].step_seconds / stored.step_seconds < 1.9)
    if stored and alike and stored.timezone == zoned.zone and stored.on_grid(times).all():
        return stored, context.previous.snap if context.previous else None
    if not inferred and times.nunique() == 1 and not (options.aggregate or stored):
        guess = Calendar("D" if times[0] == times[0].normalize() else "h", zoned.zone).through(times[0])
        context.notes.append(f"One time shows no frequency, so {guess.freq} was assumed; freq gives another.")
        return guess, None
    if not inferred:
        cause = "One time does not show a frequency." if times.nunique() == 1 else "The times follow no regular step."
        if zoned.zone and times.nunique() > 2 and np.ptp(np.diff(sorted_unique(zoned.local))) == 0:
            cause = "The step holds on the local clock, but not across its change. freq=h keeps every time. Or:"
        raise IngestError(f"{cause} {_REMEDY}", option="freq")
    return inferred[0], "within" if options.aggregate else inferred[1]


def calendar_positions(
    data: TimedRows, zoned: ZonedTimes, calendar: Calendar, snap: Snap | None, context: ReadContext
) -> Integers:
    """The position of each distinct time on the calendar. A time off the grid is snapped or refused."""
    times, coarsest = zoned.times, Precision(data.parsed.precision.max())
    if coarsest in _FREQ_BY_PRECISION and _step_of(coarsest) > 1.5 * calendar.step_seconds:
        problem = f"names a longer period than the frequency {calendar.freq} has. Write the time in full."
        raise data.table.cell_error(data.time, data.row_of(data.parsed.precision == coarsest), problem)
    positions = calendar.positions(times)
    ahead = epoch_seconds(times) - epoch_seconds(calendar.times(positions))
    if context.options.aggregate or not ahead.any():
        return positions
    if snap == "nearest":
        positions += np.rint(ahead / calendar.step_seconds).astype(np.int64)
    # A bare month, or a bare date on a grid of days at noon, names its period well enough.
    finest = Precision(data.parsed.precision.min())
    named = finest >= Precision.DAY and _step_of(finest) == calendar.step_seconds
    off = ahead != 0
    if calendar.freq == "B":
        off &= np.array([flag == "0" for flag in calendar.workdays])[times.day_of_week] | (not snap)
    if off.any() and (calendar.freq == "B" or not (snap or named)):
        row = int(np.argmax(off[zoned.codes]))
        near = " and ".join(calendar.labels(positions[zoned.codes[row]] + np.arange(2)))
        other = "Upload the whole dataset with another freq." if context.appending else _REMEDY
        problem = f"is off the {calendar.freq} grid, which has {near}. Correct it. Or: {other}"
        raise data.table.cell_error(data.time, row, problem, option="freq")
    context.notes.append(f"{int((ahead != 0).sum())} times that lay off the {calendar.freq} grid were moved onto it.")
    return positions


def lone_position(data: TimedRows, positions: Integers, context: ReadContext) -> int | None:
    """The position of a dataset's only time, while its frequency is a guess. The next must be one step away."""
    if not context.append_to:
        guessed = not (context.options.freq or context.previous) and data.parsed.precision.max() <= Precision.DAY
        return int(positions[0]) if guessed and np.ptp(positions) == 0 else None
    lone = context.append_to.lone_position
    if lone is None or (positions == lone).all():
        return lone
    if np.diff(sorted_unique(np.append(positions, lone))).min() > 1:
        cause = f"The dataset has one time, so its frequency was taken to be {context.append_to.calendar.freq}"
        raise IngestError(f"{cause}, which these rows do not bear out. Upload it again with freq.", option="freq")
    return None


def names_anchor(freq: str) -> bool:
    """Whether a frequency says where its periods lie, as W-MON and ME do."""
    return bool(re.search(r"-|[MQY][SE]", freq.upper()))


def _step_of(precision: Precision) -> float:
    return Calendar(_FREQ_BY_PRECISION.get(precision, "D")).step_seconds


def _anchor_requested(
    requested: Calendar, typed: str, inferred: tuple[Calendar, Snap | None] | None, times: pd.DatetimeIndex
) -> tuple[Calendar, Snap | None]:
    """Fit a requested frequency to the data: "monthly" takes the data's day of the month, and MS does not."""
    if requested.on_grid(times).all():
        return requested, None
    if not names_anchor(typed):
        if inferred and inferred[0].step_seconds == requested.step_seconds:
            return inferred
        if (moved := requested.through(times.min())).on_grid(times).all():
            return moved, None
    return requested, "within"


def _infer_calendar(data: TimedRows, zoned: ZonedTimes, series: Codes) -> tuple[Calendar, Snap | None] | None:
    instants, precision = epoch_seconds(zoned.times), Precision(data.parsed.precision.min())
    distinct = sorted_unique(instants)
    if len(distinct) == 1:
        return (Calendar(_FREQ_BY_PRECISION[precision], zoned.zone), None) if precision in _FREQ_BY_PRECISION else None
    # One series shows the step better than all together, whose times may interleave.
    sample = series[:200_000]
    longest = sorted_unique(instants[zoned.codes[: len(sample)][sample == np.bincount(sample).argmax()]])
    steps = np.diff(longest if len(longest) > 3 and sample.any() else distinct[:200_000])
    typical = float(np.quantile(steps, 0.5, method="lower"))
    if typical < 0.8 * DAY:
        return _subdaily(distinct, typical, zoned.zone)
    local = sorted_unique(zoned.local)
    days = sorted_unique(local // DAY)
    if not (chosen := _semimonthly(days) or _monthly(days, typical) or _daily_or_weekly(days, steps)):
        return None
    calendar, snap = chosen
    if np.ptp(local % DAY) == 0:
        return replace(calendar, timezone=zoned.zone, time_of_day=int(local[0] % DAY)), snap
    return replace(calendar, timezone=zoned.zone), snap or "within"


def _subdaily(instants: Integers, typical: float, zone: str | None) -> tuple[Calendar, Snap | None] | None:
    def grid(step: int, instant: int) -> Calendar:
        return Calendar(f"{step}s", zone, phase=instant % step)

    steps = np.diff(instants)
    common = int(np.gcd.reduce(steps))
    if (steps == common).mean() >= 0.3 and typical <= 4 * common:
        return grid(common, int(instants[0])), None
    step = int(_ROUND_STEPS[np.abs(np.log(_ROUND_STEPS / typical)).argmin()])
    phase = _mode(instants % step) if (steps % step == 0).mean() > 0.7 else 0
    drift = np.abs((instants - phase + step // 2) % step - step // 2)
    if drift.max() <= step / 10:  # a logger that is a few seconds early or late
        return grid(step, phase), "nearest" if drift.any() else None
    return (grid(step, phase), None) if (drift == 0).mean() > 0.8 else None  # times off the grid are refused later


def _semimonthly(days: Integers) -> tuple[Calendar, Snap | None] | None:
    steps, dates = np.diff(days), as_times(days * DAY)
    if len(steps) < 2 or not 13 <= steps.min() <= np.quantile(steps, 0.25) <= 17 or not (steps % 14).any():
        return None
    first, second = int(dates.day.min()), int(dates.day.max())
    grids = (Calendar("SME"), Calendar("SMS", day=first, second_day=second))
    return next(((grid, None) for grid in grids if 13 <= second - first <= 17 and grid.on_grid(dates).all()), None)


def _monthly(days: Integers, typical: float) -> tuple[Calendar, Snap | None] | None:
    dates = as_times(days * DAY)
    months = sorted_unique(np.asarray(dates.year * 12 + dates.month, np.int64))
    if typical < 27 * DAY or len(months) < 2:
        return None
    count, day = int(np.gcd.reduce(np.diff(months))), int(dates.day.max())
    same_day = (dates.day == np.minimum(day, dates.days_in_month)).all()
    gaps = np.diff(days)
    if not (same_day or dates.is_month_end.all()) and np.gcd.reduce(gaps) == np.median(gaps) and len(days) > 3:
        return None  # every four weeks, or every thirty days
    by_end = dates.is_month_end.all() or (not same_day and np.median(dates.day) > 21)
    size, letter = next((size, letter) for size, letter in ((12, "Y"), (3, "Q"), (1, "M")) if count % size == 0)
    calendar = Calendar(f"{count // size}{letter}{'E' if by_end else 'S'}").through(dates[0])
    calendar = replace(calendar, day=day if same_day and not by_end else 1)
    return calendar, None if calendar.on_grid(dates).all() else "within"


def _daily_or_weekly(days: Integers, steps: Integers) -> tuple[Calendar, Snap | None] | None:
    common, first = int(np.gcd.reduce(np.diff(days))) or 1, as_times(days[:1] * DAY)[0]
    weekdays = (days + 3) % 7
    usual = weekdays == _mode(weekdays)
    if common % 7 == 0:
        return Calendar(f"{common // 7}W").through(first), None
    if len(steps) > 4 and (np.abs(steps / DAY - 7) < 2.5).mean() > 0.7 and common == 1:
        moved_by_holidays = steps.min() > 3 * DAY  # otherwise times off the grid are refused later
        if moved_by_holidays or usual.mean() > 0.8:
            return Calendar("W").through(as_times(days[usual] * DAY)[0]), "nearest" if moved_by_holidays else None
    if len(days) > 5 and np.quantile(np.diff(days), 0.25) > 4 * common:
        return None  # such as three times a month, which is not daily with gaps
    if common > 1:
        return Calendar(f"{common}D").through(first), None
    seen = np.bincount(weekdays, minlength=7) > 0
    chances = np.bincount((np.arange(days[0], days[-1] + 1) + 3) % 7, minlength=7)
    filled = len(days) / chances[seen].sum()
    if not seen[5:].any() and chances[5:].min() >= (1 if filled > 0.85 and seen.sum() >= 4 else max(4, 14 - len(days))):
        seen[:5] |= chances[:5] < 4
    elif seen.all() or chances[~seen].min() < 4 or filled < 0.6:
        return Calendar("D"), None
    return Calendar("B", workdays="".join(map(str, seen.astype(int)))), None


def _mode(values: Integers) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])
