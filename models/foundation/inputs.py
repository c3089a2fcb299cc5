"""From a series' context and future to the inputs of Chronos-2."""

from collections.abc import Sequence

import numpy as np

from tempocast.models.data.series import Column, Floats
from tempocast.models.foundation.chronos import Inputs
from tempocast.models.sizing.foundation import PATCH, patches

FURTHEST = 1e6  # deviations that a future value can be from the past, so that float32 holds it


def standardised(context: Floats, future: Floats, columns: Sequence[Column]) -> tuple[Inputs, float, float]:
    """The inputs, and the target's mean and deviation. `context` is (step, 1 + column), and has a value of the target.

    Chronos-2 standardises too, but in float32, which loses the changes of a large value.
    """
    steps = PATCH * patches(len(context) - int(np.isnan(context[:, 0]).argmin()))
    target = context[-steps:, 0]
    mean, deviation = _moments(target)
    y = (target - mean) / (deviation or 1)
    rows = [np.append(y, np.full(len(future), np.nan))]
    for place, column in enumerate(columns):
        values = np.append(context[-steps:, 1 + place], future[:, place])
        if column.categories is not None:
            values = _target_encoded(values, y)
        centre, spread = _moments(values[:steps])
        if spread:  # a column that has not varied shows no effect, and a change in it would have no scale
            rows.append(((values - centre) / spread).clip(-FURTHEST, FURTHEST))
    return Inputs(*np.hsplit(np.stack(rows), [steps])), mean, deviation


def _moments(values: Floats) -> tuple[float, float]:
    values = values[~np.isnan(values)]
    if not len(values) or values.min() == values.max():
        return float(values[:1].sum()), 0.0
    unit = np.abs(values).max()  # squares of the values themselves could overflow
    return float(unit * (values / unit).mean()), float(unit * (values / unit).std())


def _target_encoded(codes: Floats, y: Floats) -> Floats:
    """Each category as the mean of the centred target beside it, shrunk by one value of zero. Blanks stay NaN."""
    is_blank = np.isnan(codes)
    whole = np.where(is_blank, 0, codes).astype(np.int64)
    seen, size = np.flatnonzero(~is_blank[: len(y)] & ~np.isnan(y)), whole.max() + 1
    if len(np.unique(whole[seen])) < 2:
        return np.full(len(codes), np.nan)
    means = np.bincount(whole[seen], y[seen], size) / (1 + np.bincount(whole[seen], minlength=size))
    return np.where(is_blank, np.nan, means[whole])
