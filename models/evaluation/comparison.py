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
from tempocast.models.sizing.defaults import default_config

Basis = Literal["state", "memory", "parameters"]
SIZES: dict[Basis, Callable[[ModelConfig], int]] = {
    "state": budgets.state_bytes,
    "memory": budgets.one_series_bytes,
    "parameters": memory.parameters,
}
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
    """Each architecture grown or shrunk to each size, all with the same smoothers. Without sizes, three usual ones."""
    measure = SIZES[basis]
    defaults = [default_config(each, settings, calendar, columns, stats) for each in dict.fromkeys(architectures)]
    found = []
    for size in sorted(set(sizes)) or _usual_sizes(defaults[0], basis):
        for default in defaults:
            # The head keeps no state, so at equal state all have the same one.
            shape = budgets.balanced(
                default,
                settings,
                _at_most(measure, size),
                WIDEST,
                narrows_head=basis != "state",
            )
            if shape is None:
                least = measure(budgets.smallest(default, settings, narrows_head=basis != "state"))
                raise ModelError(f"No {default.architecture} fits a size of {size} ({basis}): the smallest is {least}.")
            exact = shape.model_dump(
                include={"architecture", "kernel_size", "levels", "channels", "head_width", "seasons"}
            )
            fixed = settings.model_copy(update=exact | {"memory_budget": None, "state_budget": None})
            found.append(
                ComparisonEntry(architecture=shape.architecture, size=size, used=measure(shape), settings=fixed)
            )
    return found


def _at_most(measure: Callable[[ModelConfig], int], size: int) -> budgets.Fits:
    return lambda config: measure(config) <= size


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
        parameters=memory.parameters(cards[0].config),
        training_seconds=statistics.mean(each.seconds for each in trainings),
        training_peak_bytes=max(each.peak_bytes for each in trainings),
    )


def pareto_front(points: Sequence[tuple[float, float]]) -> list[bool]:
    """For each (size, error), whether no other is as small and as good, and better in one of the two."""
    return [
        not any(other != point and other[0] <= point[0] and other[1] <= point[1] for other in points)
        for point in points
    ]
