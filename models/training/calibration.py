"""Calibrating a model's intervals, from how they held on rows that it had not seen."""

from collections.abc import Sequence

import numpy as np

from tempocast.models.card import SHORT_HISTORIES
from tempocast.models.data.series import Series
from tempocast.models.evaluation.backtest import BacktestForecasts, backtest
from tempocast.models.forecast import DECILES
from tempocast.models.forecaster import Forecaster

PRIOR = 1.05  # a model is a little too sure of itself on new rows
PRIOR_WINDOWS = 40  # evidence counts as much as the prior at this many windows
BOUNDS, SHORT_BOUNDS = (0.7, 1.6), (1.0, 10.0)
MOST_SHORT_SERIES = 128


def interval_scale(test: BacktestForecasts) -> float:
    """The factor for the quantiles' distances from the median that would have made the 80% interval hold."""
    needed, windows = _needed(test.scalable())
    # Series share their good and bad times, so many of them over one span are not full evidence.
    evidence = 0.7 * windows / (windows + PRIOR_WINDOWS)
    return float(PRIOR ** (1 - evidence) * np.clip(needed, *BOUNDS) ** evidence)


def short_scales(forecaster: Forecaster, series: Sequence[Series], origin: int) -> list[float]:
    """The further factors that new series need, found by cutting the others' histories short.

    A value or two say nothing of how much a series varies, but the rest of its panel does.
    """
    stop, scales = origin + 1 + forecaster.signature.horizon, []
    some = [one for one in series[:: 1 + len(series) // MOST_SHORT_SERIES] if one.start <= origin]
    for length in SHORT_HISTORIES[:-1]:
        cut = [one.window(origin + 1 - length, stop) for one in some]
        needed, windows = _needed(backtest(forecaster, cut, [origin])) if cut else (1, 0)
        scales.append(float(np.clip(needed, *SHORT_BOUNDS) ** (windows / (windows + 2))))
    return [*scales, 1.0]


def _needed(test: BacktestForecasts) -> tuple[float, int]:
    """The factor that would have made the interval hold, and the number of windows that show it."""
    lower, median, upper = (test.deciles[..., index] for index in (0, len(DECILES) // 2, -1))
    # Where the lower end rests on a floor, the interval's share is not 80% by design.
    usable = ~np.isnan(test.actual) & (lower < test.deciles[..., 1]) & (median < upper)
    if not (windows := int(usable.any(axis=2).sum())):
        return 1.0, 0
    error = (test.actual - median)[usable]
    needed = np.quantile(np.maximum(error / (upper - median)[usable], error / (lower - median)[usable]), 0.8)
    return float(needed), windows
