"""A predictive distribution for each series and step ahead."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from tempocast.models.data.series import Floats

LEVELS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
DECILES = LEVELS[2:-2]
MEDIAN = LEVELS.index(0.5)
NORMAL_SCORES = np.array([NormalDist().inv_cdf(level) for level in LEVELS])


def _interpolation(levels: Sequence[float]) -> Floats:
    """(LEVELS, level) weights, linear in normal scores: exact for a normal distribution."""
    scores = [NormalDist().inv_cdf(level) for level in levels]
    return np.stack([np.interp(scores, NORMAL_SCORES, row) for row in np.eye(len(LEVELS))])


# The mean is the area under the quantile function, so it follows calibration and bounds.
MEAN_WEIGHTS = _interpolation([(index + 0.5) / 1000 for index in range(1000)]).mean(axis=1)


@dataclass(frozen=True)
class Forecast:
    values: Floats  # (series, horizon, 1 + level): the mean, then the quantiles at LEVELS

    @classmethod
    def from_quantiles(cls, quantiles: Floats) -> Self:
        median = quantiles[..., MEDIAN, None]
        mean = median + (quantiles - median) @ MEAN_WEIGHTS[:, None]
        return cls(np.concatenate([mean, quantiles], axis=-1))

    @property
    def mean(self) -> Floats:
        return self.values[..., 0]

    def quantiles(self, levels: Sequence[float] = DECILES) -> Floats:
        """(series, horizon, level), for levels from 0.01 to 0.99."""
        if not all(LEVELS[0] <= level <= LEVELS[-1] for level in levels):
            raise ValueError(f"quantile levels must lie between {LEVELS[0]} and {LEVELS[-1]}")
        if all(level in LEVELS for level in levels):
            return self.values[..., [1 + LEVELS.index(level) for level in levels]]
        place = np.interp([NormalDist().inv_cdf(level) for level in levels], NORMAL_SCORES, np.arange(len(LEVELS)))
        below, above = (self.values[..., 1 + edge(place).astype(int)] for edge in (np.floor, np.ceil))
        return np.asarray(np.minimum(below + place % 1 * (above - below), above))
