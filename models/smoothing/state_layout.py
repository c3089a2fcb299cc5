"""The layout of the smoothers' state, and of the features and summaries that they emit."""

import numpy as np

from tempocast.models.config import ModelConfig

LEVELS, MEANS, TRENDS, PROFILES = 5, 3, 3, 4  # how many there are of each smoother, at different rates
LAST_CYCLE, FAST, SLOW, RELATIVE = range(4)  # the profiles of a season; only the last is multiplicative
WAVES = 4  # sine and cosine of the first two yearly harmonics

CORE = np.dtype(
    [
        ("age", "f8"),  # steps since the first value
        ("count", "f8"),  # values seen
        ("gap", "f8"),  # steps since the last value
        ("negative", "f8"),  # 1 once a value has been below zero
        ("largest", "f8", 2),  # the two largest magnitudes among the first values
        ("max_deviation", "f8"),  # the largest deviation of a value that was no outlier
        ("pending_outlier", "f8"),  # 1 if the last value was set aside as an outlier
        ("last", "f8"),
        ("location", "f8"),  # mean of the last cycle; forecasts are location + scale * output
        ("scale", "f8"),
        ("deviation", "f8", 2),  # from the location, fast and slow
        ("noise", "f8", 2),  # one-step error, fast and slow
        ("means", "f8", MEANS),
        ("levels", "f8", LEVELS),  # of the values without season and covariate effects
        ("level_errors", "f8", LEVELS),
        ("level", "f8"),  # the levels, blended by their errors
        ("alpha", "f8"),  # their rates, blended likewise
        ("trends", "f8", TRENDS),
        ("plain_error", "f8"),  # of forecasting the change with no season
        ("normal", "f8"),  # centre of the yearly wave
        ("waves", "f8", WAVES),
        ("innovations", "f8", 4),  # the last value's change, surprise, change over a cycle, and season
    ]
)
SEASON = np.dtype(
    [
        ("totals", "f8", PROFILES),
        ("filled", "f8", PROFILES),
        ("previous", "f8", PROFILES),  # what each profile said for the last value
        ("errors", "f8", PROFILES),
        ("weights", "f8", PROFILES),
    ]
)
COVARIATE = np.dtype([("count", "f8"), ("mean", "f8"), ("variance", "f8"), ("effect", "f8")])

# Columns of a summary, which is what the head reads at an origin.
LOCATION, SCALE, FLOOR, NOISE, ALPHA, GAP, HEIGHT = range(7)
CANDIDATES = 7
LEVEL_CANDIDATES = 3 + MEANS + LEVELS  # the blend, the last value and the yearly normal first
TREND = CANDIDATES + LEVEL_CANDIDATES
WAVE = TREND + TRENDS
TRIPLES = WAVE + WAVES  # (centre, gain, weight) of each profile, then (mean, gain, effect) of each known input

CORE_FEATURES = 15 + LEVEL_CANDIDATES + TRENDS


def profile_width(config: ModelConfig) -> int:
    return PROFILES * len(config.seasons)


def feature_width(config: ModelConfig) -> int:
    return CORE_FEATURES + profile_width(config) + 2 * config.covariate_width


def summary_width(config: ModelConfig) -> int:
    return TRIPLES + 3 * (profile_width(config) + config.known_width)


def candidate_width(config: ModelConfig) -> int:
    """Levels and trends; then, for each step, profiles, their blend, the yearly wave and each known effect."""
    return LEVEL_CANDIDATES + TRENDS + profile_width(config) + 2 + config.known_width


def step_width(config: ModelConfig) -> int:
    """What the head sees of one step ahead: its distance, calendar, known inputs and own candidates."""
    own_candidates = candidate_width(config) - LEVEL_CANDIDATES - TRENDS
    return 3 + config.calendar_width + 2 * config.known_width + own_candidates


def smoother_dtype(config: ModelConfig) -> np.dtype[np.void]:
    return np.dtype(
        [
            ("core", CORE),
            ("seasons", SEASON, (len(config.seasons),)),
            ("cycles", "f8", (sum(config.seasons), PROFILES)),  # one ring for each season, end to end
            ("covariates", COVARIATE, (config.covariate_width,)),
        ]
    )
