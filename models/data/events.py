"""A user's own events as known inputs, and the dates that a user excludes."""

from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from tempocast.models.data.calendar import Calendar
from tempocast.models.data.seasonality import DAY, by_blocks, local_times
from tempocast.models.data.series import Floats, Integers
from tempocast.models.settings import date_range

Days = NDArray[np.datetime64]
Event = tuple[str, ...]  # date ranges


def inputs(calendar: Calendar, events: tuple[Event, ...], positions: Integers) -> Floats:
    """(*positions.shape, input): for each event, whether it is on, just ahead, and just past."""
    return by_blocks(partial(_block, calendar, events), positions, 3 * len(events))


def within(calendar: Calendar, ranges: tuple[str, ...], positions: Integers) -> NDArray[np.bool_]:
    """Whether each period holds a day of the ranges."""
    return np.asarray(inputs(calendar, (ranges,), positions)[..., 0] > 0)


@lru_cache(maxsize=1024)
def _block(calendar: Calendar, events: tuple[Event, ...], first: int, stop: int) -> Floats:
    positions = np.arange(first, stop)
    days = local_times(calendar, positions).astype("datetime64[D]")
    columns = []
    for event in events:
        dates = _dates(event, days[0] - 400, days[-1] + 400)
        if calendar.step_seconds < 2 * DAY:
            on, ahead, later, past, earlier = (np.isin(days + shift, dates) for shift in (0, 1, 2, -1, -2))
            columns += [on * 1.0, np.maximum(ahead, later / 2), np.maximum(past, earlier / 2)]
        else:  # the number of such days in the period, in the next one and in the last
            periods = calendar.positions(dates.astype("datetime64[s]"))
            columns += [((positions + shift)[:, None] == periods).sum(axis=1) * 1.0 for shift in (0, 1, -1)]
    return np.stack(columns, axis=-1)


def _dates(event: Event, first: np.datetime64, last: np.datetime64) -> Days:
    bounds = [np.array(date_range(text), "datetime64[D]") for text in event]
    return np.unique(np.concatenate([np.arange(max(start, first), min(end, last) + 1) for start, end in bounds]))
