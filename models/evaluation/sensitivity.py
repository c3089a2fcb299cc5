"""Lag sensitivity, or the effective receptive field: how far a forecast moves when one past value does."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import BaseModel, Field

from tempocast.models.data.series import Floats, Integers, Series
from tempocast.models.forecaster import Forecaster

EXACT_LAGS = 256  # each is tried; further back, a sample stands for its neighbours
SAMPLED_LAGS = 96
FURTHEST = 2048
PROBED_SERIES = 4
NUDGE = 0.25  # of a series' typical step
HELD = 0.95


class Lag(BaseModel):
    lag: int = Field(description="Steps back; 1 is the last value.")
    through: int = Field(description="The last lag that this entry stands for.")
    share: float = Field(description="Of the forecast's sensitivity to past values of the target.")


class LagSensitivity(BaseModel):
    steps: int = Field(description="The latest steps that hold 95% of the sensitivity, smoothers included.")
    span: str
    receptive_field: int | None
    probed_steps: int
    probed_series: int
    profile: list[Lag]


def measure(forecaster: Forecaster, series: Sequence[Series]) -> LagSensitivity | None:
    """Probe the longest of some aligned series. None if no forecast moves, as when all values are equal."""
    config = forecaster.card.config
    varied = [one for one in series if one.origin is not None and np.nanmin(one.y) < np.nanmax(one.y)]
    probed = sorted(varied, key=lambda one: -np.count_nonzero(~np.isnan(one.y)))[:PROBED_SERIES]
    history = max(((one.origin or 0) + 1 - one.start for one in probed), default=0)
    furthest = min(history, max(FURTHEST, 2 * max(config.seasons, default=0), config.receptive_field or 0))
    further = np.linspace(min(EXACT_LAGS, furthest), furthest, SAMPLED_LAGS + 1).astype(np.int64)
    edges = np.unique(np.concatenate([np.arange(min(EXACT_LAGS, furthest)), further]))
    lags = np.random.default_rng(0).integers(edges[:-1], edges[1:]) + 1  # at random, lest they beat with a season
    moves = [_moves(forecaster, one, lags) * np.diff(edges) for one in probed]
    if not (moves := [each / each.sum() for each in moves if each.any()]):
        return None
    shares = np.mean(moves, axis=0)
    steps = int(edges[1 + np.searchsorted(shares.cumsum(), HELD)])
    return LagSensitivity(
        steps=steps,
        span=config.calendar.span(steps),
        receptive_field=config.receptive_field,
        probed_steps=furthest,
        probed_series=len(moves),
        profile=[Lag(lag=a + 1, through=b, share=s) for a, b, s in zip(edges[:-1], edges[1:], shares, strict=True)],
    )


def _moves(forecaster: Forecaster, series: Series, lags: Integers) -> Floats:
    origin = series.origin or 0
    recent = series.window(max(series.start, origin + 1 - int(lags[-1])), origin + 1)
    earlier = forecaster.advance(forecaster.empty(1), [series.window(series.start, recent.start)])
    nudge = NUDGE * np.abs(np.diff(series.y[~np.isnan(series.y)])).mean()
    # The first copy stays as it is, so that rounding is the same on both sides of the comparison.
    distances = np.arange(len(recent.y), 0, -1)
    copies = [replace(recent, y=recent.y + nudge * (distances == lag)) for lag in (0, *lags)]
    states = forecaster.advance(earlier.repeat(len(copies)), copies)
    future = np.repeat(forecaster.signature.future(series, origin)[None], len(copies), axis=0)
    means = forecaster.predict(states, np.full(len(copies), origin), future).mean
    return np.asarray(np.abs(means[1:] - means[0]).mean(axis=1))
