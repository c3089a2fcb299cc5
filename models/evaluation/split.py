"""The split of the latest rows into a validation span and a test span."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tempocast.models.data.series import Series

WANTED_WINDOWS = 128  # over all series
MOST_ORIGINS = 32  # in a span


@dataclass(frozen=True)
class Holdout:
    """Two spans of the calendar, the same for all series, so that none can give away another's future.

    The first, after `cutoff`, stops training and calibrates. The second only scores.
    """

    cutoff: int
    span: int
    horizon: int

    @property
    def validation_origins(self) -> list[int]:
        spare = self.span - self.horizon
        count = min(MOST_ORIGINS, 1 + math.ceil(2 * spare / self.horizon), 1 + spare)
        return [self.cutoff + round(offset) for offset in np.linspace(0, spare, count)]

    @property
    def scoring_origins(self) -> list[int]:
        return [origin + self.span for origin in self.validation_origins]


def shortest_history(horizon: int) -> int:
    return 2 * horizon + max(horizon, 6)


def hold_out(series: Sequence[Series], horizon: int, segment: int) -> Holdout | None:
    """None where a typical series is too short. Each ends at its last value; `segment` of its rows are trained on."""
    end = int(np.quantile([one.stop - 1 for one in series], 0.5, method="higher"))
    lengths = [end + 1 - one.start for one in series if one.start <= end < one.stop]
    length = int(np.quantile(lengths, 0.75))
    if length < shortest_history(horizon):
        return None
    span = max(horizon, min(math.ceil(WANTED_WINDOWS / len(lengths)) * horizon, min(length, segment) // 10))
    return Holdout(end - 2 * span, span, horizon)
