"""The layout of the effects' coefficients and state. It follows from the config, so its size is known ahead."""

import numpy as np

from tempocast.models.config import ModelConfig
from tempocast.models.data.calendar import DAY

KNOTS = 8
HOLIDAY_TERMS = 40

# A column's effect is piecewise linear through `values` at `knots`. A category's code picks one of its `values`.
CURVE = np.dtype([("knots", "f8", KNOTS), ("is_log", "?")])
LAG = np.dtype(
    [
        ("column", "i2"),  # the source, among the aligned covariates
        ("lag", "i2"),
        ("persistence", "f4"),  # the share of the source's distance from its mean that is left a step later
        ("mean", "f8"),
        ("deviation", "f8"),
    ]
)


def lag_slots(config: ModelConfig) -> int:
    return 2 if config.series_slots or any(column.categories is None for column in config.columns) else 0


def longest_lag(config: ModelConfig) -> int:
    return min(max(config.horizon, 12), 48)


def window(config: ModelConfig) -> int:
    """Effects are fitted on changes within so many steps. Slower ones are left to the smoothers."""
    return min(max(4 * config.horizon, 13), 400)


def dead_run(config: ModelConfig) -> int:
    """The zeros in a row that may mean a series' end: more than a night or a weekend can hold."""
    return max(round(3 * DAY / config.calendar.step_seconds), 13)


def value_widths(config: ModelConfig) -> list[int]:
    return [KNOTS if column.categories is None else len(column.categories) for column in config.known_columns]


def coefficient_dtype(config: ModelConfig) -> np.dtype[np.void]:
    """Row 0 of `rows` is pooled over the series. In a small panel, each series has one of its own after it."""
    row = [
        ("values", "f8", (sum(value_widths(config)),)),
        ("events", "f8", (config.event_width,)),
        ("holidays", "f8", (HOLIDAY_TERMS * config.has_holidays,)),
        ("lag_sources", LAG, (lag_slots(config),)),
        ("lags", "f8", (lag_slots(config),)),  # for one deviation of the source
        ("size", "f8"),  # the deviation of the whole effect
    ]
    shared = [("is_multiplicative", "?"), ("curves", CURVE, (len(config.known),))]
    return np.dtype([*shared, ("rows", row, (1 + config.series_slots,))])


def state_dtype(config: ModelConfig) -> np.dtype[np.void]:
    return np.dtype(
        [
            ("row", "f4"),  # of the coefficients
            ("negative", "f4"),  # 1 once a value has been below zero
            ("idle", "f4", (2 * bool(config.effect_width),)),  # zeros in a row, and those of them that defied a lift
            ("means", "f8", (len(config.known),)),  # of each column's effect, which stand in for a blank
            ("gain", "f8", (6 * bool(config.known),)),  # sums from which the series' own strength of them follows
            ("sources", "f4", (lag_slots(config), longest_lag(config) + 1)),  # the latest values, newest first
        ]
    )
