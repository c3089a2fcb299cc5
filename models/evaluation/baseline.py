"""Seasonal naive: the baseline that models are compared with, and whose error scales MASE and quantile loss."""

from statistics import NormalDist

import numpy as np

from tempocast.models.data.calendar import Calendar
from tempocast.models.data.seasonality import seasons_of
from tempocast.models.data.series import Floats, Integers
from tempocast.models.forecast import DECILES

LONGEST_PAST = 20_000  # steps before an origin that the baseline looks at
LATEST_CYCLES = 50  # of values, among which it looks for each step of the season

_NORMAL_SCORES = np.array([NormalDist().inv_cdf(level) for level in DECILES])


def naive_period(calendar: Calendar) -> int:
    """The calendar's shortest season. No setting moves it, so all models of a dataset are scored alike."""
    return (*seasons_of(calendar), 1)[0]


def mase_scale(y: Floats, period: int) -> float:
    """Seasonal naive's mean error on these values. Zero where they have not varied, so that nothing can be scaled."""
    changes, _ = _seasonal_changes(y, period)
    return float(np.abs(changes).mean()) if len(changes) else 0.0


def seasonal_naive(y: Floats, period: int, horizon: int) -> Floats:
    """(step, decile): the last cycle again, with normal errors that grow with each cycle."""
    changes, period = _seasonal_changes(y, period)
    latest = np.full(period, y[~np.isnan(y)][-1])
    seen = np.flatnonzero(~np.isnan(y))[-LATEST_CYCLES * period :]
    latest[(seen - len(y)) % period] = y[seen]
    steps = np.arange(horizon)
    largest = np.abs(changes).max(initial=0.0) or 1.0  # squares of the changes themselves could overflow
    spread = largest * np.sqrt(((changes / largest) ** 2).sum() / max(len(changes), 1) * (steps // period + 1))
    return np.asarray(latest[steps % period, None] + spread[:, None] * _NORMAL_SCORES)


class RollingNaive:
    """`seasonal_naive` from many origins of one series, in one pass over it. None sees a row after its origin."""

    def __init__(self, y: Floats, period: int) -> None:
        self._y, self._period = np.append(y, np.nan), period  # the row -1 stands for none
        rows = np.where(np.isnan(y), -1, np.arange(len(y)))
        self._last, self._seen = np.maximum.accumulate(rows), np.cumsum(rows >= 0)
        cycles = np.append(rows, np.full(-len(y) % period, -1)).reshape(-1, period)
        self._last_in_season = np.maximum.accumulate(cycles).ravel()
        self._unit = np.nanmax(np.abs(y), initial=0.0) or 1.0  # squares of the changes themselves could overflow
        self._totals = {lag: self._running_totals(y, lag) for lag in {period, 1}}

    def _running_totals(self, y: Floats, lag: int) -> Floats:
        """The count and the squares of the changes that end before each row, as (row, 2)."""
        changes, terms = (y[lag:] - y[:-lag]) / self._unit, np.zeros((len(y) + 1, 2))
        terms[lag + 1 :, 0], terms[lag + 1 :, 1] = ~np.isnan(changes), np.nan_to_num(changes) ** 2
        return np.cumsum(terms, axis=0)

    def deciles(self, origins: Integers, horizon: int) -> Floats:
        """(origin, step, decile) from origins that are rows of `y`. NaN where no value comes before."""
        first, steps = np.maximum(origins - LONGEST_PAST, 0), np.arange(horizon)
        seasonal, plain = (
            self._totals[lag][origins + 1] - self._totals[lag][np.minimum(first + lag, origins + 1)]
            for lag in (self._period, 1)
        )
        has_season = seasonal[:, :1] > 0
        period, totals = np.where(has_season, self._period, 1), np.where(has_season, seasonal, plain)
        spread = self._unit * np.sqrt(totals[:, 1:] / np.maximum(totals[:, :1], 1) * (steps // period + 1))
        wanted = origins[:, None] + 1 - period + steps % period
        rows = np.where(has_season, self._last_in_season[wanted], -1)
        is_recent = self._seen[origins, None] - self._seen[rows] < LATEST_CYCLES * period
        rows = np.where((rows >= first[:, None]) & is_recent, rows, self._last[origins, None])
        median = self._y[np.where(rows >= first[:, None], rows, -1)]
        return np.asarray(median[..., None] + spread[..., None] * _NORMAL_SCORES)


def _seasonal_changes(y: Floats, period: int) -> tuple[Floats, int]:
    """Changes over the period, or over one step where the series is too short; and the lag that was taken."""
    for lag in (period, 1):
        changes = y[lag:] - y[:-lag]
        if len(changes := changes[~np.isnan(changes)]):
            break
    return changes, lag
