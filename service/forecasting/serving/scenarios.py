"""What-if scenarios: the template of the known columns' future, and a changed future's forecast beside the base."""

from collections.abc import Generator, Iterator, Sequence
from typing import Annotated, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, TypeAdapter, model_validator

from tempocast.models.data.series import TARGET, Column, Floats, Series
from tempocast.service import export
from tempocast.service.batching import batches
from tempocast.service.errors import ServiceError, quoted
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.registry.servable import servable_steps
from tempocast.service.forecasting.serving import predict, request_rows
from tempocast.service.forecasting.serving.predict import ForecastQuery, ForecastResult, OriginQuery, ResolvedQuery
from tempocast.service.forecasting.serving.request_rows import Rows
from tempocast.service.forecasting.serving.results import ForecastBatch
from tempocast.service.forecasting.time_range import TimeRange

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


def template(context: Context, name: str, query: OriginQuery) -> Generator[pa.Table, None, None]:
    """The known columns over the horizon: as stored, else by their defaults, else blank."""
    with context.database.read() as connection:
        predictor = predict.open_predictor(context, connection, name, query.version)
        resolved = predict.resolve(context, connection, predictor, query)
        # With the dataset's categories, so that those which the model has never seen keep their names.
        stored, defaults = {column.name: column for column in predictor.columns}, predictor.signature.defaults
        columns = tuple(_with_category(stored[known], str(defaults.get(known))) for known in predictor.signature.known)
        shown = predictor.signature.model_copy(update={"columns": columns, "horizon": resolved.horizon, "leads": {}})
        blank = np.full(resolved.horizon, np.nan)
        rows = (
            (entry.name, Series(origin + 1, blank, shown.future(shown.align(series, predictor.columns), origin)))
            for some in batches(resolved.requests)
            for (entry, _, origin), series in zip(some, predictor.future_rows(some), strict=True)
        )
        for table in export.observations(shown.calendar, columns, rows):
            yield table.drop_columns(TARGET)


def _with_category(column: Column, category: str) -> Column:
    return column if column.categories is None else Column(column.name, (*column.categories, category))


def forecast(
    context: Context, name: str, query: ForecastQuery, scenario: Scenario
) -> tuple[ForecastResult, Iterator[pa.Table]]:
    """Without `query.series`, the result holds the series that the scenario touches."""
    if not scenario.future and not scenario.changes:
        raise ServiceError("A scenario needs `changes` or `future`.")
    with context.database.read() as connection:
        predictor = predict.open_predictor(context, connection, name, query.version)
        signature, given = predictor.signature, request_rows.read_future(context, predictor, scenario.future)
        named = list(dict.fromkeys([*given, *(each for change in scenario.changes for each in change.series)]))
        request_rows.check_stored_ids(connection, predictor, named)
        if not query.series and all(change.series for change in scenario.changes):
            query = query.model_copy(update={"series": named})
        resolved = predict.resolve(context, connection, predictor, query, named)
        requests = resolved.requests
        request_rows.check_stored_future(resolved, given)
        futures = np.empty((len(requests), signature.horizon, signature.future_width))
        futures[:] = [future for some in batches(requests) for future in predictor.futures(some, given)] or 0
        _apply_all(scenario.changes, resolved, futures)
        blank = np.full(signature.horizon, np.nan)
        changed = {
            r.entry.name: Series(r.origin + 1, blank, values) for r, values in zip(requests, futures, strict=True)
        }
        result = predict.gather(context, connection, resolved, changed)
        # From the same states, and not from stored forecasts, whose last digits would show as differences.
        base = ForecastBatch(signature, horizon=resolved.horizon)
        predictor.forecast(base, requests, {})
    result.batch.require_any()
    return result, _tables(result.batch, base, query.levels)


def _apply_all(changes: Sequence[Change], resolved: ResolvedQuery, futures: Floats) -> None:
    """A change that lies wholly beyond the steps that can be served would pass for one without effect."""
    firsts = []  # for each change, the first step that it touches in each series
    for change in changes:
        where = _apply(change, resolved, futures[:, : resolved.horizon])
        firsts.append(np.where(where.any(axis=1), where.argmax(axis=1), resolved.horizon))
    known = len(resolved.predictor.signature.known)
    served = np.array([servable_steps(future[: resolved.horizon, :known]) for future in futures])
    for change, first in zip(changes, firsts, strict=True):
        if served.any() and (first >= served).all():
            raise ServiceError(
                f"The change to {change.column!r} falls only on steps that cannot be forecast, since known columns "
                "lack future values up to there. Fill in the template, and send it as `future`."
            )


def _apply(change: Change, resolved: ResolvedQuery, futures: Floats) -> NDArray[np.bool_]:
    """Changes `futures` in place, and gives the (series, step) that it touched."""
    signature, requests, horizon = resolved.predictor.signature, resolved.requests, resolved.horizon
    if change.column not in signature.known:
        known = f"The known ones are {quoted(list(signature.known))}" if signature.known else "Set `known`, and train"
        raise ServiceError(f"{quoted([change.column])} is not a known column of this model. {known}.")
    place = signature.known.index(change.column)
    categories, value = signature.columns[place].categories, change.set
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
    if (last := max(change.steps, default=0)) > horizon:
        raise ServiceError(f"There is no step {last}: the horizon is {horizon}.")
    steps, wanted, names = np.arange(1, horizon + 1), change.positions(signature.calendar), {*change.series}
    positions = np.add.outer([request.origin for request in requests], steps)
    where = (positions >= wanted.start) & (positions < wanted.stop) & np.isin(steps, change.steps or steps)
    where &= np.array([not names or request.entry.name in names for request in requests], bool)[:, None]
    if not where.any():
        raise ServiceError(f"The change to {change.column!r} falls on no step of the series asked for.")
    values, factor = futures[..., place], 1 if change.multiply is None else change.multiply
    values[where] = values[where] * factor + (change.add or 0) if value is None else value
    return np.asarray(where)


def _tables(scenario: ForecastBatch, base: ForecastBatch, levels: Sequence[float]) -> Iterator[pa.Table]:
    means, done = np.full(sum(len(values) for _, values in scenario.served.values()), np.nan), 0
    for name, (_, values) in scenario.served.items():
        if name in base.served:  # a scenario may fill in steps that the base lacks
            own = base.served[name][1][: len(values), 0]
            means[done : done + len(own)] = own
        done += len(values)
    done = 0
    for table in scenario.tables(levels):
        own, done = means[done : done + len(table)], done + len(table)
        table = table.append_column("base", pa.array(own, from_pandas=True))
        yield table.append_column("difference", pa.array(table["mean"].to_numpy() - own, from_pandas=True))
