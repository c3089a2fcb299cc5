"""The constants and small functions that all smoothers share."""

from typing import NamedTuple

from tempocast.models.data.series import Floats, Integers
from tempocast.models.smoothing.jit import Struct, compiled

TINY = 1e-150  # stands in for the scale of a series that has only been zero


class Constants(NamedTuple):
    """A model's `SmoothingConfig`, seasons and inputs, in a form that Numba takes."""

    base_period: int
    year: float
    level_rates: tuple[float, ...]
    profile_rates: tuple[float, ...]
    mean_spans: tuple[float, ...]
    trend_spans: tuple[float, ...]
    growth_spans: tuple[float, ...]
    warm_up: int
    outlier_factors: tuple[float, float]
    clip: float
    periods: Integers
    slots: int
    known: int  # how many of the inputs, the first ones, are known ahead
    moments: Floats  # (input, 2): mean and deviation over the dataset


@compiled
def rate(count: float, span: float) -> float:
    """A plain mean at first, then an exponential one."""
    return 1 / min(max(count, 1.0), span)


@compiled
def within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@compiled
def expert_weight(error: float, best: float) -> float:
    """The weight of an expert beside the best one: halved for each 9% of extra error."""
    ratio = (best + TINY) / (error + TINY)
    ratio *= ratio
    ratio *= ratio
    return ratio * ratio


@compiled
def size(core: Struct) -> float:
    """What multiplicative seasons are relative to."""
    return float(abs(core.location) + core.negative * 0.5 * core.scale + TINY)
