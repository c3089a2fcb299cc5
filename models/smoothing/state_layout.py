"""Where each number lives in the smoothers' state, and in the rows that they emit."""

import numpy as np

from tempocast.models.config import ModelConfig

LEVEL_RATES = np.array([1.0, 0.5, 0.2, 0.06, 0.02])
MEAN_SPANS = np.array([1.0, 3.0, 12.0])  # spans are in units of `Blueprint.pace`
TREND_SPANS = np.array([1.0, 4.0, 30.0])
PROFILE_RATES = np.array([1.0, 0.45, 0.12, 0.2])
LAST_CYCLE, FAST, SLOW, RELATIVE = range(4)  # the profiles of a season; only the last is multiplicative
PROFILES = len(PROFILE_RATES)
WAVES = 4  # sine and cosine of the first two yearly harmonics

CORE = np.dtype(
    [
        ("age", "f8"),  # steps since the first value
        ("count", "f8"),  # values seen
        ("gap", "f8"),  # steps since the last value
        ("negative", "f8"),  # 1 once a value has been below zero
        ("largest", "f8", 2),  # the two largest magnitudes among the first values
        ("reach", "f8"),  # the largest believed deviation
        ("doubted", "f8"),  # 1 if the last value was set aside as wild
        ("last", "f8"),
        ("anchor", "f8"),  # mean of the last cycle; forecasts are anchor + scale * output
        ("scale", "f8"),
        ("deviation", "f8", 2),  # from the anchor, fast and slow
        ("noise", "f8", 2),  # one-step error, fast and slow
        ("means", "f8", len(MEAN_SPANS)),
        ("levels", "f8", len(LEVEL_RATES)),  # of the values without season and covariate effects
        ("level_errors", "f8", len(LEVEL_RATES)),
        ("level", "f8"),  # the levels, blended by their errors
        ("agility", "f8"),  # their rates, blended likewise
        ("trends", "f8", len(TREND_SPANS)),
        ("plain_error", "f8"),  # of forecasting the change with no season
        ("normal", "f8"),  # centre of the yearly wave
        ("waves", "f8", WAVES),
        ("news", "f8", 4),  # the last value's change, surprise, change over a cycle, and season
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
ANCHOR, SCALE, FLOOR, NOISE, AGILITY, GAP, HEIGHT = range(7)
CANDIDATES = 7
LEVEL_CANDIDATES = 3 + len(MEAN_SPANS) + len(LEVEL_RATES)  # the blend, the last value and the yearly normal first
TRENDS = CANDIDATES + LEVEL_CANDIDATES
WAVE = TRENDS + len(TREND_SPANS)
TRIPLES = WAVE + WAVES  # (centre, gain, weight) of each profile, then (mean, gain, effect) of each known input

CORE_FEATURES = 15 + LEVEL_CANDIDATES + len(TREND_SPANS)


def profile_width(blueprint: ModelConfig) -> int:
    return PROFILES * len(blueprint.seasons)


def feature_width(blueprint: ModelConfig) -> int:
    return CORE_FEATURES + profile_width(blueprint) + 2 * blueprint.covariate_width


def summary_width(blueprint: ModelConfig) -> int:
    return TRIPLES + 3 * (profile_width(blueprint) + blueprint.known_width)


def candidate_width(blueprint: ModelConfig) -> int:
    """Levels and trends; then, for each step, profiles, their blend, the yearly wave and each known effect."""
    return LEVEL_CANDIDATES + len(TREND_SPANS) + profile_width(blueprint) + 2 + blueprint.known_width


def step_width(blueprint: ModelConfig) -> int:
    """What the head sees of one step ahead: its distance, calendar, known inputs and own candidates."""
    own_candidates = candidate_width(blueprint) - LEVEL_CANDIDATES - len(TREND_SPANS)
    return 3 + blueprint.calendar_width + 2 * blueprint.known_width + own_candidates


def smoother_dtype(blueprint: ModelConfig) -> np.dtype[np.void]:
    return np.dtype(
        [
            ("core", CORE),
            ("seasons", SEASON, (len(blueprint.seasons),)),
            ("cycles", "f8", (sum(blueprint.seasons), PROFILES)),  # one ring for each season, end to end
            ("covariates", COVARIATE, (blueprint.covariate_width,)),
        ]
    )
