"""The rows that effects are fitted on, and the filter that takes level and season out of them.

Target and regressors pass through the same linear filter, so a regression of one on the others sees only what
the smoothers could not have followed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tempocast.models.data.series import Floats, Mask, Series

CYCLES = 9  # over which a step's seasonal mean is taken
ROUNDING = 1e-12
OUTLIER_FACTOR = 100  # on the size that one in twenty of a series' values exceeds, zeros aside
CALMEST = 0.5  # of the median series' residual: the least that any series is taken to have


@dataclass(frozen=True)
class HighPass:
    mask: Mask  # (series, time): the cells that count
    window: int  # of the moving average
    period: int  # of the season; 1 for none
    is_relative: bool = False  # whether the target is a logarithm, so that the series' residuals can be compared

    @classmethod
    def suited_to(cls, mask: Mask, seasons: Sequence[int], window: int) -> "HighPass":
        """The window is a whole number of cycles, and the season the longest short one that has been repeated."""
        periods = [period for period in seasons if period <= 200 and 3 * period <= mask.sum(axis=1).max()]
        cycle = periods[0] if periods and periods[0] <= 2 * window else 1
        return cls(mask, -(-window // cycle) * cycle, max(periods, default=1))

    def __call__(self, values: Floats) -> Floats:
        """(series, time, column) -> the same, and zero outside the mask."""
        mask = self.mask[..., None]
        values = np.where(mask, values, 0)
        values = (values - _moving_sum(values, self.window) / _moving_sum(mask, self.window).clip(1)) * mask
        return np.asarray((values - self.seasonal_mean(values)) * mask if self.period > 1 else values)

    def seasonal_mean(self, values: Floats | Mask) -> Floats:
        """Of values that are zero outside the mask."""
        length = values.shape[1]

        def sums(cells: Floats | Mask) -> Floats:
            padded: Floats = np.pad(cells.astype(np.float64), [(0, 0), (0, -length % self.period), (0, 0)])
            cycles = padded.reshape(len(cells), -1, self.period, cells.shape[2])
            return _moving_sum(cycles, CYCLES).reshape(padded.shape)[:, :length]

        return np.asarray(sums(values) / sums(self.mask[..., None]).clip(1))


def _moving_sum(values: Floats | Mask, window: int) -> Floats:
    """Centred, along the second axis."""
    length = values.shape[1]
    sums = np.zeros((len(values), length + 1, *values.shape[2:]))
    np.cumsum(values, axis=1, out=sums[:, 1:])
    first = np.arange(length) - window // 2
    return np.asarray(sums[:, (first + window).clip(max=length)] - sums[:, first.clip(0)])


def stacked(series: Sequence[Series], start: int, stop: int) -> tuple[Floats, Floats]:
    """The target as (series, time) and the covariates as (series, time, column), on the same positions."""
    windows = [one.window(start, stop) for one in series]
    return np.stack([one.y for one in windows]), np.stack([one.covariates for one in windows])


def linked(y: Floats, seasons: Sequence[int], window: int, *, is_multiplicative: bool) -> tuple[Floats, HighPass]:
    """The filtered target, as a logarithm where effects multiply, and its filter."""
    y = _without_outliers(y)
    high_pass = HighPass.suited_to(~np.isnan(y), seasons, window)
    values = np.nan_to_num(y)[..., None]
    # Where a series is always zero, as at night or after its end, no effect can show.
    is_idle = np.asarray(high_pass.seasonal_mean(values != 0) == 0) | (_moving_sum(values != 0, window) == 0)
    high_pass = HighPass(high_pass.mask & ~is_idle[..., 0], high_pass.window, high_pass.period, is_multiplicative)
    if is_multiplicative:
        counts = high_pass.mask.sum(axis=1).clip(1)[:, None, None]
        values = values.clip(0) / (values.clip(0).sum(axis=1, keepdims=True) / counts + 1e-300)
        zeros = ((values == 0) & high_pass.mask[..., None]).sum(axis=1, keepdims=True) / counts
        offset = np.where(zeros > 0, 0.02 + 2 * zeros**2, 1e-3)
        values = np.log(values + offset) * (1 + offset)
    else:  # or a large level would round the variation away in the running sums
        values = values - values.max(axis=1, keepdims=True, where=high_pass.mask[..., None], initial=-1e300)
    return high_pass(values)[..., 0], high_pass


def _without_outliers(y: Floats) -> Floats:
    """One mistyped value would else set the unit and the weight of its whole series."""
    sizes = np.sort(np.abs(np.nan_to_num(y)))
    large = np.take_along_axis(sizes, -1 - np.count_nonzero(sizes, axis=1, keepdims=True) // 20, axis=1)
    return np.where(np.abs(y) > OUTLIER_FACTOR * large, np.nan, y)


def deviations(residuals: Floats, high_pass: HighPass) -> Floats:
    """(series, 1): each one's typical residual. It is infinite where there is none, which gives no weight."""
    counts = high_pass.mask.sum(axis=1, keepdims=True)
    typical = 1.25 * np.abs(residuals).sum(axis=1, keepdims=True) / counts.clip(1)
    varies = (typical > ROUNDING * high_pass.is_relative) & (counts > 4)
    if high_pass.is_relative and varies.any():  # or a series that hardly ever moves would outweigh all the others
        typical = typical.clip(CALMEST * np.median(typical[varies]))
    return np.where(varies, typical, np.inf)
