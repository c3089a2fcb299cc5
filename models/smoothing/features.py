"""Features for the network and a summary for the head, both read from the smoothers' state."""

import math

import numpy as np
from numpy.typing import NDArray

from tempocast.models.data.series import Floats
from tempocast.models.smoothing import state_layout as at
from tempocast.models.smoothing.common import TINY, Constants, size, within
from tempocast.models.smoothing.jit import Struct, compiled
from tempocast.models.smoothing.seasons import centre, fill_waves

LIMIT = 20.0  # in scales; nothing that the network reads lies further out


@compiled
def squashed(value: float) -> float:
    """Linear near zero, a square root further out."""
    value = within(value, LIMIT)
    return value / math.sqrt(1 + abs(value))


@compiled
def contrast(first: float, second: float) -> float:
    """Like the logarithm of their ratio, but bounded, and zero when both are zero."""
    margin = 0.01 * (first + second) + TINY
    return math.log((first + margin) / (second + margin))


@compiled
def write_summary(
    core: Struct, seasons: Struct, yearly: Struct, means: Floats, scratch: Floats, constants: Constants, summary: Floats
) -> None:
    scale = core.scale if core.count else 1.0
    gain = 1 / scale
    summary[at.LOCATION], summary[at.SCALE] = core.location, scale
    summary[at.FLOOR] = -math.inf if core.negative else 0.0
    noise = (0.6 * core.noise[0] + 0.4 * core.noise[1]) * gain
    summary[at.NOISE] = min(noise + 0.005 + 1 / max(core.count, 1.0) ** 2, 5.0)
    summary[at.ALPHA], summary[at.GAP], summary[at.ZEROS] = core.alpha, core.gap, max(core.zeros[0], core.zeros[1])
    summary[at.HEIGHT] = min(max(core.location * gain, 0.0), 4.0)
    summary[at.SIZE] = min(max(core.level * gain, 0.0), 1e6)
    summary[at.BASE_PERIOD], summary[at.YEAR] = constants.base_period, constants.year
    for index in range(at.MEANS):
        summary[at.MEAN + index] = core.means[index]
    summary[at.LEVEL], summary[at.LEVEL + 1], summary[at.LEVEL + 2] = (
        core.level,
        core.last - core.innovations[3],
        core.level,
    )
    summary[at.LEVEL + 3] = core.robust_level
    for index in range(at.LEVELS):
        summary[at.LEVEL + 4 + index] = core.levels[index]
    for wave in yearly:
        summary[at.LEVEL + 2] = _write_wave(core, wave, scratch[0], constants.year, summary)
    for index in range(at.MEAN, at.TREND):
        summary[index] = within((summary[index] - (core.location if index == at.LEVEL else core.level)) * gain, LIMIT)
    for index in range(at.TRENDS):
        summary[at.TREND + index] = within(core.trends[index] * gain * constants.base_period, LIMIT)
    for index in range(at.GROWTHS):
        summary[at.GROWTH + index] = core.growths[index] * constants.base_period
    for index, season in enumerate(seasons):
        first = at.SEASONS + index * at.SLOT
        summary[first] = constants.periods[index]
        for profile in range(at.PROFILES):
            summary[first + 1 + 3 * profile] = centre(season, profile)
            summary[first + 2 + 3 * profile] = gain * size(core) if profile == at.RELATIVE else gain
            summary[first + 3 + 3 * profile] = season.weights[profile]
        summary[first + 1 + 3 * at.DEVIATION] = season.deviations[at.FAST]
        summary[first + 2 + 3 * at.DEVIATION] = 1 / (season.deviations[at.FAST] + 0.01 * scale)
    for index in range(constants.known):
        summary[at.SEASONS + constants.slots * at.SLOT + index] = means[index]


@compiled
def _write_wave(core: Struct, yearly: Struct, waves: Floats, year: float, summary: Floats) -> float:
    """Writes the harmonics with their phases counted from the origin, and returns the wave's value there."""
    fill_waves(core.age, year, waves)
    value, gain = yearly.waves[0], 1 / summary[at.SCALE]
    for index in range(1, at.WAVES, 2):
        sine, cosine = yearly.waves[index], yearly.waves[index + 1]
        here = sine * waves[index] + cosine * waves[index + 1]
        summary[at.WAVE + index - 1] = within((sine * waves[index + 1] - cosine * waves[index]) * gain, LIMIT)
        summary[at.WAVE + index] = within(here * gain, LIMIT)
        value += here
    return float(value)


@compiled
def write_features(
    core: Struct, seasons: Struct, yearly: Struct, summary: Floats, constants: Constants, row: NDArray[np.float32]
) -> None:
    """The features of the target. All are free of the series' unit."""
    gain, base = (core.gap == 0) / core.scale, constants.base_period
    row[0] = core.gap == 0
    row[1] = core.gap == 0 and core.last == 0
    row[2] = squashed(core.gap / base)
    row[3] = math.log(min(core.count / base, 200.0)) / 2
    row[4] = math.asinh(within(core.location / core.scale, 1e3)) / 3
    row[5] = math.log(summary[at.NOISE]) / 2
    row[6] = contrast(core.noise[0], core.noise[1]) * 2
    row[7] = contrast(core.deviation[0], core.deviation[1]) * 2
    row[8] = contrast(core.level_errors[0], core.level_errors[2]) * 2
    row[9] = contrast(core.level_errors[2], core.level_errors[4]) * 2
    row[10] = math.asinh(within(core.innovations[1] * gain / summary[at.NOISE], 1e3))
    for index in range(4):
        row[11 + index] = squashed(core.innovations[index] * gain)
    row[15], row[16], row[17] = 3 * core.skew, 2 * core.zeros[0], 2 * core.zeros[1]
    row[18] = squashed(core.zero_run * (1 - core.zeros[1]) / 2)  # how unlikely so many zeros in a row are
    row[19], row[20] = core.negative, math.log(base / 12)
    row[21] = contrast(abs(core.trends[at.TRENDS - 1]), core.trend_deviation)
    row[22] = contrast(abs(core.growths[at.GROWTHS - 1]), core.growth_deviation)
    row[23] = 2 / (1 + core.count)
    for wave in yearly:
        row[24], row[25] = math.log(constants.year / base) / 3 + 0.3, min(core.age / constants.year, 3.0) / 1.5
        row[26] = contrast(math.hypot(wave.waves[1], wave.waves[2]), wave.error)
        row[27] = contrast(wave.error, core.noise[1])
    for index in range(at.MEANS):
        row[28 + index] = contrast(core.mean_errors[index], core.noise[1])
    first = at.CORE_FEATURES - (at.WAVE - at.MEAN)
    for index in range(at.MEAN, at.WAVE):
        value = summary[index] * (summary[at.SIZE] if index >= at.GROWTH else 1.0)
        row[first + index - at.MEAN] = math.asinh(within(value / summary[at.NOISE], 1e3)) / 1.5
    for index, season in enumerate(seasons):
        first, period = at.CORE_FEATURES + index * at.SLOT_FEATURES, constants.periods[index]
        row[first], row[first + 1] = math.log(period) / 3, math.log1p(min(core.age / period, 30.0)) / 2
        for profile in range(at.PROFILES):
            row[first + 2 + 2 * profile] = contrast(season.errors[profile], core.plain_error)
            row[first + 3 + 2 * profile] = contrast(season.deviations[profile], core.noise[1])


@compiled
def write_covariates(inputs: Floats, means: Floats, moments: Floats, row: NDArray[np.float32]) -> None:
    """Each input's distance from the dataset's mean, and from its own running mean."""
    for index in range(len(inputs)):
        if moments[index, 1] and not math.isnan(means[index]):
            value = means[index] if math.isnan(inputs[index]) else inputs[index]
            row[2 * index] = squashed((value - moments[index, 0]) / moments[index, 1])
            row[2 * index + 1] = squashed((value - means[index]) / moments[index, 1])
