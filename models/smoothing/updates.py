"""The smoothing equations, which update a series' state with one row. Plain loops, compiled by Numba."""

import math

from tempocast.models.data.series import Floats
from tempocast.models.smoothing.common import TINY, Constants, expert_weight, rate, within
from tempocast.models.smoothing.jit import Struct, compiled
from tempocast.models.smoothing.seasons import begin_wave, centre, update_profiles, update_season_weights, update_wave
from tempocast.models.smoothing.state_layout import GROWTHS, LAST_CYCLE, LEVELS, MEANS, PROFILES, RINGS, TRENDS


@compiled
def is_outlier(core: Struct, y: float, constants: Constants) -> bool:
    """Sets aside a value far beyond all before it, once: if the next is as far, the level has jumped."""
    deviation = abs(y - core.location)
    limit = max(constants.outlier_factors[0] * core.max_deviation, constants.outlier_factors[1] * abs(core.location))
    outlier = bool(core.count >= constants.warm_up and not core.pending_outlier and 0 < limit < deviation)
    core.pending_outlier = outlier
    if core.count:
        core.max_deviation = limit if outlier else max(core.max_deviation, deviation)
    return outlier


@compiled
def began_with_outlier(core: Struct, y: float, warm_up: int) -> bool:
    """Whether one of the first values, which nothing could be compared with at the time, dwarfs all the others."""
    if core.count < warm_up:
        core.largest[1] = max(core.largest[1], min(core.largest[0], abs(y)))
        core.largest[0] = max(core.largest[0], abs(y))
    return bool(core.count == warm_up and 0 < 100 * core.largest[1] < core.largest[0] > 100 * abs(y))


@compiled
def restart(core: Struct, seasons: Struct, rings: Floats) -> None:
    core.count = core.age = core.max_deviation = core.largest[0] = core.largest[1] = 0.0
    for season in seasons:
        for profile in range(PROFILES):
            season.totals[profile] = season.filled[profile] = season.weights[profile] = 0.0
    for slot in range(len(rings)):
        for ring in range(RINGS):
            rings[slot, ring] = math.nan


@compiled
def begin(core: Struct, yearly: Struct, y: float) -> None:
    core.last = core.location = core.level = core.robust_level = y
    core.last_age = -1.0
    for index in range(LEVELS):
        core.levels[index] = y
    for wave in yearly:
        begin_wave(wave, y)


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
    error = adjusted - core.robust_level
    core.robust_level += rate(core.count, 6.0) * (within(error, core.noise[0]) if core.count > 3 else error)


@compiled
def update_trends(core: Struct, y: float, earlier: float, steps: float, seen: float, constants: Constants) -> None:
    """From the change since an `earlier` value. Its error is clipped, so a shock or a jump is no trend."""
    core.trend_deviation = _track(core.trends, core.trend_deviation, (y - earlier) / steps, seen, 0, constants)
    growth = math.log(y / earlier) / steps if y > 0 and earlier > 0 else 0.0
    core.growth_deviation = _track(core.growths, core.growth_deviation, within(growth, 1.0), seen, 1, constants)


@compiled
def _track(estimates: Floats, deviation: float, value: float, seen: float, kind: int, constants: Constants) -> float:
    """Updates the trends, or the growths, and returns the new deviation of values from the slowest."""
    count = GROWTHS if kind else TRENDS
    limit = 1.5 * constants.clip * deviation if seen > constants.warm_up and deviation > 0 else math.inf
    magnitude = min(abs(value - estimates[count - 1]), 2 * limit) if seen > 1 else abs(value)
    for index in range(count):
        span = constants.growth_spans[index] if kind else constants.trend_spans[index]
        estimates[index] += rate(seen, span * constants.base_period) * within(value - estimates[index], limit)
    return deviation + rate(seen, 4 * constants.base_period) * (magnitude - deviation)


@compiled
def update_scale(core: Struct, deviation: float, surprise: float, constants: Constants) -> None:
    for index in range(2):
        speed = rate(core.count - 1, 12 * constants.base_period if index else 2 * constants.base_period + 6)
        core.deviation[index] += speed * (abs(deviation) - core.deviation[index])
        core.noise[index] += speed * (abs(surprise) - core.noise[index])
    core.skew += rate(core.count + 8, 8 * constants.base_period) * ((surprise > 0) - (surprise < 0) - core.skew)
    # The first few values can agree by chance, so a share of their size stands in for evidence.
    guess = abs(core.location) * (0.2 / core.count**3 if core.count < constants.warm_up else 1e-16)
    core.scale = 0.85 * core.deviation[0] + 0.15 * core.deviation[1] + guess + TINY


@compiled
def update_zeros(core: Struct, y: float, base_period: int) -> None:
    core.zero_run = core.zero_run + 1 if y == 0 else 0.0
    for index in range(2):
        core.zeros[index] += rate(core.count, (30 if index else 2) * base_period) * ((y == 0) - core.zeros[index])


@compiled
def update(
    core: Struct, seasons: Struct, rings: Floats, yearly: Struct, y: float, scratch: Floats, constants: Constants
) -> None:
    """Updates every smoother with one value that is no outlier."""
    if began_with_outlier(core, y, constants.warm_up):
        restart(core, seasons, rings)
    if core.count == 0:
        begin(core, yearly, y)
    core.count += 1
    season = update_season_weights(core, seasons, rings, y, constants)
    cycle_ago = rings[int(core.age) % constants.periods[0], LAST_CYCLE] if len(seasons) else math.nan
    deviation, surprise = y - core.location, y - season - core.level
    core.innovations[0], core.innovations[1], core.innovations[3] = y - core.last, surprise, season
    core.innovations[2] = 0.0 if math.isnan(cycle_ago) else y - cycle_ago

    update_profiles(core, seasons, rings, y, constants)
    update_levels(core, y - season, constants)
    if not math.isnan(cycle_ago):
        update_trends(core, y, cycle_ago, constants.periods[0], core.count - constants.periods[0], constants)
    elif not len(seasons) or core.age < constants.periods[0]:
        update_trends(core, y, core.last, core.age - core.last_age, core.count - 1, constants)
    for index in range(MEANS):
        span = constants.mean_spans[index] * constants.base_period
        error = abs(core.level - core.means[index]) if core.count > 1 else 0.0
        core.mean_errors[index] += rate(core.count - 1, 40 * constants.base_period) * (error - core.mean_errors[index])
        core.means[index] += rate(core.count, span) * (
            y - season * (span < 4 * constants.base_period) - core.means[index]
        )
    for wave in yearly:
        update_wave(core, wave, y, constants.year, scratch)
    update_zeros(core, y, constants.base_period)
    core.last, core.last_age = y, core.age
    core.location = centre(seasons[0], LAST_CYCLE) if len(seasons) else core.means[0]
    update_scale(core, deviation, surprise, constants)
