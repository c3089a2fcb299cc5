"""Finding covariates, and other series, that move before the target does."""

from typing import NamedTuple

import numpy as np

from tempocast.models.data.series import Floats, Integers, Mask
from tempocast.models.effects.grid import HighPass, deviations

RELATED = 4.0  # standard errors at some lag, for a past covariate to be given to the network
LEADING = 5.0  # for a lagged effect to be fitted, which also needs this correlation of the innovations:
LEAST_CORRELATION = 0.25
SEASONAL_SHARE = 0.3  # of a source's variation: above it, its future is not guessed from its last value


class LaggedEffect(NamedTuple):
    source: int
    lag: int
    coefficient: float  # for one deviation of the source
    mean: float
    deviation: float
    persistence: float


class Sources:
    """Candidate sources as (series, time, source), filtered as the target is."""

    def __init__(self, values: Floats, high_pass: HighPass) -> None:
        self.present = ~np.isnan(values) & high_pass.mask[..., None]
        counts = self.present.sum(axis=(0, 1)).clip(1)
        self.means = np.where(self.present, values, 0).sum(axis=(0, 1)) / counts
        centred = np.where(self.present, values - self.means, 0)
        largest = np.abs(centred).max(axis=(0, 1)) + 1e-300  # squares of the values themselves could overflow
        self.deviations = largest * np.sqrt(((centred / largest) ** 2).sum(axis=(0, 1)) / counts)
        scaled = centred / (self.deviations + 1e-300)
        self.persistence = _autocorrelation(scaled, self.present).clip(0, 0.999)
        own = scaled.sum(axis=1, keepdims=True) / self.present.sum(axis=1, keepdims=True).clip(1)
        scaled = np.where(self.present, scaled - own, 0)
        self.high_pass, self.mask = high_pass, high_pass.mask
        self.filtered = high_pass(scaled) * self.present
        unseasoned = (HighPass(high_pass.mask, high_pass.window, 1)(scaled) ** 2).sum(axis=(0, 1))
        self.is_seasonal = (self.filtered**2).sum(axis=(0, 1)) < (1 - SEASONAL_SHARE) * unseasoned
        self.innovations = _innovations(self.filtered, self.present)

    def correlations(self, target: Floats, longest: int) -> tuple[Floats, Floats]:
        """(lag, source): the correlation of the target's innovations with each source's earlier ones, and its t."""
        mask = self.mask[..., None]
        y = _innovations((target / deviations(target, self.high_pass))[..., None], mask).clip(-4, 4)[..., 0]
        x, length = self.innovations, y.shape[1]
        norm = np.sqrt((y**2).sum() * (x**2).sum(axis=(0, 1))) + 1e-300
        correlations, strengths = np.zeros((2, longest + 1, x.shape[2]))
        for lag in range(min(longest + 1, length // 4)):
            # Summed over series first, since those may share both their source and their errors.
            products = np.einsum("st,stc->tc", y[:, lag:], x[:, : length - lag])
            correlations[lag] = products.sum(axis=0) / norm
            strengths[lag] = products.sum(axis=0) / np.sqrt((products**2).sum(axis=0) + 1e-300)
        return correlations, strengths

    def leading(self, target: Floats, leads: Integers, horizon: int, longest: int, most: int) -> list[LaggedEffect]:
        """`leads` says how many steps past the target each source is known. A negative one rules it out."""
        found, lags = [], np.arange(longest + 1)[:, None]
        usable = (
            (lags + leads >= np.where(self.is_seasonal, horizon, horizon / 4))
            & (leads >= 0)
            & ((lags > 0) | (leads < 10**6))
        )
        covered = ((lags + leads) / horizon).clip(0, 1)
        for _ in range(most):
            correlations, strengths = self.correlations(target, longest)
            passing = np.abs(correlations) * usable * (np.abs(strengths) > LEADING)
            passing *= (passing >= LEAST_CORRELATION) * np.sqrt(covered)  # a lag is of use for the steps that it covers
            lag, source = (int(each) for each in np.unravel_index(passing.argmax(), passing.shape))
            if not passing[lag, source]:
                break
            x, innovations = (
                _delayed(each[..., source], lag) * self.mask for each in (self.filtered, self.innovations)
            )
            weights = innovations / deviations(target, self.high_pass).clip(max=1e150) ** 2
            coefficient = float((weights * target).sum() / (weights * x).sum())  # the innovations are an instrument
            facts = (float(each[source]) for each in (self.means, self.deviations, self.persistence))
            found.append(LaggedEffect(source, lag, coefficient, *facts))
            target, usable[lag, source] = target - coefficient * x, False
        return found


def _delayed(values: Floats, lag: int) -> Floats:
    return np.pad(values, [(0, 0), (lag, 0)])[:, : values.shape[1]]


def _autocorrelation(values: Floats, present: Mask) -> Floats:
    earlier = values[:, :-1] * present[:, 1:]
    return np.asarray((values[:, 1:] * earlier).sum(axis=(0, 1)) / ((earlier**2).sum(axis=(0, 1)) + 1e-300))


def _innovations(values: Floats, present: Mask) -> Floats:
    """What the step before does not explain, twice over. Any two slow series would else seem to lead each other."""
    for _ in range(2):
        changes = values[:, 1:] - _autocorrelation(values, present) * values[:, :-1]
        values = np.pad(changes * (present[:, 1:] & present[:, :-1]), [(0, 0), (1, 0), (0, 0)])
    return values
