"""The memory that a model will need, without training it."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from tempocast.models.config import ModelConfig
from tempocast.models.data.calendar import Calendar
from tempocast.models.data.series import Column
from tempocast.models.data.stats import DatasetStats
from tempocast.models.settings import BackboneName, ModelSettings
from tempocast.models.sizing import budgets, defaults, memory
from tempocast.models.sizing.memory import Memory
from tempocast.service.forecasting import loaders
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.schemas import Frequency
from tempocast.service.ingest.schema import DatasetSchema
from tempocast.service.store import datasets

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


def for_request(context: Context, request: PlanRequest) -> Plan:
    if request.dataset is None:
        return for_description(request, request)
    with context.database.read() as connection:
        dataset = datasets.get(connection, request.dataset)
        stats = loaders.stats(connection, dataset)
        return plan(request, loaders.schema(dataset), stats, request.series or dataset.series)


def for_description(settings: ModelSettings, description: DataDescription) -> Plan:
    columns = tuple(map(Column, dict.fromkeys([*settings.known, *description.covariates])))
    schema = DatasetSchema(calendar=Calendar(description.freq or ""), columns=columns)
    return plan(
        settings,
        schema,
        DatasetStats(description.series or 1, description.history or DatasetStats.longest),
        description.series or 1,
    )


def plan(settings: ModelSettings, schema: DatasetSchema, stats: DatasetStats, series: int) -> Plan:
    first, *others = defaults.candidates(settings, schema.calendar, schema.columns, stats)
    widths = [settings.channels] if settings.channels else sorted({*WIDTHS, first.channels})
    has_budget = settings.memory_budget or settings.state_budget
    deepest = [budgets.deepest(first, settings, width) for width in widths if has_budget]
    return Plan(
        **dict(_shape(first, series)),
        series=series,
        alternatives=[_shape(each, series) for each in others],
        longest=[_shape(each, series) for each in deepest if each],
    )


def _shape(config: ModelConfig, series: int) -> ModelShape:
    sizes = {"parameters": memory.parameters(config), "memory": memory.report(config, series)}
    return ModelShape.model_validate(dict(config) | sizes)
