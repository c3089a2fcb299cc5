"""The seasonal smoothers: a ring of profiles for each season, and a smooth yearly wave."""

import math

from tempocast.models.data.series import Floats
from tempocast.models.smoothing.common import TINY, Constants, expert_weight, rate, size, within
from tempocast.models.smoothing.jit import Struct, compiled
from tempocast.models.smoothing.state_layout import DEVIATION, FAST, HARMONICS, LAST_CYCLE, PROFILES, RELATIVE, WAVES


@compiled
def centre(season: Struct, profile: int) -> float:
    return float(season.totals[profile] / max(season.filled[profile], 1.0))


@compiled
def update_season_weights(core: Struct, seasons: Struct, rings: Floats, y: float, constants: Constants) -> float:
    """Returns the blended profiles' forecast for this step, then weighs each by its error on the change."""
    change = y - core.last
    speed = rate(core.count - constants.periods[0] if len(seasons) else core.count, 8 * constants.base_period)
    core.plain_error += speed * (abs(change) - core.plain_error)
    blend, fallback, best, ring = 0.0, 0.0, core.plain_error, 0
    for index, period in enumerate(constants.periods):
        season, slot = seasons[index], ring + int(core.age) % period
        for profile in range(PROFILES):
            predicted = (rings[slot, profile] - centre(season, profile)) * (size(core) if profile == RELATIVE else 1.0)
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
        season = seasons[index]
        for profile in range(PROFILES):
            season.weights[profile] = expert_weight(season.errors[profile], best) if core.age >= period else 0.0
            total += season.weights[profile]
    for season in seasons:
        for profile in range(PROFILES):
            season.weights[profile] /= total
    return blend


@compiled
def update_profiles(core: Struct, seasons: Struct, rings: Floats, y: float, constants: Constants) -> None:
    ring = 0
    for index, period in enumerate(constants.periods):
        season, slot = seasons[index], ring + int(core.age) % period
        for profile in range(PROFILES if core.age + 1 >= period else 1):
            old, value = rings[slot, profile], _updated(core, season, rings[slot], profile, period, y, constants)
            if math.isnan(old):
                season.filled[profile] += 1
                old = 0.0
            rings[slot, profile] = value
            season.totals[profile] += value - old
            if slot == ring:  # sum afresh once a cycle, so that rounding cannot build up
                season.totals[profile] = 0.0
                for other in range(ring, ring + period):
                    season.totals[profile] += 0.0 if math.isnan(rings[other, profile]) else rings[other, profile]
        ring += period


@compiled
def _updated(
    core: Struct, season: Struct, slot: Floats, profile: int, period: int, y: float, constants: Constants
) -> float:
    """A profile's new value at this step. An error far beyond the usual ones is clipped, so a shock teaches little."""
    seen = core.age + 1 - period  # changes over a cycle
    if profile == LAST_CYCLE:
        season.change = y - slot[LAST_CYCLE]
        if not math.isnan(season.change):
            error = _clipped(season.change - season.shift, 2 * season.deviations[LAST_CYCLE], seen, core, constants)
            season.shift += rate(seen, period) * error
            magnitude = abs(error) if seen > 1 else 0.0
            season.deviations[LAST_CYCLE] += rate(seen - 1, 4 * constants.base_period) * (
                magnitude - season.deviations[LAST_CYCLE]
            )
        return y
    mean = centre(season, LAST_CYCLE)
    unit = abs(mean) + core.negative * 0.5 * core.scale + TINY if profile == RELATIVE else 1.0
    value = within((y - mean) / unit, period if profile == RELATIVE else math.inf)  # -1 at a step that is always zero
    usual, cycles = (
        season.deviations[profile] if seen > period + 1 else season.deviations[LAST_CYCLE],
        (core.age + 1) // period,
    )
    before = slot[profile]
    if math.isnan(before):
        if math.isnan(season.change) or (profile == RELATIVE and (y == 0 or mean == 0)):
            slot[DEVIATION] = usual
            return value
        before, cycles = value - (season.change - season.shift) / unit, 1.0  # what the first cycle said
        if abs(value) < abs(before):  # of two that disagree, the plainer one is the likelier
            before, value = value, before
    else:
        magnitude = abs(_clipped((value - before) * unit, 2 * max(usual, slot[DEVIATION]), seen, core, constants))
        season.deviations[profile] += rate(seen - period, 4 * constants.base_period) * (
            magnitude - season.deviations[profile]
        )
        if profile == FAST:
            slot[DEVIATION] += rate(cycles, 6.0) * (magnitude - slot[DEVIATION])
    if math.isnan(slot[DEVIATION]):
        slot[DEVIATION] = usual
    error = _clipped((value - before) * unit, max(usual, slot[DEVIATION] * (cycles > 3)), seen, core, constants)
    return float(before + rate(cycles + 1, 1 / constants.profile_rates[profile]) * error / unit)


@compiled
def _clipped(error: float, usual: float, seen: float, core: Struct, constants: Constants) -> float:
    return within(error, constants.clip * (usual + 0.01 * core.scale)) if seen > 4 else error


@compiled
def fill_waves(age: float, year: float, waves: Floats) -> None:
    """One, then the sine and cosine of each harmonic."""
    angle = 2 * math.pi * (age / year % 1)
    waves[0], waves[1], waves[2] = 1.0, math.sin(angle), math.cos(angle)
    for at in range(3, WAVES, 2):
        waves[at] = waves[at - 2] * waves[2] + waves[at - 1] * waves[1]
        waves[at + 1] = waves[at - 1] * waves[2] - waves[at - 2] * waves[1]


@compiled
def begin_wave(yearly: Struct, y: float) -> None:
    yearly.error = 0.0
    for row in range(WAVES):
        yearly.waves[row] = 0.0
        for column in range(WAVES):
            yearly.covariance[row, column] = 0.0
    yearly.waves[0], yearly.covariance[0, 0] = y, 1000.0
    for harmonic in range(HARMONICS):
        for at in (1 + 2 * harmonic, 2 + 2 * harmonic):
            yearly.covariance[at, at] = 4.0 / (1 + harmonic) ** 3


@compiled
def update_wave(core: Struct, yearly: Struct, y: float, year: float, scratch: Floats) -> None:
    """A Kalman filter of a drifting centre and the harmonics. Unlike a profile, it has a shape after one cycle.

    Errors within half a month go together, so the steps of a year count as at most 24 observations.
    """
    waves, gains = scratch[0], scratch[1]
    fill_waves(core.age, year, waves)
    error, variance = y, max(year / 24, 1.0)
    for row in range(WAVES):
        yearly.covariance[row, row] += (0.01 if row else 0.3) / year
    for row in range(WAVES):
        error -= yearly.waves[row] * waves[row]
        gains[row] = 0.0
        for column in range(WAVES):
            gains[row] += yearly.covariance[row, column] * waves[column]
        variance += gains[row] * waves[row]
    if core.count > year / 2:
        error = within(error, 6 * yearly.error + core.scale)
    yearly.error += rate(core.count, year) * (abs(error) - yearly.error)
    inverse = 1 / variance
    for row in range(WAVES):
        yearly.waves[row] += gains[row] * inverse * error
        for column in range(WAVES):
            yearly.covariance[row, column] -= gains[row] * gains[column] * inverse
