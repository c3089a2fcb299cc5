"""What repeats on a calendar: seasons counted in steps, and cycles read from the clock."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from tempocast.models.data.calendar import Calendar
from tempocast.models.data.series import Floats, Integers

Cycle = Literal["hour", "day", "week", "month", "year"]

DAY = 86_400.0
SECONDS: dict[Cycle, float] = {"hour": 3600.0, "day": DAY, "week": 7 * DAY, "month": 30.44 * DAY, "year": 365.25 * DAY}
HARMONICS: dict[Cycle, int] = {"hour": 2, "day": 4, "week": 3, "month": 2, "year": 3}
LONGEST_SEASON = 2016  # a week of five-minute steps; every step of a season is state that each series keeps
BLOCK = 256


def seasons_of(calendar: Calendar) -> list[int]:
    """Up to two periods that are usual for this frequency, shortest first."""
    step = calendar.step_seconds
    if step < 300:
        spans = [3600, DAY]
    elif step < DAY:
        spans = [DAY, 7 * DAY]
    elif step < 7 * DAY:
        spans = [7 * DAY, 364 * DAY]  # 364 days keep the weekday
    else:
        spans = [SECONDS["year"]]
    return [period for span in spans if 2 <= (period := round(span / step)) <= LONGEST_SEASON]


def default_seasons(calendar: Calendar, longest: int) -> tuple[int, ...]:
    """The usual periods that the longest series has been through."""
    return tuple(period for rank, period in enumerate(seasons_of(calendar)) if longest > (rank + 1) * period)


def default_cycles(calendar: Calendar, longest: int) -> tuple[Cycle, ...]:
    """The cycles that steps resolve and that the data repeats: one seen once would be learned as a date."""
    step = calendar.step_seconds
    cycles: tuple[Cycle, ...] = ("day", "week", "month", "year") if step >= DAY / 2 else ("hour", "day", "week", "year")
    return tuple(cycle for cycle in cycles if 1.9 * step <= SECONDS[cycle] <= longest * step / 1.9)


def phases(calendar: Calendar, cycles: tuple[Cycle, ...], positions: Integers) -> Floats:
    """How far through each cycle the positions lie, from 0 to 1: (*positions.shape, cycle)."""
    return by_blocks(partial(_block_phases, calendar, cycles), positions, len(cycles))


def by_blocks(block: Callable[[int, int], Floats], positions: Integers, width: int) -> Floats:
    """Look positions up in fixed ranges, which `block` can cache: a trip through pandas costs more than a forecast."""
    if not width or not positions.size:
        return np.zeros((*positions.shape, width))
    blocks, offsets = np.divmod(positions, BLOCK)
    first = int(blocks.min())
    used = np.bincount((blocks - first).ravel()) > 0
    table = np.stack([block(start, start + BLOCK) for start in ((first + np.flatnonzero(used)) * BLOCK).tolist()])
    return np.asarray(table[(used.cumsum() - 1)[blocks - first], offsets])


def local_times(calendar: Calendar, positions: Integers) -> NDArray[np.datetime64]:
    return calendar.times(positions).tz_localize(None).to_numpy().astype("datetime64[s]")


@lru_cache(maxsize=1024)
def _block_phases(calendar: Calendar, cycles: tuple[Cycle, ...], first: int, stop: int) -> Floats:
    clock = local_times(calendar, np.arange(first, stop))
    units = {"hour": "h", "day": "D", "week": "W", "month": "M", "year": "Y"}
    columns = []
    for cycle in cycles:
        period = clock.astype(f"datetime64[{units[cycle]}]")
        start, end = period.astype(clock.dtype), (period + 1).astype(clock.dtype)
        columns.append((clock - start) / (end - start))
    return np.stack(columns, axis=-1)
