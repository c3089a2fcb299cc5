"""The smoothing equations, which update a series' state with one row. Plain loops, compiled by Numba."""

import math
from typing import NamedTuple

from tempocast.models.data.series import Floats, Integers
from tempocast.models.smoothing.jit import Struct, compiled
from tempocast.models.smoothing.state_layout import (
    FAST,
    LAST_CYCLE,
    LEVELS,
    MEANS,
    PROFILES,
    RELATIVE,
    TRENDS,
    WAVES,
)

TINY = 1e-150  # stands in for the scale of a series that has only been zero
BASE_LEVEL = 3  # covariate effects are measured against this level


class Constants(NamedTuple):
    """A model's `SmoothingConfig` and seasons, in a form that Numba takes."""

    periods: Integers
    base_period: int
    level_rates: tuple[float, ...]
    profile_rates: tuple[float, ...]
    mean_spans: tuple[float, ...]
    trend_spans: tuple[float, ...]
    warm_up: int
    outlier_factors: tuple[float, float]
    year: float  # steps in the yearly wave; zero without one
    known: int  # inputs, the first ones, whose effect is estimated
    moments: Floats  # (input, 2): mean and deviation over the dataset


@compiled
def rate(count: float, span: float) -> float:
    """A plain mean at first, then an exponential one."""
    return 1 / min(max(count, 1.0), span)


@compiled
def expert_weight(error: float, best: float) -> float:
    """The weight of an expert beside the best one: halved for each 9% of extra error."""
    ratio = (best + TINY) / (error + TINY)
    ratio *= ratio
    ratio *= ratio
    return ratio * ratio


@compiled
def size(core: Struct) -> float:
    """What multiplicative effects are relative to."""
    return float(abs(core.location) + 0.5 * core.scale + TINY)


@compiled
def centre(season: Struct, profile: int) -> float:
    return float(season.totals[profile] / max(season.filled[profile], 1.0))


@compiled
def covariate_gain(covariate: Struct, deviation: float) -> float:
    """Turns a covariate's distance from its running mean into a number near one."""
    if deviation == 0 or covariate.count == 0:
        return 0.0
    return float(1 / (math.sqrt(covariate.variance) + 0.05 * min(abs(covariate.mean), deviation) + 1e-3 * deviation))


@compiled
def is_outlier(core: Struct, y: float, constants: Constants) -> bool:
    """Set aside a value far beyond all before it, once: if the next is as far, the level has jumped."""
    deviation = abs(y - core.location)
    limit = max(constants.outlier_factors[0] * core.max_deviation, constants.outlier_factors[1] * abs(core.location))
    outlier = bool(core.count >= constants.warm_up and not core.pending_outlier and 0 < limit < deviation)
    core.pending_outlier = outlier
    if core.count:
        core.max_deviation = limit if outlier else max(core.max_deviation, deviation)
    return outlier


@compiled
def began_with_outlier(core: Struct, y: float, warm_up: int) -> bool:
    """Whether one of the first values, which nothing could judge at the time, dwarfs all the others."""
    if core.count < warm_up:
        core.largest[1] = max(core.largest[1], min(core.largest[0], abs(y)))
        core.largest[0] = max(core.largest[0], abs(y))
    return bool(
        core.count == warm_up and 0 < 100 * core.largest[1] < core.largest[0] and 100 * abs(y) < core.largest[0]
    )


@compiled
def restart(core: Struct, seasons: Struct, cycles: Floats) -> None:
    core.count = core.max_deviation = core.largest[0] = core.largest[1] = 0.0
    for season in seasons:
        for profile in range(PROFILES):
            season.totals[profile] = season.filled[profile] = 0.0
    for slot in range(len(cycles)):
        for profile in range(PROFILES):
            cycles[slot, profile] = math.nan


@compiled
def begin(core: Struct, y: float) -> None:
    core.last = core.location = core.level = core.normal = y
    for index in range(LEVELS):
        core.levels[index] = y
    for index in range(WAVES):
        core.waves[index] = 0.0


@compiled
def update_season_weights(core: Struct, seasons: Struct, cycles: Floats, y: float, constants: Constants) -> float:
    """Return the blended profiles' forecast for this step, then weigh each by its error on the change."""
    change = y - core.last
    speed = rate(core.count - constants.periods[0] if len(seasons) else core.count, 8 * constants.base_period)
    core.plain_error += speed * (abs(change) - core.plain_error)
    blend, fallback, best, ring = 0.0, 0.0, core.plain_error, 0
    for index, period in enumerate(constants.periods):
        season, slot = seasons[index], ring + int(core.age) % period
        for profile in range(PROFILES):
            predicted = (cycles[slot, profile] - centre(season, profile)) * (size(core) if profile == RELATIVE else 1.0)
            if math.isnan(predicted):
                predicted = fallback
            elif profile == LAST_CYCLE:
                fallback = predicted
            blend += season.weights[profile] * predicted
            predicted_change = predicted - season.previous[profile] if core.age != period else 0.0
            season.errors[profile] += speed * (abs(change - predicted_change) - season.errors[profile])
            season.previous[profile] = predicted
            if core.age >= period:
                best = min(best, season.errors[profile])
        fallback = season.previous[FAST]
        ring += period
    total = expert_weight(core.plain_error, best) * 2
    for index, period in enumerate(constants.periods):
        for profile in range(PROFILES):
            seasons[index].weights[profile] = (
                expert_weight(seasons[index].errors[profile], best) if core.age >= period else 0.0
            )
            total += seasons[index].weights[profile]
    for season in seasons:
        for profile in range(PROFILES):
            season.weights[profile] /= total
    return blend


@compiled
def update_profiles(core: Struct, seasons: Struct, cycles: Floats, y: float, constants: Constants) -> None:
    ring = 0
    for index, period in enumerate(constants.periods):
        season, slot = seasons[index], ring + int(core.age) % period
        for profile in range(PROFILES if core.age + 1 >= period else 1):
            mean = centre(season, LAST_CYCLE)
            value = y if profile == LAST_CYCLE else y - mean
            if profile == RELATIVE:
                value /= abs(mean) + 0.5 * core.scale + TINY
                value = min(max(value, -period), period)
            old = cycles[slot, profile]
            if math.isnan(old):
                season.filled[profile] += 1
                old = 0.0
            elif profile != LAST_CYCLE:
                value = old + rate((core.age + 1) // period, 1 / constants.profile_rates[profile]) * (value - old)
            cycles[slot, profile] = value
            season.totals[profile] += value - old
            if slot == ring:  # sum afresh once a cycle, so that rounding cannot build up
                season.totals[profile] = 0.0
                for other in range(ring, ring + period):
                    season.totals[profile] += 0.0 if math.isnan(cycles[other, profile]) else cycles[other, profile]
        ring += period


@compiled
def update_effects(core: Struct, covariates: Struct, inputs: Floats, adjusted: float, constants: Constants) -> float:
    """Return the known inputs' effect on this step, then correct it: least squares, one input at a time."""
    effect, leverage = 0.0, 1.0
    for index in range(constants.known):
        distance = inputs[index] - covariates[index].mean
        if covariates[index].count and not math.isnan(distance) and distance:
            effect += covariates[index].effect * distance
            leverage += distance**2 / evidence(covariates[index], distance, constants.base_period)
    error = min(max((adjusted - core.levels[BASE_LEVEL]) / size(core) - effect, -3.0), 3.0)
    for index in range(constants.known):
        distance = inputs[index] - covariates[index].mean
        if covariates[index].count and not math.isnan(distance) and distance:
            step = distance / evidence(covariates[index], distance, constants.base_period)
            covariates[index].effect += step * error / leverage
    return min(max(effect, -1.0), 5.0) * size(core)


@compiled
def evidence(covariate: Struct, distance: float, base_period: int) -> float:
    return float(covariate.variance * min(covariate.count, 12 * base_period) + 0.5 * distance**2 + TINY)


@compiled
def update_covariates(covariates: Struct, inputs: Floats, constants: Constants) -> None:
    for index, covariate in enumerate(covariates):
        if not math.isnan(inputs[index]):
            covariate.count += 1
            distance = inputs[index] - covariate.mean
            covariate.mean += rate(covariate.count, 1 / constants.level_rates[BASE_LEVEL]) * distance
            if covariate.count > 1:
                covariate.variance += rate(covariate.count - 1, 12 * constants.base_period) * (
                    distance**2 - covariate.variance
                )


@compiled
def update_levels(core: Struct, adjusted: float, constants: Constants) -> None:
    best, speed = math.inf, rate(core.count - 1, 6 * constants.base_period)
    for index in range(LEVELS):
        error = adjusted - core.levels[index]
        core.level_errors[index] += speed * (abs(error) - core.level_errors[index])
        core.levels[index] += rate(core.count, 1 / constants.level_rates[index]) * error
        best = min(best, core.level_errors[index])
    total = offset = alpha = 0.0
    for index in range(LEVELS):
        weight = expert_weight(core.level_errors[index], best) ** 2
        total += weight
        offset += weight * (core.levels[index] - adjusted)
        alpha += weight * constants.level_rates[index]
    core.level, core.alpha = adjusted + offset / total, alpha / total


@compiled
def update_wave(core: Struct, y: float, waves: Floats, year: float) -> None:
    error = y - core.normal
    for index in range(WAVES):
        error -= core.waves[index] * waves[index]
    core.normal += rate(core.count, 8 * year) * error
    for index in range(WAVES):
        core.waves[index] += 2 * rate(core.count + year / 2, 8 * year) * error * waves[index]


@compiled
def update_scale(core: Struct, deviation: float, surprise: float, constants: Constants) -> None:
    for index in range(2):
        speed = rate(core.count - 1, 12 * constants.base_period if index else 2 * constants.base_period + 6)
        core.deviation[index] += speed * (abs(deviation) - core.deviation[index])
        core.noise[index] += speed * (abs(surprise) - core.noise[index])
    # The first few values can agree by chance, so a share of their size stands in for evidence.
    guess = abs(core.location) * (0.2 / core.count**3 if core.count < constants.warm_up else 1e-16)
    core.scale = 0.85 * core.deviation[0] + 0.15 * core.deviation[1] + guess + TINY


@compiled
def update(
    core: Struct,
    seasons: Struct,
    cycles: Floats,
    covariates: Struct,
    y: float,
    inputs: Floats,
    waves: Floats,
    constants: Constants,
) -> None:
    """Updates every smoother with one value that is no outlier."""
    if began_with_outlier(core, y, constants.warm_up):
        restart(core, seasons, cycles)
    if core.count == 0:
        begin(core, y)
    core.count += 1
    season = update_season_weights(core, seasons, cycles, y, constants)
    adjusted = y - season - update_effects(core, covariates, inputs, y - season, constants)
    cycle_ago = cycles[int(core.age) % constants.periods[0], LAST_CYCLE] if len(seasons) else math.nan
    level, deviation = core.level, y - core.location
    core.innovations[0], core.innovations[1], core.innovations[3] = y - core.last, adjusted - level, season
    core.innovations[2] = 0.0 if math.isnan(cycle_ago) else y - cycle_ago

    update_profiles(core, seasons, cycles, y, constants)
    update_levels(core, adjusted, constants)
    slope = core.level - level if math.isnan(cycle_ago) else core.innovations[2] / constants.periods[0]
    for index in range(TRENDS):
        core.trends[index] += rate(core.count - 1, constants.trend_spans[index] * constants.base_period) * (
            slope - core.trends[index]
        )
    for index in range(MEANS):
        core.means[index] += rate(core.count, constants.mean_spans[index] * constants.base_period / 2) * (
            y - core.means[index]
        )
    if constants.year:
        update_wave(core, y, waves, constants.year)
    core.last, core.location = y, centre(seasons[0], LAST_CYCLE) if len(seasons) else core.means[0]
    update_scale(core, deviation, adjusted - level, constants)
