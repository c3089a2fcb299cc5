"""Changing a blueprint until it fits a budget. What the user has set stays as set."""

from bisect import bisect_left
from collections.abc import Callable, Iterator

from tempocast.models.config import ModelConfig
from tempocast.models.errors import ModelError
from tempocast.models.settings import MOST_LEVELS, ModelSettings
from tempocast.models.sizing import memory

Fits = Callable[[ModelConfig], bool]
NARROWEST_HEAD = 4


def one_series_bytes(blueprint: ModelConfig) -> int:
    return memory.weights_bytes(blueprint) + state_bytes(blueprint) + memory.peak_bytes(blueprint)


def state_bytes(blueprint: ModelConfig) -> int:
    return memory.state_dtype(blueprint).itemsize


def within(settings: ModelSettings) -> Fits:
    state, whole = settings.state_budget, settings.memory_budget
    return lambda each: (not state or state_bytes(each) <= state) and (not whole or one_series_bytes(each) <= whole)


def shrink(blueprint: ModelConfig, settings: ModelSettings) -> ModelConfig:
    """Give up ensemble members, then width and depth, then a second season, and the first season last."""
    fits, narrows_head = within(settings), bool(settings.memory_budget)
    while blueprint.members > 1 and not fits(blueprint):
        blueprint = blueprint.model_copy(update={"members": blueprint.members - 1})
    if fits(blueprint):
        return blueprint
    for count in range(len(blueprint.seasons), -1, -1) if settings.seasons is None else [len(blueprint.seasons)]:
        simpler = blueprint.model_copy(update={"seasons": blueprint.seasons[:count]})
        shape = balanced(simpler, settings, fits, blueprint.channels, narrows_head=narrows_head)
        if shape and (count <= 1 or settings.seasons or shape.channels >= min(8, blueprint.channels)):
            return shape
    shape = smallest(simpler, settings, narrows_head=narrows_head)
    needs = {"memory_budget": one_series_bytes(shape), "state_budget": state_bytes(shape)}
    short = {name: need for name, need in needs.items() if need > (getattr(settings, name) or need)}
    asked = " and ".join(f"`{name}` of {int(getattr(settings, name))} bytes" for name in short)
    least = " and ".join(f"`{name}` is {need} bytes" for name, need in short.items())
    raise ModelError(f"No {blueprint.architecture} with these settings fits a {asked}: the smallest possible {least}.")


def balanced(
    blueprint: ModelConfig, settings: ModelSettings, fits: Fits, widest: int, *, narrows_head: bool
) -> ModelConfig | None:
    """The deepest shape that is still wide enough for its depth, as wide as fits."""
    shape = None
    for depth in _depths(blueprint, settings):
        widths = [settings.channels] if settings.channels else range(1, widest + 1)
        fitting = bisect_left(
            widths, True, key=lambda width: not fits(_with_width(depth, settings, width, narrows_head=narrows_head))
        )
        if fitting:
            shape = _with_width(depth, settings, widths[fitting - 1], narrows_head=narrows_head)
            if fitting == len(widths) or shape.channels >= 2 * (shape.levels or 0) + 2:
                break
    return shape


def smallest(blueprint: ModelConfig, settings: ModelSettings, *, narrows_head: bool) -> ModelConfig:
    *_, shallowest = _depths(blueprint, settings)
    return _with_width(shallowest, settings, settings.channels or 1, narrows_head=narrows_head)


def deepest(blueprint: ModelConfig, settings: ModelSettings, channels: int) -> ModelConfig | None:
    """The longest receptive field that the budgets buy at this width. None without convolutions, or if none fits."""
    shape = _with_width(blueprint, settings, channels, narrows_head=bool(settings.memory_budget))
    shapes = (shape.model_copy(update={"levels": levels}) for levels in range(MOST_LEVELS, 0, -1))
    return next(filter(within(settings), shapes), None) if blueprint.levels else None


def _depths(blueprint: ModelConfig, settings: ModelSettings) -> Iterator[ModelConfig]:
    yield blueprint
    if blueprint.levels and not settings.levels:
        yield from (blueprint.model_copy(update={"levels": levels}) for levels in range(blueprint.levels - 1, 0, -1))


def _with_width(blueprint: ModelConfig, settings: ModelSettings, channels: int, *, narrows_head: bool) -> ModelConfig:
    head = blueprint.head_width
    if narrows_head and not settings.head_width:
        head = min(max(2 * channels, NARROWEST_HEAD), head)
    return blueprint.model_copy(update={"channels": channels, "head_width": head})
