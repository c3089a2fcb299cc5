"""Memory budgets: shrinking a config until it fits them. What the user has set stays as set."""

from bisect import bisect_left
from collections.abc import Callable, Iterator

from tempocast.models.config import ModelConfig, SmoothingConfig
from tempocast.models.errors import ModelError
from tempocast.models.settings import MOST_LEVELS, ModelSettings
from tempocast.models.sizing import foundation, memory

Fits = Callable[[ModelConfig], bool]
NARROWEST_HEAD = 4


def one_series_bytes(config: ModelConfig) -> int:
    return memory.weights_bytes(config) + state_bytes(config) + memory.peak_bytes(config)


def state_bytes(config: ModelConfig) -> int:
    return memory.state_dtype(config).itemsize


def within(settings: ModelSettings) -> Fits:
    state, whole = settings.state_budget, settings.memory_budget
    return lambda each: (not state or state_bytes(each) <= state) and (not whole or one_series_bytes(each) <= whole)


def shrink(config: ModelConfig, settings: ModelSettings) -> ModelConfig:
    """Give up a foundation model's context, ensemble members, width and depth, a second season, and the first last."""
    fits, narrows_head = within(settings), bool(settings.memory_budget)
    while config.foundation and config.foundation.context > foundation.SHORTEST_CONTEXT and not fits(config):
        config = foundation.with_changes(config, context=config.foundation.context // 2)
    while config.ensemble_size > 1 and not fits(config):
        config = config.model_copy(update={"ensemble_size": config.ensemble_size - 1})
    if fits(config):
        return config
    for count in range(len(config.seasons), -1, -1) if settings.seasons is None else [len(config.seasons)]:
        seasons = config.seasons[:count]
        simpler = config.model_copy(
            update={"seasons": seasons, "smoothing": SmoothingConfig.suited_to(config.calendar, seasons)}
        )
        shape = balanced(simpler, settings, fits, config.channels, narrows_head=narrows_head)
        if shape and (count <= 1 or settings.seasons or shape.channels >= min(8, config.channels)):
            return shape
    shape = smallest(simpler, settings, narrows_head=narrows_head)
    needs = {"memory_budget": one_series_bytes(shape), "state_budget": state_bytes(shape)}
    short = {name: need for name, need in needs.items() if need > (getattr(settings, name) or need)}
    asked = " and ".join(f"`{name}` of {int(getattr(settings, name))} bytes" for name in short)
    least = " and ".join(f"`{name}` is {need} bytes" for name, need in short.items())
    remedy = f" That counts {config.foundation.name}: leave `foundation` out to need less." if config.foundation else ""
    raise ModelError(
        f"No {config.architecture} with these settings fits a {asked}: the smallest possible {least}.{remedy}"
    )


def balanced(
    config: ModelConfig, settings: ModelSettings, fits: Fits, widest: int, *, narrows_head: bool
) -> ModelConfig | None:
    """The deepest shape that is still wide enough for its depth, as wide as fits."""
    shape = None
    for depth in _depths(config, settings):
        widths = [settings.channels] if settings.channels else range(1, widest + 1)
        fitting = bisect_left(
            widths, True, key=lambda width: not fits(_with_width(depth, settings, width, narrows_head=narrows_head))
        )
        if fitting:
            shape = _with_width(depth, settings, widths[fitting - 1], narrows_head=narrows_head)
            if fitting == len(widths) or shape.channels >= 2 * (shape.levels or 0) + 2:
                break
    return shape


def smallest(config: ModelConfig, settings: ModelSettings, *, narrows_head: bool) -> ModelConfig:
    *_, shallowest = _depths(config, settings)
    return _with_width(shallowest, settings, settings.channels or 1, narrows_head=narrows_head)


def deepest(config: ModelConfig, settings: ModelSettings, channels: int) -> ModelConfig | None:
    """The longest receptive field that the budgets buy at this width. None without convolutions, or if none fits."""
    shape = _with_width(config, settings, channels, narrows_head=bool(settings.memory_budget))
    shapes = (shape.model_copy(update={"levels": levels}) for levels in range(MOST_LEVELS, 0, -1))
    return next(filter(within(settings), shapes), None) if config.levels else None


def _depths(config: ModelConfig, settings: ModelSettings) -> Iterator[ModelConfig]:
    yield config
    if config.levels and not settings.levels:
        yield from (config.model_copy(update={"levels": levels}) for levels in range(config.levels - 1, 0, -1))


def _with_width(config: ModelConfig, settings: ModelSettings, channels: int, *, narrows_head: bool) -> ModelConfig:
    head = config.head_width
    if narrows_head and not settings.head_width:
        head = min(max(2 * channels, NARROWEST_HEAD), head)
    return config.model_copy(update={"channels": channels, "head_width": head})
