"""Seasonal naive: the baseline that models are compared with, and whose error scales MASE and quantile loss."""

from statistics import NormalDist

import numpy as np

from tempocast.models.data.calendar import Calendar
from tempocast.models.data.seasonality import seasons_of
from tempocast.models.data.series import Floats
from tempocast.models.forecast import DECILES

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
    seen = np.flatnonzero(~np.isnan(y))[-50 * period :]
    latest[(seen - len(y)) % period] = y[seen]
    steps = np.arange(horizon)
    largest = np.abs(changes).max(initial=0.0) or 1.0  # squares of the changes themselves could overflow
    spread = largest * np.sqrt(((changes / largest) ** 2).sum() / max(len(changes), 1) * (steps // period + 1))
    return np.asarray(latest[steps % period, None] + spread[:, None] * _NORMAL_SCORES)


def _seasonal_changes(y: Floats, period: int) -> tuple[Floats, int]:
    """Changes over the period, or over one step where the series is too short; and the lag that was taken."""
    for lag in (period, 1):
        changes = y[lag:] - y[:-lag]
        if len(changes := changes[~np.isnan(changes)]):
            break
    return changes, lag
