"""The layout of the smoothers' state, and of the features and summaries that they emit.

Apart from the covariates, which come last, it is the same for every dataset, so that one pretrained network serves all.
"""

import numpy as np

from tempocast.models.config import ModelConfig

LEVELS, MEANS, TRENDS, GROWTHS = 5, 5, 3, 2  # how many there are of each smoother, at different rates
# Each step of a season has four profiles, of which only RELATIVE is multiplicative, and the typical error of FAST.
LAST_CYCLE, FAST, SLOW, RELATIVE, DEVIATION = range(5)
PROFILES, RINGS = 4, 5
HARMONICS = 3  # of the yearly wave
WAVES = 1 + 2 * HARMONICS  # its centre, and a sine and a cosine for each harmonic

# What has the series' unit is float64, so that any unit will do.
CORE = np.dtype(
    [
        ("age", "f8"),  # steps since the first value
        ("count", "f8"),  # values seen
        ("gap", "f8"),  # steps since the last value
        ("negative", "f4"),  # 1 once a value has been below zero
        ("largest", "f8", 2),  # the two largest magnitudes among the first values
        ("max_deviation", "f8"),  # the largest deviation of a value that was no outlier
        ("pending_outlier", "f4"),  # 1 if the last value was set aside as an outlier
        ("last", "f8"),
        ("last_age", "f8"),
        ("location", "f8"),  # mean of the last cycle; forecasts are location + scale * output
        ("scale", "f8"),
        ("deviation", "f8", 2),  # from the location, fast and slow
        ("noise", "f8", 2),  # one-step error, fast and slow
        ("skew", "f4"),  # the mean sign of that error
        ("zeros", "f4", 2),  # the share of zeros, fast and slow
        ("zero_run", "f8"),  # zeros in a row, up to the last value
        ("means", "f8", MEANS),
        (
            "mean_errors",
            "f8",
            MEANS,
        ),  # how far the level lies from each, which tells a wandering series from a steady one
        ("levels", "f8", LEVELS),  # of the values without their season
        ("level_errors", "f8", LEVELS),
        ("level", "f8"),  # the levels, blended by their errors
        ("alpha", "f4"),  # their rates, blended likewise
        ("robust_level", "f8"),  # which no single value moves far
        ("trends", "f8", TRENDS),  # change in a step
        ("trend_deviation", "f8"),
        ("growths", "f8", GROWTHS),  # change of the logarithm in a step
        ("growth_deviation", "f8"),
        ("plain_error", "f8"),  # of forecasting the change with no season
        ("innovations", "f8", 4),  # the last value's change, surprise, change over a cycle, and season
    ]
)
SEASON = np.dtype(
    [
        ("totals", "f8", PROFILES),
        ("filled", "f4", PROFILES),
        ("previous", "f8", PROFILES),  # what each profile said for the last value
        ("errors", "f8", PROFILES),  # in the change from step to step
        ("deviations", "f8", PROFILES),  # of the values from the profile
        ("weights", "f4", PROFILES),
        ("change", "f8"),  # over the last cycle, at this step
        ("shift", "f8"),  # the usual such change
    ]
)
YEARLY = np.dtype([("waves", "f8", WAVES), ("covariance", "f4", (WAVES, WAVES)), ("error", "f8")])

# Columns of a summary, which is what the head reads at an origin.
LOCATION, SCALE, FLOOR, NOISE, ALPHA, GAP, HEIGHT, SIZE, ZEROS, BASE_PERIOD, YEAR = range(11)
MEAN = 11  # the candidate levels begin with the means
LEVEL = MEAN + MEANS  # the blend, from the location; all others are distances from it
# After it come the last value, the yearly normal, the robust level, and each level.
TREND = LEVEL + 4 + LEVELS
GROWTH = TREND + TRENDS
WAVE = GROWTH + GROWTHS
SEASONS = WAVE + 2 * HARMONICS  # for each slot: its period, then (centre, gain, weight) of each ring
SLOT = 1 + 3 * RINGS  # after the slots, the running mean of each known input

CORE_FEATURES = 28 + MEANS + WAVE - MEAN
SLOT_FEATURES = 2 + 2 * PROFILES
DISTANCE_INPUTS = 3
SLOT_INPUTS = PROFILES + 6


def season_slots(config: ModelConfig) -> int:
    return max(len(config.seasons), 2)


def own_feature_width(config: ModelConfig) -> int:
    """The features of the target alone."""
    return CORE_FEATURES + SLOT_FEATURES * season_slots(config)


def feature_width(config: ModelConfig) -> int:
    return own_feature_width(config) + 2 * config.covariate_width


def summary_width(config: ModelConfig) -> int:
    return SEASONS + SLOT * season_slots(config) + config.known_width


def candidate_width(config: ModelConfig) -> int:
    """Levels, trends and growths; then the seasons' blend, the yearly wave and each profile."""
    return WAVE - MEAN + 2 + PROFILES * season_slots(config)


def step_width(config: ModelConfig) -> int:
    """What the head sees of one step ahead: its distance and its own candidates, then calendar and known inputs."""
    own = DISTANCE_INPUTS + TRENDS + GROWTHS + 2 + SLOT_INPUTS * season_slots(config)
    return own + config.calendar_width + 2 * config.known_width


def smoother_dtype(config: ModelConfig) -> np.dtype[np.void]:
    return np.dtype(
        [
            ("core", CORE),
            ("seasons", SEASON, (len(config.seasons),)),
            ("rings", "f8", (sum(config.seasons), RINGS)),  # one for each season, end to end
            ("yearly", YEARLY, (int(config.smoothing.year > 0),)),
            ("covariates", "f8", (config.covariate_width,)),  # their running means
        ]
    )
