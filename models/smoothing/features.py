"""Features for the backbone and a summary for the head, both read from the smoothers' state."""

import math

import numpy as np
from numpy.typing import NDArray

from tempocast.models.data.series import Floats
from tempocast.models.smoothing import state_layout
from tempocast.models.smoothing.jit import Struct, compiled
from tempocast.models.smoothing.updates import Constants, centre, covariate_gain, size

LIMIT = 20.0  # in scales; nothing that the network reads lies further out


@compiled
def clipped(value: float) -> float:
    return min(max(value, -LIMIT), LIMIT)


@compiled
def squashed(value: float) -> float:
    """Linear near zero, a square root further out."""
    value = clipped(value)
    return value / math.sqrt(1 + abs(value))


@compiled
def contrast(first: float, second: float) -> float:
    """Like the logarithm of their ratio, but bounded, and zero when both are zero."""
    return 2 * (first - second) / (first + second) if first + second > 0 else 0.0


@compiled
def write_summary(
    core: Struct, seasons: Struct, covariates: Struct, waves: Floats, constants: Constants, summary: Floats
) -> None:
    scale = core.scale if core.count else 1.0
    gain = 1 / scale
    summary[state_layout.LOCATION], summary[state_layout.SCALE] = core.location, scale
    summary[state_layout.FLOOR] = -math.inf if core.negative else 0.0
    summary[state_layout.NOISE] = min(
        (0.6 * core.noise[0] + 0.4 * core.noise[1]) * gain + 0.03 + 1 / max(core.count, 1.0) ** 2, 5.0
    )
    summary[state_layout.ALPHA], summary[state_layout.GAP] = core.alpha, core.gap
    summary[state_layout.HEIGHT] = min(max(core.location * gain, 0.0), 4.0)
    at = state_layout.CANDIDATES
    summary[at] = clipped((core.level - core.location) * gain)
    summary[at + 1] = clipped((core.last - core.location) * gain)
    summary[at + 2] = clipped((core.normal - core.location) * gain) if constants.year else 0.0
    for index in range(state_layout.WAVES):
        summary[state_layout.WAVE + index] = clipped(core.waves[index] * gain)
        summary[at + 2] += summary[state_layout.WAVE + index] * waves[index]
    at += 3
    for mean in core.means:
        summary[at] = clipped((mean - core.location) * gain)
        at += 1
    for level in core.levels:
        summary[at] = clipped((level - core.location) * gain)
        at += 1
    for index in range(len(core.trends)):
        summary[state_layout.TREND + index] = clipped(core.trends[index] * gain * constants.base_period)
    at = state_layout.TRIPLES
    for season in seasons:
        for profile in range(state_layout.PROFILES):
            summary[at] = centre(season, profile)
            summary[at + 1] = gain * size(core) if profile == state_layout.RELATIVE else gain
            summary[at + 2] = season.weights[profile]
            at += 3
    for index in range(constants.known):
        summary[at] = covariates[index].mean
        summary[at + 1] = covariate_gain(covariates[index], constants.moments[index, 1])
        summary[at + 2] = covariates[index].effect * size(core) * gain
        at += 3


@compiled
def write_features(
    core: Struct,
    seasons: Struct,
    covariates: Struct,
    inputs: Floats,
    summary: Floats,
    constants: Constants,
    features: NDArray[np.float32],
) -> None:
    """Fill one row of features. All are free of the series' unit, and all stay zero before its first value."""
    gain = (core.gap == 0) / core.scale
    features[0] = core.gap == 0
    features[1] = core.gap == 0 and core.last == 0
    features[2] = squashed(core.gap / constants.base_period)
    features[3] = core.count / (core.count + 2 * constants.base_period)
    features[4] = math.asinh(min(max(core.location / core.scale, -1e3), 1e3)) / 3
    features[5] = math.log(summary[state_layout.NOISE]) / 2
    features[6] = contrast(core.noise[0], core.noise[1]) * 2
    features[7] = contrast(core.deviation[0], core.deviation[1]) * 2
    features[8] = contrast(core.level_errors[0], core.level_errors[2]) * 2
    features[9] = contrast(core.level_errors[2], core.level_errors[4]) * 2
    features[10] = squashed(core.innovations[1] * gain / summary[state_layout.NOISE])
    at = 11
    for innovations in core.innovations:
        features[at] = squashed(innovations * gain)
        at += 1
    for index in range(state_layout.CANDIDATES, state_layout.WAVE):
        features[at] = squashed(summary[index])
        at += 1
    for season in seasons:
        for error in season.errors:
            features[at] = contrast(error, core.plain_error)
            at += 1
    for index, covariate in enumerate(covariates):
        mean, deviation = constants.moments[index, 0], constants.moments[index, 1]
        if covariate.count and deviation:
            value = covariate.mean if math.isnan(inputs[index]) else inputs[index]
            features[at] = squashed((value - mean) / deviation)
            features[at + 1] = squashed((value - covariate.mean) * covariate_gain(covariate, deviation))
        at += 2
