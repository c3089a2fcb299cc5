"""The exponential smoothers of format 1. All compiled code is in this file, the only one that Numba's cache checks."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numba
import numpy as np

from tempocast.models.data.series import Floats, Integers

Struct = Any  # Numba reads the fields of a structured array as attributes
Function = TypeVar("Function", bound=Callable[..., Any])

TINY = 1e-150  # stands in for the scale of a series that has only been zero
LEVEL_RATES, PROFILE_RATES = (1.0, 0.5, 0.2, 0.06, 0.02), (1.0, 0.45, 0.12, 0.2)
MEAN_SPANS, TREND_SPANS = (1.0, 3.0, 12.0), (1.0, 4.0, 30.0)


class Shape(NamedTuple):
    periods: Integers
    base: int  # the steps that spans are counted in
    yearly: float  # steps in the yearly wave; zero without one
    known: int
    moments: Floats


def compiled(function: Function) -> Function:
    return cast(Function, numba.njit(function, error_model="numpy", cache=True, nogil=True))


@compiled
def advance(
    state: Struct, y: Floats, inputs: Floats, waves: Floats, lengths: Integers, shape: Shape, features: Any
) -> None:
    """Feeds series, laid end to end, to the four parts of their states, and fills a row of features for each row."""
    row, levels = 0, np.zeros(14)
    for index, length in enumerate(lengths):
        core, seasons, cycles, covariates = state[0][index], state[1][index], state[2][index], state[3][index]
        for _ in range(length):
            if y[row] < 0:
                core.negative = 1.0
            if math.isnan(y[row]) or _is_outlier(core, y[row]):
                core.gap += 1
            else:
                core.gap = 0.0
                _begin(core, seasons, cycles, y[row])
                _update(core, seasons, cycles, covariates, y[row], inputs[row], waves[row], shape)
            for place, covariate in enumerate(covariates):
                if not math.isnan(inputs[row, place]):
                    distance = inputs[row, place] - covariate.mean
                    covariate.count += 1
                    covariate.mean += _step(covariate.count, 1 / 0.06) * distance
                    if covariate.count > 1:
                        speed = _step(covariate.count - 1, 12 * shape.base)
                        covariate.variance += speed * (distance**2 - covariate.variance)
            if core.count:
                noise = _candidates(core, waves[row], shape, levels)
                _features(core, seasons, covariates, inputs[row], noise, levels, shape, features[row])
                core.age += 1
            row += 1


@compiled
def summarise(cores: Struct, waves: Floats, shape: Shape, levels: Floats, noise: Floats) -> None:
    for index in range(len(cores)):
        noise[index] = _candidates(cores[index], waves[index], shape, levels[index])


@compiled
def _candidates(core: Struct, waves: Floats, shape: Shape, out: Floats) -> float:
    """Writes eleven levels and three trends, in scales from the location, and returns the one-step noise."""
    gain = 1 / core.scale if core.count else 1.0
    out[0], out[1] = _clip((core.level - core.location) * gain), _clip((core.last - core.location) * gain)
    out[2] = _clip((core.normal - core.location) * gain) if shape.yearly else 0.0
    for index in range(4):
        out[2] += _clip(core.waves[index] * gain) * waves[index]
    for index in range(8):
        out[3 + index] = _clip(((core.means[index] if index < 3 else core.levels[index - 3]) - core.location) * gain)
    for index in range(3):
        out[11 + index] = _clip(core.trends[index] * gain * shape.base)
    return float(min((0.6 * core.noise[0] + 0.4 * core.noise[1]) * gain + 0.03 + 1 / max(core.count, 1.0) ** 2, 5.0))


@compiled
def _features(
    core: Struct, seasons: Struct, covariates: Struct, x: Floats, noise: float, levels: Floats, shape: Shape, out: Any
) -> None:
    gain, errors = (core.gap == 0) / core.scale, core.level_errors
    out[0], out[1], out[2] = core.gap == 0, core.gap == 0 and core.last == 0, _squash(core.gap / shape.base)
    out[3] = core.count / (core.count + 2 * shape.base)
    out[4], out[5] = math.asinh(min(max(core.location / core.scale, -1e3), 1e3)) / 3, math.log(noise) / 2
    out[6], out[7] = 2 * _contrast(core.noise[0], core.noise[1]), 2 * _contrast(core.deviation[0], core.deviation[1])
    out[8], out[9] = 2 * _contrast(errors[0], errors[2]), 2 * _contrast(errors[2], errors[4])
    out[10] = _squash(core.innovations[1] * gain / noise)
    for index in range(18):
        out[11 + index] = _squash(core.innovations[index] * gain if index < 4 else levels[index - 4])
    for index in range(4 * len(seasons)):
        out[29 + index] = _contrast(seasons[index // 4].errors[index % 4], core.plain_error)
    for index, covariate in enumerate(covariates):
        mean, deviation, at = shape.moments[index, 0], shape.moments[index, 1], 29 + 4 * len(seasons) + 2 * index
        if covariate.count and deviation:
            value = covariate.mean if math.isnan(x[index]) else x[index]
            spread = math.sqrt(covariate.variance) + 0.05 * min(abs(covariate.mean), deviation) + 1e-3 * deviation
            out[at], out[at + 1] = _squash((value - mean) / deviation), _squash((value - covariate.mean) / spread)


@compiled
def _is_outlier(core: Struct, y: float) -> bool:
    """Sets aside a value far beyond all before it, once: if the next is as far, the level has jumped."""
    deviation, limit = abs(y - core.location), max(10 * core.max_deviation, 3 * abs(core.location))
    outlier = bool(core.count >= 8 and not core.pending_outlier and 0 < limit < deviation)
    core.pending_outlier = outlier
    if core.count:
        core.max_deviation = limit if outlier else max(core.max_deviation, deviation)
    return outlier


@compiled
def _begin(core: Struct, seasons: Struct, cycles: Floats, y: float) -> None:
    """Starts at the first value, and again if one of the first eight dwarfs all the others."""
    if core.count < 8:
        core.largest[1] = max(core.largest[1], min(core.largest[0], abs(y)))
        core.largest[0] = max(core.largest[0], abs(y))
    elif core.count == 8 and 0 < 100 * core.largest[1] < core.largest[0] and 100 * abs(y) < core.largest[0]:
        core.count = core.max_deviation = core.largest[:] = 0.0
        cycles[:] = math.nan
        for season in seasons:
            season.totals[:] = season.filled[:] = 0.0
    if core.count == 0:
        core.last = core.location = core.level = core.normal = core.levels[:] = y
        core.waves[:] = 0.0


@compiled
def _update(
    core: Struct, seasons: Struct, cycles: Floats, covariates: Struct, y: float, x: Floats, waves: Floats, shape: Shape
) -> None:
    core.count += 1
    count, base = core.count, shape.base
    season = _weigh_profiles(core, seasons, cycles, y, shape)
    adjusted = y - season - _fit_effects(core, covariates, x, y - season, shape)
    cycle_ago = cycles[int(core.age) % shape.periods[0], 0] if len(seasons) else math.nan
    level, deviation = core.level, y - core.location
    core.innovations[0], core.innovations[1], core.innovations[3] = y - core.last, adjusted - level, season
    core.innovations[2] = 0.0 if math.isnan(cycle_ago) else y - cycle_ago
    _update_profiles(core, seasons, cycles, y, shape)

    best, total, offset, alpha = math.inf, 0.0, 0.0, 0.0
    for index in range(5):
        error = adjusted - core.levels[index]
        core.level_errors[index] += _step(count - 1, 6 * base) * (abs(error) - core.level_errors[index])
        core.levels[index] += _step(count, 1 / LEVEL_RATES[index]) * error
        best = min(best, core.level_errors[index])
    for index in range(5):
        weight = _weight(core.level_errors[index], best) ** 2
        total, alpha = total + weight, alpha + weight * LEVEL_RATES[index]
        offset += weight * (core.levels[index] - adjusted)
    core.level, core.alpha = adjusted + offset / total, alpha / total

    slope = core.level - level if math.isnan(cycle_ago) else core.innovations[2] / shape.periods[0]
    for index in range(3):
        core.trends[index] += _step(count - 1, TREND_SPANS[index] * base) * (slope - core.trends[index])
        core.means[index] += _step(count, MEAN_SPANS[index] * base / 2) * (y - core.means[index])
    if shape.yearly:
        error = y - core.normal
        for index in range(4):
            error -= core.waves[index] * waves[index]
        core.normal += _step(count, 8 * shape.yearly) * error
        for index in range(4):
            core.waves[index] += 2 * _step(count + shape.yearly / 2, 8 * shape.yearly) * error * waves[index]

    core.last, core.location = y, _centre(seasons[0], 0) if len(seasons) else core.means[0]
    for index in range(2):
        speed = _step(count - 1, 12 * base if index else 2 * base + 6)
        core.deviation[index] += speed * (abs(deviation) - core.deviation[index])
        core.noise[index] += speed * (abs(adjusted - level) - core.noise[index])
    guess = abs(core.location) * (0.2 / count**3 if count < 8 else 1e-16)
    core.scale = 0.85 * core.deviation[0] + 0.15 * core.deviation[1] + guess + TINY


@compiled
def _weigh_profiles(core: Struct, seasons: Struct, cycles: Floats, y: float, shape: Shape) -> float:
    """Returns the blended profiles' forecast for this step, then weighs each by its error on the change."""
    change = y - core.last
    speed = _step(core.count - shape.periods[0] if len(seasons) else core.count, 8 * shape.base)
    core.plain_error += speed * (abs(change) - core.plain_error)
    blend, fallback, best, ring = 0.0, 0.0, core.plain_error, 0
    for index, period in enumerate(shape.periods):
        season, slot = seasons[index], ring + int(core.age) % period
        for profile in range(4):
            predicted = (cycles[slot, profile] - _centre(season, profile)) * (_size(core) if profile == 3 else 1.0)
            if math.isnan(predicted):
                predicted = fallback
            elif profile == 0:
                fallback = predicted
            blend += season.weights[profile] * predicted
            predicted_change = predicted - season.previous[profile] if core.age != period else 0.0
            season.errors[profile] += speed * (abs(change - predicted_change) - season.errors[profile])
            season.previous[profile] = predicted
            if core.age >= period:
                best = min(best, season.errors[profile])
        fallback, ring = season.previous[1], ring + period
    total = 2 * _weight(core.plain_error, best)
    for index, season in enumerate(seasons):
        for profile in range(4):
            season.weights[profile] = _weight(season.errors[profile], best) if core.age >= shape.periods[index] else 0.0
            total += season.weights[profile]
    for index in range(4 * len(seasons)):
        seasons[index // 4].weights[index % 4] /= total
    return blend


@compiled
def _update_profiles(core: Struct, seasons: Struct, cycles: Floats, y: float, shape: Shape) -> None:
    ring = 0
    for index, period in enumerate(shape.periods):
        season, slot = seasons[index], ring + int(core.age) % period
        for profile in range(4 if core.age + 1 >= period else 1):
            mean, old = _centre(season, 0), cycles[slot, profile]
            value = y - mean if profile else y
            if profile == 3:
                value = min(max(value / (abs(mean) + 0.5 * core.scale + TINY), -period), period)
            if math.isnan(old):
                season.filled[profile] += 1
                old = 0.0
            elif profile:
                value = old + _step((core.age + 1) // period, 1 / PROFILE_RATES[profile]) * (value - old)
            cycles[slot, profile] = value
            season.totals[profile] += value - old
            if slot == ring:  # sum afresh once a cycle, so that rounding cannot build up
                season.totals[profile] = np.nansum(cycles[ring : ring + period, profile])
        ring += period


@compiled
def _fit_effects(core: Struct, covariates: Struct, inputs: Floats, adjusted: float, shape: Shape) -> float:
    """Returns the known inputs' effect on this step, then corrects it by least squares."""
    effect, leverage, error = 0.0, 1.0, 0.0
    for correcting in (False, True):
        for index in range(shape.known):
            covariate, distance = covariates[index], inputs[index] - covariates[index].mean
            if covariate.count and abs(distance) > 0:
                evidence = covariate.variance * min(covariate.count, 12 * shape.base) + 0.5 * distance**2 + TINY
                if correcting:
                    covariate.effect += distance / evidence * error / leverage
                else:
                    effect, leverage = effect + covariate.effect * distance, leverage + distance**2 / evidence
        error = min(max((adjusted - core.levels[3]) / _size(core) - effect, -3.0), 3.0)
    return min(max(effect, -1.0), 5.0) * _size(core)


@compiled
def _step(count: float, span: float) -> float:
    """The step size of a mean that is plain at first, then exponential."""
    return 1 / min(max(count, 1.0), span)


@compiled
def _weight(error: float, best: float) -> float:
    return ((best + TINY) / (error + TINY)) ** 8


@compiled
def _size(core: Struct) -> float:
    return float(abs(core.location) + 0.5 * core.scale + TINY)


@compiled
def _centre(season: Struct, profile: int) -> float:
    return float(season.totals[profile] / max(season.filled[profile], 1.0))


@compiled
def _clip(value: float) -> float:
    return min(max(value, -20.0), 20.0)


@compiled
def _squash(value: float) -> float:
    return _clip(value) / math.sqrt(1 + abs(_clip(value)))


@compiled
def _contrast(first: float, second: float) -> float:
    return 2 * (first - second) / (first + second) if first + second > 0 else 0.0
