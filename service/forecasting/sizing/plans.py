"""The memory that a model will need, without training it."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator
from sqlalchemy import Connection

from tempocast.models.config import ModelConfig
from tempocast.models.data.calendar import Calendar
from tempocast.models.data.series import Column, Series
from tempocast.models.errors import ModelError
from tempocast.models.settings import BackboneName, ModelSettings
from tempocast.models.sizing import budgets, defaults, memory
from tempocast.models.sizing.defaults import DatasetStats
from tempocast.models.sizing.memory import Memory
from tempocast.service.forecasting import loaders
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.schemas import Frequency
from tempocast.service.ingest.schema import DatasetSchema
from tempocast.service.store import catalog, datasets
from tempocast.service.store.rows import DatasetRow

WIDTHS = (1, 2, 4, 8, 16, 32, 64)


class DataDescription(BaseModel):
    """Data that is described rather than stored."""

    model_config = ConfigDict(extra="forbid")

    freq: Frequency | None = Field(None, description="In place of a dataset: its frequency, such as h, D, W or MS.")
    series: int | None = Field(None, ge=1, le=10**12, description="The default is the dataset's number, or 1.")
    history: int | None = Field(None, ge=1, le=10**9, description="Steps in the longest series; by default, many.")
    covariates: tuple[str, ...] = Field((), max_length=256, description="Columns of numbers, beside the known ones.")


class PlanRequest(ModelSettings, DataDescription):
    dataset: str | None = Field(None, max_length=100, description="A stored dataset, in place of `freq`.")

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.dataset is None) == (self.freq is None) or (self.dataset and (self.history or self.covariates)):
            raise ValueError("give either `dataset`, or `freq` with any of `history` and `covariates`")
        return self


class ModelShape(BaseModel):
    """As a model's settings, the first six fields build exactly this."""

    architecture: BackboneName
    kernel_size: int | None
    levels: int | None
    channels: int
    head_width: int
    seasons: tuple[int, ...]
    parameters: int
    memory: Memory


class Plan(ModelShape):
    series: int
    alternatives: list[ModelShape] = Field(description="The other architectures that `auto` will try.")
    longest: list[ModelShape] = Field(
        description="With a budget: the longest receptive field that it buys at each width."
    )


def for_request(context: Context, question: PlanRequest) -> Plan:
    if question.dataset is None:
        return for_description(question, question)
    with context.database.read() as connection:
        dataset = datasets.get(connection, question.dataset)
        return plan(question, loaders.schema(dataset), extent(connection, dataset), question.series or dataset.series)


def for_description(settings: ModelSettings, sketch: DataDescription) -> Plan:
    columns = tuple(map(Column, dict.fromkeys([*settings.known, *sketch.covariates])))
    schema = DatasetSchema(calendar=Calendar(sketch.freq or ""), columns=columns)
    return plan(settings, schema, DatasetStats(longest=sketch.history or DatasetStats.longest), sketch.series or 1)


def plan(settings: ModelSettings, schema: DatasetSchema, extent: DatasetStats, series: int) -> Plan:
    first, *others = defaults.candidates(settings, schema.calendar, schema.columns, extent)
    widths = [settings.channels] if settings.channels else sorted({*WIDTHS, first.channels})
    has_budget = settings.memory_budget or settings.state_budget
    deepest = [budgets.deepest(first, settings, width) for width in widths if has_budget]
    return Plan(
        **dict(_shape(first, series)),
        series=series,
        alternatives=[_shape(each, series) for each in others],
        longest=[_shape(each, series) for each in deepest if each],
    )


def _shape(blueprint: ModelConfig, series: int) -> ModelShape:
    sizes = {"parameters": memory.parameters(blueprint), "memory": memory.report(blueprint, series)}
    return ModelShape.model_validate(dict(blueprint) | sizes)


def extent_of(series: Iterable[Series]) -> DatasetStats:
    """As training will find it: a series runs from its first value to its last."""
    spans = [(int(np.ptp(seen)) + 1, len(seen)) for one in series if len(seen := np.flatnonzero(~np.isnan(one.y)))]
    if not spans:
        raise ModelError("The data has no values of y to learn from.")
    lengths, points = zip(*spans, strict=True)
    return DatasetStats(series=len(spans), longest=max(lengths), points=sum(points))


def extent(connection: Connection, dataset: DatasetRow) -> DatasetStats:
    """The same for a stored dataset. Rows are read only where blanks at a series' start could hide its length."""
    totals, longest = catalog.totals(connection, dataset.generation_id), 0
    if totals.origin is None:
        raise ModelError(f"Dataset {dataset.name!r} has no values of y to learn from. Append some first.")
    for entry, rows in catalog.longest_first(connection, dataset.generation_id):
        if rows <= longest:
            break
        if entry.points < rows:
            ((_, series),) = loaders.whole(connection, dataset, [entry])
            rows = extent_of([series.window(entry.start, entry.start + rows)]).longest
        longest = max(longest, rows)
    return DatasetStats(series=dataset.series, longest=longest, points=totals.points)
