"""Refusing rows that leap away from all others, as a mistyped year does. One would become a forecast's origin."""

from collections.abc import Callable

import numpy as np

from tempocast.models.data.calendar import DAY, Calendar
from tempocast.models.data.series import Integers
from tempocast.service.errors import ServiceError
from tempocast.service.forecasting.datasets.merge import Merger
from tempocast.service.ingest.result import NEVER, Upload, count_values
from tempocast.service.store.catalog import Totals

# Values of y may follow a pause as long as the history, within these bounds. A mistyped year leaps twice the longest.
SHORT_PAUSE_SECONDS, SHORT_PAUSE_PERIODS = 14 * DAY, 150
LONGEST_PAUSE_SECONDS = 183 * DAY
USUAL_STEPS = 3  # a pause of this many steps between a series' values is allowed at any frequency

# Rows without y move no origin, and are planned far ahead. They are refused when the distance exceeds all three.
DISTANT_SECONDS, DISTANT_PERIODS, DISTANT_LENGTHS = 2 * 365 * DAY, 100, 3

# A whole file may have any gaps, but one before its last few times may not be this long and far longer than the rest.
STRAY_SECONDS, STRAY_TIMES, FEWEST_TIMES = 300 * DAY, 2, 10


def check(merger: Merger, totals: Callable[[], Totals]) -> None:
    """`totals` reads every series' entry, so it is called only where the write's own series leave doubt."""
    _check_values(merger, totals)
    _check_other_rows(merger, totals)


def check_file(upload: Upload) -> None:
    """Refuses a last time that stands alone in an upload. Yearly series are often published so."""
    calendar, starts, bounds = upload.schema.calendar, upload.starts, upload.bounds
    least, y = STRAY_SECONDS / calendar.step_seconds, upload.given_y()
    if least < 1:
        return
    latest = int(count_values(y, starts, bounds)[2].argmax())
    own = np.flatnonzero(~np.isnan(y[bounds[latest] : bounds[latest + 1]]))[-1 - STRAY_TIMES :]
    if len(own) > STRAY_TIMES and own[-1] - own[0] < least:
        return
    times = np.unique((np.arange(len(y)) + np.repeat(starts - bounds[:-1], np.diff(bounds)))[~np.isnan(y)])
    if len(times) < FEWEST_TIMES:
        return
    steps = np.diff(times)
    usual = max(least, USUAL_STEPS * steps[:-STRAY_TIMES].max())
    for index in np.flatnonzero(steps > usual)[:1].tolist():
        raise _refusal(calendar, upload.ids[latest], int(times[index + 1]), int(times[0]), int(times[index]))


def _check_values(merger: Merger, totals: Callable[[], Totals]) -> None:
    given = merger.last_value != NEVER
    known = given & (merger.reached != NEVER)
    first, last = merger.first_value[given], merger.last_value[given]
    if known.sum() == len(last):
        start, end = int(merger.start[known].min(initial=-NEVER)), int(merger.reached[known].max(initial=NEVER))
        if first.min(initial=start) >= start - USUAL_STEPS and last.max(initial=end) <= end + USUAL_STEPS + 1:
            return
    whole = totals()
    end = max(int(merger.reached.max()), NEVER if whole.origin is None else whole.origin)
    if end == NEVER:
        return
    start = int(merger.start[known].min()) if known.sum() == len(last) else whole.start
    calendar = merger.upload.schema.calendar
    step = calendar.step_seconds
    allowed = min(max(end - whole.start, SHORT_PAUSE_PERIODS, SHORT_PAUSE_SECONDS / step), LONGEST_PAUSE_SECONDS / step)
    points = np.array([entry.points for entry in merger.entries])
    own_steps = (merger.reached - merger.start)[known] // (points[known] - 1).clip(1)
    allowed = max(allowed, USUAL_STEPS * int(np.median(own_steps).clip(1)) if known.any() else USUAL_STEPS)

    rows = np.flatnonzero(~np.isnan(merger.y))
    positions = rows + np.repeat(merger.first - merger.bounds[:-1], np.diff(merger.bounds))[rows]
    for edge, direction in ((end, 1), (start, -1)):
        distances = (positions - edge) * direction
        if (leap := _first_leap(np.unique(distances[distances > 0]), allowed)) is not None:
            series = np.searchsorted(merger.bounds, rows[np.argmax(distances == leap)], side="right") - 1
            raise _refusal(calendar, merger.entries[series].name, edge + leap * direction, start, end)


def _first_leap(distances: Integers, allowed: float) -> int | None:
    """The first distance that follows a long pause, unless the periods from there on outnumber the pause's."""
    pauses = np.diff(distances, prepend=0) - 1
    leaps = distances[(pauses > allowed) & (pauses >= np.arange(len(distances), 0, -1))]
    return int(leaps[0]) if len(leaps) else None


def _check_other_rows(merger: Merger, totals: Callable[[], Totals]) -> None:
    near = max(DISTANT_SECONDS / merger.upload.schema.calendar.step_seconds, DISTANT_PERIODS)
    far = (merger.start == merger.stop) | (merger.first < merger.start - near) | (merger.after > merger.stop + near)
    if not far.any():
        return
    whole, has_values = totals(), merger.last_value != NEVER
    start = int(merger.first_value[has_values].min(initial=whole.start))
    end = int(merger.last_value.max(initial=whole.start if whole.origin is None else whole.origin))
    given = np.where(np.isnan(merger.upload.cells).all(axis=1), np.nan, 0.0)
    reach = (DISTANT_LENGTHS * count_values(given, merger.first, merger.bounds)[0].clip(end + 1 - start)).clip(near)
    late = merger.after > end + 1 + reach
    for index in np.flatnonzero(far & (late | (merger.first < start - reach)))[:1].tolist():
        position = int(np.where(late, merger.after - 1, merger.first)[index])
        raise _refusal(merger.upload.schema.calendar, merger.entries[index].name, position, start, end)


def _refusal(calendar: Calendar, name: str, position: int, start: int, end: int) -> ServiceError:
    time, first, last = calendar.labels([position, start, end])
    return ServiceError(
        f"Series {name!r} has a row at {time}, far from the other rows ({first} to {last}), "
        "and too few rows fill the time between. Correct the time, or add ?force=true if it is right.",
        option="force",
        value=time,
    )
