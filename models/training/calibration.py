"""Calibrating a model's intervals, from how they held on rows that it had not seen."""

import numpy as np

from tempocast.models.evaluation.backtest import BacktestForecasts
from tempocast.models.forecast import DECILES

PRIOR = 1.05  # a model is a little too sure of itself on new rows
PRIOR_WINDOWS = 40  # evidence counts as much as the prior at this many windows
BOUNDS = (0.7, 1.6)


def interval_scale(test: BacktestForecasts) -> float:
    """The factor for the quantiles' distances from the median that would have made the 80% interval hold."""
    test = test.scalable()
    lower, median, upper = (test.deciles[..., index] for index in (0, len(DECILES) // 2, -1))
    # Where the lower end rests on a floor, the interval's share is not 80% by design.
    usable = ~np.isnan(test.actual) & (lower < test.deciles[..., 1]) & (median < upper)
    windows = int(usable.any(axis=2).sum())
    if not windows:
        return PRIOR
    error = (test.actual - median)[usable]
    needed = np.quantile(np.maximum(error / (upper - median)[usable], error / (lower - median)[usable]), 0.8)
    # Series share their good and bad times, so many of them over one span are not full evidence.
    evidence = 0.7 * windows / (windows + PRIOR_WINDOWS)
    return float(PRIOR ** (1 - evidence) * np.clip(needed, *BOUNDS) ** evidence)
