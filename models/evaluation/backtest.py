"""Rolling-origin backtests: forecasts of the past, made through the serving path, beside their actuals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tempocast.models.card import Errors, Scores
from tempocast.models.data.series import Floats, Series
from tempocast.models.evaluation import metrics
from tempocast.models.evaluation.baseline import mase_scale, naive_period, seasonal_naive
from tempocast.models.forecast import DECILES
from tempocast.models.forecaster import Forecaster


@dataclass(frozen=True)
class BacktestForecasts:
    actual: Floats  # (series, origin, step), NaN where there is nothing to score
    deciles: Floats  # (series, origin, step, decile)
    mean: Floats  # (series, origin, step)
    naive: Floats  # seasonal naive's deciles
    scales: Floats  # (series,): the MASE scale at the first origin

    def with_forecasts_of(self, other: Self) -> Self:
        return replace(self, deciles=other.deciles, mean=other.mean)

    def scalable(self) -> Self:
        """Without the actuals of series that had not varied."""
        return replace(self, actual=np.where(self.scales[:, None, None] > 0, self.actual, np.nan))

    def error_sums(self) -> metrics.ErrorSums:
        return metrics.error_sums(self.actual, self.scales, self.mean, self.deciles, self.naive)


def backtest(
    forecaster: Forecaster,
    series: Sequence[Series],
    origins: Sequence[int],
    on_origin: Callable[[], None] = lambda: None,
) -> BacktestForecasts:
    """Forecasts every aligned series from each of the rising origins, advancing its state from one to the next."""
    signature, period = forecaster.signature, naive_period(forecaster.signature.calendar)
    actual = np.stack([metrics.actuals(one, origins, signature.horizon) for one in series])
    mean = np.zeros(actual.shape)
    deciles, naive = np.zeros((2, *actual.shape, len(DECILES)))
    states, fed = forecaster.empty(len(series)), [one.start for one in series]
    for window, origin in enumerate(origins):
        rows = [one.window(start, origin + 1) for one, start in zip(series, fed, strict=True)]
        states, fed = forecaster.advance(states, rows), [row.stop for row in rows]
        future = np.stack([signature.future(one, origin) for one in series])
        forecast = forecaster.predict(states, np.full(len(series), origin), future)
        deciles[:, window], mean[:, window] = forecast.quantiles(), forecast.mean
        for index, one in enumerate(series):
            past = one.window(max(one.start, origin - 20_000), origin + 1).y
            if np.isnan(past).all():
                actual[index, window] = np.nan
            else:
                naive[index, window] = seasonal_naive(past, period, signature.horizon)
        on_origin()
    scales = np.array([mase_scale(one.until(origins[0]).y, period) for one in series])
    return BacktestForecasts(actual, deciles, mean, naive, scales)


def score(test: BacktestForecasts) -> Scores | None:
    """The metrics that a model card keeps. None where no series can be scored."""
    test = test.scalable()
    if not (scored := np.asarray(~np.isnan(test.actual).all(axis=2))).any():
        return None
    overall = metrics.overall(test.error_sums())
    return Scores(
        **{name: getattr(overall, name) for name in Errors.model_fields},
        seasonal_naive=Errors(**{name: getattr(overall, f"naive_{name}") for name in Errors.model_fields}),
        series=int(scored.any(axis=1).sum()),
        windows=int(scored.sum()),
    )
