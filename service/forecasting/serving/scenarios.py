"""Changing the future of known columns: the rows to fill in, and a scenario beside the base."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Self

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, TypeAdapter, model_validator

from tempocast.models.config import ModelConfig
from tempocast.models.data.series import Column, Floats, Series
from tempocast.service import export
from tempocast.service.batching import batches
from tempocast.service.errors import ServiceError, quoted
from tempocast.service.forecasting import loaders
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.serving import adhoc, future_defaults, predict
from tempocast.service.forecasting.serving.adhoc import Rows
from tempocast.service.forecasting.serving.predict import ForecastQuery, ForecastResult
from tempocast.service.forecasting.serving.predictor import Predictor, SeriesRequest
from tempocast.service.forecasting.serving.results import ForecastBatch
from tempocast.service.forecasting.time_range import TimeRange
from tempocast.service.ingest.schema import TARGET

_NUMBER: TypeAdapter[float] = TypeAdapter(FiniteFloat)


class Change(TimeRange):
    model_config = ConfigDict(extra="forbid")

    column: str = Field(description="A known column.")
    set: FiniteFloat | str | None = Field(None, description="A number or a category.")
    add: FiniteFloat | None = None
    multiply: FiniteFloat | None = Field(None, description="0.9 is 10% down.")
    series: list[str] = Field([], min_length=1, description="Ids. The default is all that are asked for.")
    steps: list[Annotated[int, Field(ge=1, le=10**6)]] = Field(
        [], min_length=1, description="Steps ahead, from 1. The default is all."
    )

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if [self.set, self.add, self.multiply].count(None) != 2:
            raise ValueError("give one of `set`, `add` and `multiply`")
        return self


class Scenario(BaseModel):
    model_config = ConfigDict(extra="forbid")

    future: Rows | None = Field(None, description="Rows of the template, which come before the stored ones.")
    changes: list[Change] = Field([], max_length=100, description="Applied in order, after `future` and the defaults.")


def template(context: Context, name: str, selection: ForecastQuery) -> Generator[pa.Table, None, None]:
    """The known columns over the horizon: as stored, else by their defaults, else blank."""
    with context.database.read() as connection:
        chosen = predict.resolve(context, connection, name, selection)
        (outcome, requests), stream = predict.begin(context, connection, chosen), chosen.stream
        blueprint, columns = outcome.blueprint, loaders.schema(stream.dataset).columns
        places = [[column.name for column in columns].index(known) for known in blueprint.known]

        def rows() -> Iterator[tuple[str, Series]]:
            for some in batches(requests):
                for (entry, _, origin), ahead in zip(some, stream.ahead(some, blueprint.horizon), strict=True):
                    one = future_defaults.filled(ahead, columns, stream.defaults, origin, blueprint.horizon)
                    one = one.window(origin + 1, one.stop)
                    yield entry.name, replace(one, covariates=one.covariates[:, places])

        shown = [_with_spare(columns[place], str(stream.defaults.get(columns[place].name))) for place in places]
        for table in export.observations(blueprint.calendar, shown, rows()):
            yield table.drop_columns(TARGET)


def _with_spare(column: Column, category: str) -> Column:
    return column if column.categories is None else Column(column.name, (*column.categories, category))


def forecast(
    context: Context, name: str, selection: ForecastQuery, whatif: Scenario
) -> tuple[ForecastResult, Iterator[pa.Table]]:
    """Without `selection.series`, the answer holds the series that the scenario touches."""
    if not whatif.future and not whatif.changes:
        raise ServiceError("A scenario needs `changes` or `future`.")
    with context.database.read() as connection:
        stream = predict.open_predictor(context, connection, name, selection)
        blueprint = predict.usable_blueprint(context, connection, name, stream)
        given = adhoc.read_future(context, name, stream, whatif.future) if whatif.future else {}
        named = list(dict.fromkeys([*given, *(each for change in whatif.changes for each in change.series)]))
        adhoc.check_stored(connection, stream, named)
        if not selection.series and all(change.series for change in whatif.changes):
            selection = selection.model_copy(update={"series": named})
        chosen = predict.resolve(context, connection, name, selection)
        _, requests = predict.begin(context, connection, chosen, named)
        futures = np.empty((len(requests), blueprint.horizon, len(blueprint.known)))
        futures[:] = [future for some in batches(requests) for future in stream.futures(some, given)] or 0
        if given:
            _check_future(stream, [each for each in requests if each.entry.name in given], given)
        for change in whatif.changes:
            _apply(change, blueprint, requests, futures)
        blank = np.full(blueprint.horizon, np.nan)
        changed = {
            r.entry.name: Series(r.origin + 1, blank, values) for r, values in zip(requests, futures, strict=True)
        }
        answer = predict.gather(context, connection, chosen, changed)
        # From the same states, and not from stored forecasts, whose last digits would show as differences.
        base = ForecastBatch(blueprint)
        stream.forecast(base, requests, {})
    answer.outcome.require_any()
    return answer, _tables(answer.outcome, base, selection.levels)


def _check_future(stream: Predictor, requests: Sequence[SeriesRequest], given: Mapping[str, Series]) -> None:
    """Rows at other times would pass for a change without effect, and a mistyped category for one with an effect."""
    blueprint = stream.forecaster.blueprint
    futures = [stream.forecaster.future(given[request.entry.name], request.origin) for request in requests]
    if requests and np.isnan(futures).all():
        raise ServiceError(
            f"`future` has no value of {quoted(list(blueprint.known))} within the horizon. Start from the template."
        )
    columns = blueprint.columns[: len(blueprint.known)]
    spare = np.array([np.nan if column.categories is None else len(column.categories) for column in columns])
    for request, future in zip(requests, futures, strict=True):
        if (unseen := future == spare).any():
            unseen &= stream.futures([request], {})[0] != spare  # the template shows those that are stored
            for column in (columns[place] for place in np.flatnonzero(unseen.any(axis=0))):
                raise ServiceError(
                    f"In `future`, series {request.entry.name!r} has a {column.name!r} that the model has never seen. "
                    f"It knows {quoted(list(column.categories or ()), 30)}."
                )


def _apply(change: Change, blueprint: ModelConfig, requests: Sequence[SeriesRequest], futures: Floats) -> None:
    if change.column not in blueprint.known:
        known = f"The known ones are {quoted(list(blueprint.known))}" if blueprint.known else "Set `known`, and train"
        raise ServiceError(f"{quoted([change.column])} is not a known column of this model. {known}.")
    place = blueprint.known.index(change.column)
    categories, value = blueprint.columns[place].categories, change.set
    if categories is not None:
        if value not in categories:
            raise ServiceError(f"{change.column!r} can only be `set`, to one of {quoted(list(categories), 30)}.")
        value = categories.index(str(value))
    elif isinstance(value, str):
        try:
            value = _NUMBER.validate_python(value)  # a shell or a form has only text
        except ValueError:
            raise ServiceError(
                f"{change.column!r} holds numbers, so it cannot be set to {quoted([str(value)])}."
            ) from None
    if (last := max(change.steps, default=0)) > blueprint.horizon:
        raise ServiceError(f"There is no step {last}: the horizon is {blueprint.horizon}.")
    steps, wanted, names = np.arange(1, blueprint.horizon + 1), change.positions(blueprint.calendar), {*change.series}
    positions = np.add.outer([request.origin for request in requests], steps)
    where = (positions >= wanted.start) & (positions < wanted.stop) & np.isin(steps, change.steps or steps)
    where &= np.array([not names or request.entry.name in names for request in requests], bool)[:, None]
    if not where.any():
        raise ServiceError(f"The change to {change.column!r} falls on no step of the series asked for.")
    values, factor = futures[..., place], 1 if change.multiply is None else change.multiply
    values[where] = values[where] * factor + (change.add or 0) if value is None else value


def _tables(scenario: ForecastBatch, base: ForecastBatch, levels: Sequence[float]) -> Iterator[pa.Table]:
    blank, done = np.full(base.blueprint.horizon, np.nan), 0
    means = np.concatenate([base.served[name][1][:, 0] if name in base.served else blank for name in scenario.served])
    for table in scenario.tables(levels):
        own, done = means[done : done + len(table)], done + len(table)
        table = table.append_column("base", pa.array(own, from_pandas=True))
        yield table.append_column("difference", pa.array(table["mean"].to_numpy() - own, from_pandas=True))
