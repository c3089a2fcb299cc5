"""The calendar that the times follow, and each time's position on it."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from tempocast.models.data.calendar import DAY, Calendar
from tempocast.models.data.series import Integers
from tempocast.service.ingest.context import Context
from tempocast.service.ingest.errors import IngestError
from tempocast.service.ingest.parsing.datetimes import Precision
from tempocast.service.ingest.resampling.timezones import Timeline, as_times, seconds
from tempocast.service.ingest.schema import Snap
from tempocast.service.ingest.structure.timed_rows import Body
from tempocast.service.ingest.table.codes import Codes, ascending

_IMPLIED = {
    Precision.WEEK: "W-MON",
    Precision.MONTH: "MS",
    Precision.QUARTER: "QS",
    Precision.HALF: "2QS",
    Precision.YEAR: "YS",
}
_ROUND_STEPS = np.array([10, 15, 30, 60, 120, 300, 600, 900, 1200, 1800, 3600, 7200, 10_800, 21_600, 43_200])
_REMEDY = "Give freq, and aggregate where a period has several rows: freq=D and aggregate=sum, say."


def choose_calendar(body: Body, timeline: Timeline, series: Codes, context: Context) -> tuple[Calendar, Snap | None]:
    if context.extended:
        return context.extended.calendar, context.extended.snap
    options, times = context.options, timeline.times
    asked = Calendar(options.freq, timeline.zone) if options.freq else None
    if asked and asked.subdaily:
        asked = asked.through(times.min().tz_localize(None).normalize())  # hours count from the local midnight
    if asked and options.aggregate:
        return asked, "within"
    inferred = _inferred(body, timeline, series)
    if asked:
        return _as_asked(asked, options.freq or "", inferred, times)
    stored = context.earlier.calendar if context.earlier else None
    # A replacement that happens to lack weekends, or has one row, is still on the dataset's calendar.
    alike = stored and (not inferred or 1 <= inferred[0].step_seconds / stored.step_seconds < 1.9)
    if stored and alike and stored.timezone == timeline.zone and stored.on_grid(times).all():
        return stored, context.earlier.snap if context.earlier else None
    if not inferred and times.nunique() == 1 and not (options.aggregate or stored):
        guess = Calendar("D" if times[0] == times[0].normalize() else "h", timeline.zone).through(times[0])
        context.notes.append(f"One time shows no frequency, so {guess.freq} was assumed; freq gives another.")
        return guess, None
    if not inferred:
        cause = "One time does not show a frequency." if times.nunique() == 1 else "The times follow no regular step."
        if timeline.zone and times.nunique() > 2 and np.ptp(np.diff(ascending(timeline.wall))) == 0:
            cause = "The step holds on the local clock, but not across its change. freq=h keeps every time. Or:"
        raise IngestError(f"{cause} {_REMEDY}", option="freq")
    return inferred[0], "within" if options.aggregate else inferred[1]


def locate(body: Body, timeline: Timeline, calendar: Calendar, snap: Snap | None, context: Context) -> Integers:
    """The position of each of the timeline's times."""
    times, coarsest = timeline.times, Precision(body.stamps.precision.max())
    if coarsest in _IMPLIED and _step_of(coarsest) > 1.5 * calendar.step_seconds:
        problem = f"names a longer period than the frequency {calendar.freq} has. Write the time in full."
        raise body.table.bad_cell(body.time, body.row_of(body.stamps.precision == coarsest), problem)
    positions = calendar.positions(times)
    ahead = seconds(times) - seconds(calendar.times(positions))
    if context.options.aggregate or not ahead.any():
        return positions
    if snap == "nearest":
        positions += np.rint(ahead / calendar.step_seconds).astype(np.int64)
    # A bare month, or a bare date on a grid of days at noon, names its period well enough.
    finest = Precision(body.stamps.precision.min())
    named = finest >= Precision.DAY and _step_of(finest) == calendar.step_seconds
    off = ahead != 0
    if calendar.freq == "B":
        off &= np.array([flag == "0" for flag in calendar.workdays])[times.day_of_week] | (not snap)
    if off.any() and (calendar.freq == "B" or not (snap or named)):
        row = int(np.argmax(off[timeline.codes]))
        near = " and ".join(calendar.labels(positions[timeline.codes[row]] + np.arange(2)))
        other = "Upload the whole dataset with another freq." if context.appending else _REMEDY
        problem = f"is off the {calendar.freq} grid, which has {near}. Correct it. Or: {other}"
        raise body.table.bad_cell(body.time, row, problem, option="freq")
    context.notes.append(f"{int((ahead != 0).sum())} times that lay off the {calendar.freq} grid were moved onto it.")
    return positions


def lone_position(body: Body, positions: Integers, context: Context) -> int | None:
    """A dataset of one time has a guessed frequency, which its next time must bear out by lying one step away."""
    if not context.extended:
        guessed = not (context.options.freq or context.earlier) and body.stamps.precision.max() <= Precision.DAY
        return int(positions[0]) if guessed and np.ptp(positions) == 0 else None
    lone = context.extended.lone_position
    if lone is None or (positions == lone).all():
        return lone
    if np.diff(ascending(np.append(positions, lone))).min() > 1:
        cause = f"The dataset has one time, so its frequency was taken to be {context.extended.calendar.freq}"
        raise IngestError(f"{cause}, which these rows do not bear out. Upload it again with freq.", option="freq")
    return None


def _step_of(precision: Precision) -> float:
    return Calendar(_IMPLIED.get(precision, "D")).step_seconds


def _as_asked(
    asked: Calendar, typed: str, inferred: tuple[Calendar, Snap | None] | None, times: pd.DatetimeIndex
) -> tuple[Calendar, Snap | None]:
    """ "monthly" leaves the day of the month to the data, and MS does not."""
    if asked.on_grid(times).all():
        return asked, None
    if not re.search(r"-|[MQY][SE]", typed.upper()):
        if inferred and inferred[0].step_seconds == asked.step_seconds:
            return inferred
        if (moved := asked.through(times.min())).on_grid(times).all():
            return moved, None
    return asked, "within"


def _inferred(body: Body, timeline: Timeline, series: Codes) -> tuple[Calendar, Snap | None] | None:
    instants, precision = seconds(timeline.times), Precision(body.stamps.precision.min())
    distinct = ascending(instants)
    if len(distinct) == 1:
        return (Calendar(_IMPLIED[precision], timeline.zone), None) if precision in _IMPLIED else None
    # One series shows the step better than all together, whose times may interleave.
    sample = series[:200_000]
    longest = ascending(instants[timeline.codes[: len(sample)][sample == np.bincount(sample).argmax()]])
    steps = np.diff(longest if len(longest) > 3 and sample.any() else distinct[:200_000])
    typical = float(np.quantile(steps, 0.5, method="lower"))
    if typical < 0.8 * DAY:
        return _within_days(distinct, typical, timeline.zone)
    wall = ascending(timeline.wall)
    days = ascending(wall // DAY)
    if not (chosen := _by_half_month(days) or _by_month(days, typical) or _by_day(days, steps)):
        return None
    calendar, snap = chosen
    if np.ptp(wall % DAY) == 0:
        return replace(calendar, timezone=timeline.zone, time_of_day=int(wall[0] % DAY)), snap
    return replace(calendar, timezone=timeline.zone), snap or "within"


def _within_days(instants: Integers, typical: float, zone: str | None) -> tuple[Calendar, Snap | None] | None:
    def grid(step: int, instant: int) -> Calendar:
        return Calendar(f"{step}s", zone, phase=instant % step)

    steps = np.diff(instants)
    common = int(np.gcd.reduce(steps))
    if (steps == common).mean() >= 0.3 and typical <= 4 * common:
        return grid(common, int(instants[0])), None
    step = int(_ROUND_STEPS[np.abs(np.log(_ROUND_STEPS / typical)).argmin()])
    phase = _commonest(instants % step) if (steps % step == 0).mean() > 0.7 else 0
    drift = np.abs((instants - phase + step // 2) % step - step // 2)
    if drift.max() <= step / 10:  # a logger that is a few seconds early or late
        return grid(step, phase), "nearest" if drift.any() else None
    return (grid(step, phase), None) if (drift == 0).mean() > 0.8 else None  # the strays get named


def _by_half_month(days: Integers) -> tuple[Calendar, Snap | None] | None:
    steps, dates = np.diff(days), as_times(days * DAY)
    if len(steps) < 2 or not 13 <= steps.min() <= np.quantile(steps, 0.25) <= 17 or not (steps % 14).any():
        return None
    first, second = int(dates.day.min()), int(dates.day.max())
    grids = (Calendar("SME"), Calendar("SMS", day=first, second_day=second))
    return next(((grid, None) for grid in grids if 13 <= second - first <= 17 and grid.on_grid(dates).all()), None)


def _by_month(days: Integers, typical: float) -> tuple[Calendar, Snap | None] | None:
    dates = as_times(days * DAY)
    months = ascending(np.asarray(dates.year * 12 + dates.month, np.int64))
    if typical < 27 * DAY or len(months) < 2:
        return None
    count, day = int(np.gcd.reduce(np.diff(months))), int(dates.day.max())
    steady = (dates.day == np.minimum(day, dates.days_in_month)).all()
    gaps = np.diff(days)
    if not (steady or dates.is_month_end.all()) and np.gcd.reduce(gaps) == np.median(gaps) and len(days) > 3:
        return None  # every four weeks, or every thirty days
    by_end = dates.is_month_end.all() or (not steady and np.median(dates.day) > 21)
    size, letter = next((size, letter) for size, letter in ((12, "Y"), (3, "Q"), (1, "M")) if count % size == 0)
    calendar = Calendar(f"{count // size}{letter}{'E' if by_end else 'S'}").through(dates[0])
    calendar = replace(calendar, day=day if steady and not by_end else 1)
    return calendar, None if calendar.on_grid(dates).all() else "within"


def _by_day(days: Integers, steps: Integers) -> tuple[Calendar, Snap | None] | None:
    common, first = int(np.gcd.reduce(np.diff(days))) or 1, as_times(days[:1] * DAY)[0]
    weekdays = (days + 3) % 7
    usual = weekdays == _commonest(weekdays)
    if common % 7 == 0:
        return Calendar(f"{common // 7}W").through(first), None
    if len(steps) > 4 and (np.abs(steps / DAY - 7) < 2.5).mean() > 0.7 and common == 1:
        moved_by_holidays = steps.min() > 3 * DAY  # otherwise the strays get named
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


def _commonest(values: Integers) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])
