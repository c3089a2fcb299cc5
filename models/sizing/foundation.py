"""The sizes of the foundation model: the context that a series keeps for it, and its working memory."""

import math

from tempocast.models.config import FoundationConfig, ModelConfig
from tempocast.models.data.calendar import DAY, Calendar
from tempocast.models.errors import ModelError
from tempocast.models.settings import ModelSettings

PATCH = 16  # the steps in one token
LONGEST_HORIZON = 64 * PATCH  # of one pass
LONGEST_CONTEXT, SHORTEST_CONTEXT = 2048, 128
MOST_COLUMNS = 11  # each costs as much time as the target
QUANTILES = 21


def default_config(settings: ModelSettings, calendar: Calendar) -> FoundationConfig | None:
    """With the sizes of the published weights, so that a plan needs no download."""
    if not settings.foundation:
        return None
    if settings.horizon > LONGEST_HORIZON:
        raise ModelError(
            f"{settings.foundation} forecasts at most {LONGEST_HORIZON} steps. Shorten the horizon, or leave "
            "`foundation` out."
        )
    step = calendar.step_seconds
    context = LONGEST_CONTEXT if step < DAY else 1024 if step < 7 * DAY else 512
    return FoundationConfig(
        name=settings.foundation, context=context, parameters=119_477_664, width=768, hidden_width=3072
    )


def with_changes(config: ModelConfig, **changes: object) -> ModelConfig:
    """The config with other values in its `foundation`."""
    assert config.foundation
    return config.model_copy(update={"foundation": config.foundation.model_copy(update=changes)})


def context_shape(config: ModelConfig) -> tuple[int, int]:
    """The steps that a series keeps, by the target and the covariates."""
    return (config.foundation.context, 1 + min(len(config.columns), MOST_COLUMNS)) if config.foundation else (0, 0)


def patches(steps: int) -> int:
    return math.ceil(steps / PATCH)


def tokens(steps: int, horizon: int) -> int:
    """For the target or one covariate: the context, a separator and the horizon."""
    return patches(steps) + 1 + patches(horizon)


def peak_floats(config: ModelConfig) -> int:
    """With a full context. The height is in a feed-forward layer, which holds its hidden values twice."""
    if not (foundation := config.foundation):
        return 0
    (steps, rows), ahead = context_shape(config), patches(config.horizon)
    token = 2 * foundation.hidden_width + 5 * foundation.width + 6 * PATCH + rows
    return rows * (tokens(steps, config.horizon) * token + (ahead + 1) * (foundation.width + 3 * PATCH * QUANTILES))
