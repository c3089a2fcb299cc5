"""The weights of the models in a mix, from their forecasts of the validation rows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from tempocast.models.evaluation.backtest import BacktestForecasts, score

PARTS = 4  # weights are tried in quarters
PRIOR_WINDOWS = 40  # evidence has half its full effect at this many windows
MOST_EVIDENCE = 0.5  # one span says little of the next, and a network was stopped where it did best on this one


def choose_weights(members: Sequence[BacktestForecasts]) -> list[float]:
    """Those with the least quantile loss, shrunk towards equal ones."""
    count = len(members)
    grid = (np.bincount(each, minlength=count) / PARTS for each in combinations_with_replacement(range(count), PARTS))
    tried = [(scores, weights) for weights in grid if (scores := score(mixed(members, weights.tolist())))]
    if not tried:
        return [1 / count] * count
    scores, best = min(tried, key=lambda pair: (pair[0].sql, pair[1].std()))
    evidence = MOST_EVIDENCE * scores.windows / (scores.windows + PRIOR_WINDOWS)
    return [float(1 / count + evidence * (weight - 1 / count)) for weight in best]


def mixed(members: Sequence[BacktestForecasts], weights: Sequence[float]) -> BacktestForecasts:
    first = members[0].deciles
    return replace(members[0], deciles=first + np.tensordot(weights, [each.deciles - first for each in members], 1))
