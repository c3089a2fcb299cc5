"""Comparing architectures at equal size: the entries to train, and their results."""

import statistics
from collections.abc import Callable, Sequence
from typing import Literal

from pydantic import BaseModel, Field

from tempocast.models.card import ModelCard
from tempocast.models.config import ModelConfig
from tempocast.models.data.calendar import Calendar
from tempocast.models.data.series import Column
from tempocast.models.data.stats import DatasetStats
from tempocast.models.errors import ModelError
from tempocast.models.settings import BackboneName, ModelSettings
from tempocast.models.sizing import budgets, memory
from tempocast.models.sizing.defaults import default_config, plan

Basis = Literal["state", "memory", "parameters"]
SIZES: dict[Basis, Callable[[ModelConfig], int]] = {
    "state": budgets.state_bytes,
    "memory": budgets.one_series_bytes,
    "parameters": memory.parameters,
}
# The settings that an entry chooses.
NETWORK = {"architecture", "kernel_size", "levels", "channels", "head_width", "foundation"}
WIDEST = 128  # a recurrent layer could fill a TCN's state with thousands of channels, and never finish training


class ComparisonEntry(BaseModel):
    architecture: BackboneName
    size: int = Field(description="What it was allowed: bytes, or a number of parameters.")
    used: int = Field(description="What it takes, in the same unit.")
    settings: ModelSettings = Field(description="These build exactly this shape.")


class EntryResult(BaseModel):
    """An entry's trials, one for each seed."""

    sql: float = Field(description="Scaled quantile loss on held-out rows, the mean over seeds.")
    sql_spread: float | None = Field(description="Its standard deviation over seeds; null for one seed.")
    relative_sql: float | None = Field(description="`sql` over seasonal naive's.")
    mase: float
    coverage: float
    memory: memory.Memory
    parameters: int
    training_seconds: float
    training_peak_bytes: int


def entries(
    settings: ModelSettings,
    architectures: Sequence[BackboneName],
    basis: Basis,
    sizes: Sequence[int],
    calendar: Calendar,
    columns: tuple[Column, ...],
    stats: DatasetStats,
) -> list[ComparisonEntry]:
    """Each architecture grown or shrunk to each size, all with the same smoothers. Without sizes, three usual ones.

    Budgets bound every entry. Sizes beyond them would repeat a shape, which is listed once. A `foundation` model
    is in one further entry, the last.
    """
    if settings.quality == "instant":
        raise ModelError('A comparison trains shapes that are not pretrained. Use `quality` "fast" or above.')
    if settings.foundation:
        plain = settings.model_copy(update={"foundation": None})
        found = entries(plain, architectures, basis, sizes, calendar, columns, stats)
        mixed = settings.model_copy(update={"architecture": architectures[0]})
        return [*found, _foundation_entry(mixed, basis, calendar, columns, stats)]
    measure, has_budget = SIZES[basis], bool(settings.state_budget or settings.memory_budget)
    if has_budget:  # with the seasons that a model keeps under these budgets
        first = budgets.shrink(default_config(architectures[0], settings, calendar, columns, stats), settings)
        settings = settings.model_copy(update={"seasons": first.seasons})
    defaults = [default_config(each, settings, calendar, columns, stats) for each in dict.fromkeys(architectures)]
    budget = {"state": settings.state_budget, "memory": settings.memory_budget}.get(basis)
    narrows_head = basis != "state" or bool(settings.memory_budget)  # the head keeps no state
    found = []
    for size in sorted({min(size, int(budget or size)) for size in sizes or _usual_sizes(defaults[0], basis)}):
        for default in defaults:
            shape = budgets.balanced(
                default, settings, _fits(measure, size, settings), WIDEST, narrows_head=narrows_head
            )
            if shape is None:
                raise _too_small(budgets.smallest(default, settings, narrows_head=narrows_head), settings, basis, size)
            fixed = settings.model_copy(update=shape.model_dump(include={*NETWORK, "seasons"}))
            if not has_budget or all(entry.settings != fixed for entry in found):
                entry = ComparisonEntry(architecture=shape.architecture, size=size, used=measure(shape), settings=fixed)
                found.append(entry)
    return found


def _foundation_entry(
    settings: ModelSettings, basis: Basis, calendar: Calendar, columns: tuple[Column, ...], stats: DatasetStats
) -> ComparisonEntry:
    """The model that these settings train, whatever the sizes of the other entries."""
    shape = plan(settings, calendar, columns, stats)
    fixed = settings.model_copy(update=shape.model_dump(include={*NETWORK, "seasons"} - {"foundation"}))
    used = SIZES[basis](plan(fixed, calendar, columns, stats))
    return ComparisonEntry(architecture=shape.architecture, size=used, used=used, settings=fixed)


def _fits(measure: Callable[[ModelConfig], int], size: int, settings: ModelSettings) -> budgets.Fits:
    is_within = budgets.within(settings)
    return lambda config: measure(config) <= size and is_within(config)


def _too_small(smallest: ModelConfig, settings: ModelSettings, basis: Basis, size: int) -> ModelError:
    if budgets.within(settings)(smallest):
        least = SIZES[basis](smallest)
        return ModelError(f"No {smallest.architecture} fits a size of {size} ({basis}): the smallest is {least}.")
    return ModelError(
        f"No {smallest.architecture} fits the budgets: the smallest has a state of {budgets.state_bytes(smallest)} "
        f"bytes, and takes {budgets.one_series_bytes(smallest)} in all. Leave it out of `architectures`."
    )


def _usual_sizes(config: ModelConfig, basis: Basis) -> list[int]:
    if basis == "state":
        return [
            memory.state_dtype(config)["smoothers"].itemsize + config.ensemble_size * size for size in (256, 1024, 4096)
        ]
    return [SIZES[basis](config) // share for share in (8, 3, 1)]


def result(cards: Sequence[ModelCard]) -> EntryResult:
    """From the cards of one entry's trainings, which must all have scores."""
    scores = [card.scores for card in cards if card.scores]
    trainings = [card.training for card in cards if card.training]
    if len(scores) < len(cards):
        raise ModelError("The series are too short to hold out rows for a comparison. Shorten the horizon.")
    sql, naive = (
        statistics.mean(each.sql for each in scores),
        statistics.mean(each.seasonal_naive.sql for each in scores),
    )
    return EntryResult(
        sql=sql,
        sql_spread=statistics.stdev(each.sql for each in scores) if len(scores) > 1 else None,
        relative_sql=sql / naive if naive else None,
        mase=statistics.mean(each.mase for each in scores),
        coverage=statistics.mean(each.coverage for each in scores),
        memory=cards[0].memory(trainings[0].series),
        parameters=cards[0].parameters,
        training_seconds=statistics.mean(each.seconds for each in trainings),
        training_peak_bytes=max(each.peak_bytes for each in trainings),
    )


def pareto_front(points: Sequence[tuple[float, float]]) -> list[bool]:
    """For each (size, error), whether no other is as small and as good, and better in one of the two."""
    return [
        not any(other != point and other[0] <= point[0] and other[1] <= point[1] for other in points)
        for point in points
    ]
