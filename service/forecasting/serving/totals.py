"""Means summed over series and over time, from a common origin. Quantiles do not add up, so there are none."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pydantic import Field

from tempocast.models.data.calendar import Calendar
from tempocast.models.data.series import ID, TIME, Integers
from tempocast.service.errors import ServiceError, quoted
from tempocast.service.forecasting import loaders
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.datasets import id_columns
from tempocast.service.forecasting.datasets.crud import split_ids
from tempocast.service.forecasting.registry.servable import longest_gap_in_total
from tempocast.service.forecasting.schemas import Frequency
from tempocast.service.forecasting.serving import predict
from tempocast.service.forecasting.serving.predict import ForecastQuery, ForecastResult, SeriesSelection


class Grouping(SeriesSelection):
    by: list[str] = Field([], description="Id columns, or covariates such as region. The default is one total.")
    period: Frequency | None = Field(None, description="A longer frequency to sum the steps into: W-MON, MS, QS, YS.")


def get(context: Context, name: str, grouping: Grouping) -> tuple[ForecastResult, pa.Table]:
    query = ForecastQuery(**grouping.model_dump(include=set(SeriesSelection.model_fields)), origin="common")
    with context.database.read() as connection:
        predictor = predict.open_predictor(context, connection, name, query.version)
        if query.retire_after is None:
            query.retire_after = longest_gap_in_total(predictor.signature)
        resolved = predict.resolve(context, connection, predictor, query)
        names, dataset = [entry.name for entry in resolved.entries], resolved.predictor.dataset
        ids: dict[str, Sequence[str | None]] = {ID: names, **id_columns.columns(connection, dataset, resolved.entries)}
        measure = list(ids)[-1:] if id_columns.has_measures(dataset) else []  # sales and prices are never added up
        choices = list(dict.fromkeys([*ids, *(column.name for column in loaders.schema(dataset).columns)]))
        by = list(dict.fromkeys([*split_ids(grouping.by, choices), *measure]))
        if unknown := [column for column in by if column not in choices]:
            raise ServiceError(f"There is no id column or covariate {quoted(unknown)}.", option="by", choices=choices)
        ids |= {each: id_columns.latest(connection, dataset, resolved.entries, each) for each in by if each not in ids}
        result = predict.gather(context, connection, resolved, {})
    batch, signature = result.batch, result.batch.signature
    batch.require_any()

    groups: dict[tuple[str | None, ...], int] = {}
    group = [groups.setdefault(tuple(ids[column][index] for column in by), len(groups)) for index in range(len(names))]
    sums, members = np.zeros((len(groups), batch.horizon)), np.zeros(len(groups), np.int64)
    ends = np.full(len(groups), batch.horizon)  # a total ends with its shortest member, so that all its rows have all
    for index, each in zip(group, names, strict=True):
        if each in batch.served:
            means = batch.served[each][1][:, 0]
            sums[index, : len(means)] += means
            members[index] += 1
            ends[index] = min(ends[index], len(means))
    sums[np.arange(batch.horizon) >= ends[:, None]] = 0
    sums[members == 0] = np.nan

    calendar, periods = _periods(signature.calendar, grouping.period, resolved.common or 0, batch.horizon)
    distinct, starts, lengths = np.unique(periods[1:-1], return_index=True, return_counts=True)
    steps = np.minimum(ends[:, None] - starts, lengths)
    rows = row_group, row_period = np.nonzero(steps > 0)
    figures = {
        TIME: pa.array(calendar.labels(distinct)).take(row_period),
        "mean": pa.array(np.add.reduceat(sums, starts, axis=1)[rows], from_pandas=True),
        "members": members[row_group],
        "left_out": (np.bincount(group) - members)[row_group],
        "steps": steps[rows],
        "complete": (~np.isin(distinct, periods[[0, -1]]) & (steps == lengths))[rows],
    }
    keys = (pa.array(values, pa.string()).take(row_group) for values in zip(*groups, strict=True))
    return result, pa.table(
        dict(zip((id_columns.unique_name(column, figures) for column in by), keys, strict=True)) | figures
    )


def _periods(calendar: Calendar, period: str | None, origin: int, horizon: int) -> tuple[Calendar, Integers]:
    """The period of each step, and of one more at either end: these show which periods the horizon only touches."""
    positions = np.arange(origin, origin + horizon + 2)
    if period is None:
        return calendar, positions
    longer = Calendar(period, calendar.timezone)
    if longer.step_seconds < calendar.step_seconds:
        raise ServiceError(f"`period` ({period}) is shorter than the data's step ({calendar.freq}).", option="period")
    times = calendar.times(positions)
    if longer.subdaily:  # shifts of eight hours start at the data's midnight, not at that of UTC
        days = Calendar("D", calendar.timezone)
        longer = longer.through(days.times(days.positions(times[1:2]))[0])
    return longer, longer.positions(times)
