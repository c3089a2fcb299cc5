"""Forecasts of the past, made through the serving path, and their errors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from tempocast.models.artifact.card import Errors, Scores
from tempocast.models.data.series import Floats, Series
from tempocast.models.forecast import DECILES

if TYPE_CHECKING:
    from tempocast.models.forecaster import Forecaster


@dataclass(frozen=True)
class BacktestForecasts:
    actual: Floats  # (series, origin, step), NaN where there is nothing to judge
    deciles: Floats  # (series, origin, step, decile)
    mean: Floats  # (series, origin, step)
    naive: Floats  # seasonal naive's deciles
    units: Floats  # (series,): seasonal naive's error before the first origin

    @property
    def values(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.actual)))

    def with_forecasts_of(self, other: "BacktestForecasts") -> "BacktestForecasts":
        return replace(self, deciles=other.deciles, mean=other.mean)


def _seasonal_changes(y: Floats, seasons: Sequence[int]) -> tuple[Floats, int]:
    """Changes over the first season, or over one step where the series is too short; and that period."""
    for period in (*seasons[:1], 1):
        changes = y[period:] - y[:-period]
        if len(changes := changes[~np.isnan(changes)]):
            break
    return changes, period


def naive_error(y: Floats, seasons: Sequence[int]) -> float:
    changes, _ = _seasonal_changes(y, seasons)
    return float(np.abs(changes).mean()) if len(changes) else 0.0


def seasonal_naive(y: Floats, seasons: Sequence[int], horizon: int) -> Floats:
    """(step, decile): the last cycle again, with normal errors that grow with each cycle."""
    changes, period = _seasonal_changes(y, seasons)
    latest = np.full(period, y[~np.isnan(y)][-1])
    seen = np.flatnonzero(~np.isnan(y))[-50 * period :]
    latest[(seen - len(y)) % period] = y[seen]
    steps = np.arange(horizon)
    largest = np.abs(changes).max(initial=0.0) or 1.0  # squares of the changes themselves could overflow
    spread = largest * np.sqrt(((changes / largest) ** 2).sum() / max(len(changes), 1) * (steps // period + 1))
    return np.asarray(latest[steps % period, None] + spread[:, None] * [NormalDist().inv_cdf(q) for q in DECILES])


def backtest(
    forecaster: "Forecaster", series: Sequence[Series], origins: Sequence[int], tick: Callable[[], None] = lambda: None
) -> BacktestForecasts:
    """Forecast every series from each of the rising origins, advancing its state from one to the next."""
    horizon, seasons = forecaster.blueprint.horizon, forecaster.blueprint.seasons
    actual = np.full((len(series), len(origins), horizon), np.nan)
    mean = np.zeros(actual.shape)
    deciles, naive = np.zeros((2, *actual.shape, len(DECILES)))
    states, fed = forecaster.empty(len(series)), [one.start for one in series]
    for window, origin in enumerate(origins):
        rows = [one.window(start, origin + 1) for one, start in zip(series, fed, strict=True)]
        states, fed = forecaster.advance(states, rows), [row.stop for row in rows]
        future = np.stack([forecaster.future(one, origin) for one in series])
        forecast = forecaster.predict(states, np.full(len(series), origin), future)
        deciles[:, window], mean[:, window] = forecast.quantiles(), forecast.mean
        for index, one in enumerate(series):
            past = one.window(max(one.start, origin - 20_000), origin + 1).y
            if not np.isnan(past).all():
                actual[index, window] = one.window(origin + 1, origin + 1 + horizon).y
                naive[index, window] = seasonal_naive(past, seasons, horizon)
        tick()
    units = np.array([naive_error(one.window(one.start, origins[0] + 1).y, seasons) for one in series])
    actual[units == 0] = np.nan
    return BacktestForecasts(actual, deciles, mean, naive, np.where(units > 0, units, 1.0))


def pinball(errors: Floats) -> Floats:
    """(..., decile) of actual minus quantile -> the loss at each."""
    return np.asarray(2 * errors * (np.array(DECILES) - (errors < 0)))


def score(test: BacktestForecasts) -> Scores | None:
    """Averaged over each series' steps, then over series. None where no series can be judged."""
    judged = ~np.isnan(test.actual).all(axis=(1, 2))
    if not judged.any():
        return None
    actual = test.actual[judged, ..., None]

    def errors(deciles: Floats) -> Errors:
        scaled = (actual - deciles[judged]) / test.units[judged, None, None, None]
        inside = (scaled[..., 0] >= 0) & (scaled[..., -1] <= 0)
        return Errors(
            sql=np.nanmean(pinball(scaled), axis=(1, 2, 3)).mean(),
            mase=np.nanmean(np.abs(scaled[..., len(DECILES) // 2]), axis=(1, 2)).mean(),
            coverage=inside.sum() / test.values,
        )

    windows = int((~np.isnan(test.actual).all(axis=2)).sum())
    return Scores(
        **dict(errors(test.deciles)), seasonal_naive=errors(test.naive), series=int(judged.sum()), windows=windows
    )
