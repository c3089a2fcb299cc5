"""Reports on a backtest or a track record: a summary, a ranking of series, and forecasts beside their actuals."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, Field

from tempocast.models.data.calendar import Calendar
from tempocast.models.data.series import Column, Floats, Series
from tempocast.models.evaluation import metrics
from tempocast.models.evaluation.metrics import ErrorSums, Metrics
from tempocast.service import export
from tempocast.service.forecasting.schemas import Page, Paging


class _Step(BaseModel):
    step: int


class _Named(BaseModel):
    unique_id: str


class StepMetrics(Metrics, _Step):
    pass


class SeriesMetrics(Metrics, _Named):
    pass


class Summary(BaseModel):
    series: int
    undefined: dict[str, int] = Field(description="For each metric, the number of series that have none.")
    overall: Metrics = Field(description="`mase` and `sql` are means over series; the others pool all values.")
    by_step: list[StepMetrics]


class Ranking(Paging):
    search: str = Field("", description="Part of an id.")
    sort: Literal["sql", "relative_sql", "mase", "wape", "bias", "coverage", "unique_id"] = "sql"
    order: Literal["worst", "best"] = Field("worst", description="Which come first. Undefined ones come last.")


class Window(NamedTuple):
    """One forecast of one series."""

    name: str
    origin: int
    actual: Floats  # (step,)
    values: Floats  # (step, column)
    skipped_steps: int = 0


def joined(blocks: Iterable[ErrorSums]) -> ErrorSums:
    """It holds one block's sums by step at a time."""
    by_step = np.zeros((0, 2, metrics.TERMS))
    by_series = [by_step]
    for block in blocks:
        if (more := len(block.by_step) - len(by_step)) > 0:
            by_step = np.pad(by_step, ((0, more), (0, 0), (0, 0)))
        by_step[: len(block.by_step)] += block.by_step
        by_series.append(block.by_series)
    return ErrorSums(np.concatenate(by_series), by_step)


def summary(sums: ErrorSums) -> Summary:
    by_series = metrics.columns(sums.by_series)
    steps = enumerate(metrics.rows(sums.by_step), 1)
    return Summary(
        series=len(sums.by_series),
        undefined={name: int(np.isnan(by_series[name]).sum()) for name in metrics.NAMES},
        overall=metrics.overall(sums),
        by_step=[StepMetrics.model_validate(row | {"step": step}) for step, row in steps],
    )


def ranked(names: Sequence[str], sums: Floats, ranking: Ranking) -> Page[SeriesMetrics]:
    search = ranking.search.casefold()
    found = [index for index, name in enumerate(names) if search in name.casefold()]
    if ranking.sort == "unique_id":
        found.sort(key=names.__getitem__)
    else:
        measure = metrics.columns(sums[found])[ranking.sort]
        badness = -measure if ranking.sort == "coverage" else np.abs(measure)
        order = np.argsort(-badness if ranking.order == "worst" else badness, kind="stable")
        found = [found[place] for place in order.tolist()]
    shown = found[ranking.offset : ranking.offset + ranking.limit]
    rows = zip(shown, metrics.rows(sums[shown]), strict=True)
    items = [SeriesMetrics.model_validate(row | {"unique_id": names[index]}) for index, row in rows]
    return Page(items=items, total=len(found), limit=ranking.limit, offset=ranking.offset)


def tables(calendar: Calendar, columns: Sequence[str], windows: Iterable[Window]) -> Iterator[pa.Table]:
    """`unique_id, ds, y, cutoff` and the columns. The cutoff is the time that the forecast was made from."""
    series = (
        (name, Series(origin + 1 + skipped, actual, np.column_stack([np.full(len(actual), origin), values])))
        for name, origin, actual, values, skipped in windows
    )
    for table in export.observations(calendar, [Column(name) for name in ("cutoff", *columns)], series):
        origins, which = np.unique(table["cutoff"].to_numpy().astype(np.int64), return_inverse=True)
        cutoffs = pa.array(calendar.labels(origins), pa.string()).take(which)
        yield table.set_column(table.column_names.index("cutoff"), "cutoff", cutoffs)
