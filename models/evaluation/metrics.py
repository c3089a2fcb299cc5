"""The metrics: MASE, WAPE, bias, scaled quantile loss (SQL) and coverage, by series and by step."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from tempocast.models.data.series import Floats, Series
from tempocast.models.forecast import DECILES

TERMS = 8
PLAIN_TERMS = 6  # before scaling
NAMES = ("mase", "wape", "bias", "sql", "coverage")


class Metrics(BaseModel):
    """A metric is null where it is undefined. The `naive_` ones are seasonal naive's, from the same origins."""

    values: int = Field(description="Forecasts that had an actual to be scored by.")
    mase: float | None = Field(
        description="Absolute error of the median over the series' earlier seasonal-naive error."
    )
    wape: float | None = Field(description="Absolute errors of the median, summed, over the summed absolute actuals.")
    bias: float | None = Field(description="Mean minus actual, summed, over the same. Above zero is too high.")
    sql: float | None = Field(description="Quantile loss over the nine deciles, scaled like `mase`.")
    coverage: float | None = Field(description="Share of actuals inside the 80% interval.")
    naive_mase: float | None
    naive_wape: float | None
    naive_bias: float | None
    naive_sql: float | None
    naive_coverage: float | None
    relative_sql: float | None = Field(description="`sql` over `naive_sql`. Below one beats the baseline.")


class ErrorSums(NamedTuple):
    """The sums that metrics are ratios of. Unlike metrics, they add up over blocks of series."""

    by_series: Floats  # (series, the model or seasonal naive, term)
    by_step: Floats  # (step, the same, term)


def actuals(series: Series, origins: Sequence[int], horizon: int) -> Floats:
    """(origin, step)"""
    rows = np.add.outer(np.asarray(origins) + 1 - series.start, np.arange(horizon))
    found, is_inside = np.full(rows.shape, np.nan), (rows >= 0) & (rows < len(series.y))
    found[is_inside] = series.y[rows[is_inside]]
    return found


def pinball(errors: Floats) -> Floats:
    """(..., decile) of actual minus quantile -> the quantile loss at each."""
    return np.asarray(2 * errors * (np.array(DECILES) - (errors < 0)))


def error_sums(actual: Floats, scales: Floats, mean: Floats, deciles: Floats, naive: Floats | None = None) -> ErrorSums:
    """Shapes are those of `BacktestForecasts`."""
    return scaled_sums(plain_sums(actual, mean, deciles, naive), scales)


def plain_sums(actual: Floats, mean: Floats, deciles: Floats, naive: Floats | None) -> Floats:
    """(series, step, the model or seasonal naive, term). They add up over origins."""
    ours = _sums(actual, mean, deciles)
    if naive is None:
        return np.stack([ours, np.zeros_like(ours)], axis=2)
    median = naive[..., len(DECILES) // 2]
    return np.stack([ours, _sums(np.where(np.isnan(median), np.nan, actual), median, naive)], axis=2)


def scaled_sums(sums: Floats, scales: Floats) -> ErrorSums:
    return ErrorSums(_scaled(sums.sum(axis=1), scales[:, None]), _scaled(sums, scales[:, None, None]).sum(axis=0))


def _sums(actual: Floats, mean: Floats, deciles: Floats) -> Floats:
    """(series, step, term), over the origins."""
    errors, scored = actual[..., None] - deciles, ~np.isnan(actual)
    inside = (errors[..., 0] >= 0) & (errors[..., -1] <= 0)
    absolute, loss = np.abs(errors[..., len(DECILES) // 2]), pinball(errors).mean(axis=-1)
    terms = np.stack([scored, inside, absolute, mean - actual, np.abs(actual), loss], axis=-1)
    return np.asarray(np.where(scored[..., None], terms, 0).sum(axis=1))


def _scaled(sums: Floats, scales: Floats) -> Floats:
    """Each series' own MASE and SQL join its sums, with a count of one where it has them."""
    *plain, loss = np.moveaxis(sums, -1, 0)
    values, _, absolute, *_ = plain
    divisor = np.where(values * scales > 0, values * scales, np.inf)
    return np.stack([*plain, divisor < np.inf, absolute / divisor, loss / divisor], axis=-1)


def columns(sums: Floats) -> dict[str, Floats]:
    """(row, 2, term) -> each field of `Metrics` for each row, NaN where it is undefined."""
    values, inside, absolute, excess, magnitude, scaled, mase, sql = np.moveaxis(sums, -1, 0)
    parts = (mase, scaled), (absolute, magnitude), (excess, magnitude), (sql, scaled), (inside, values)
    both = {name: _ratio(*pair) for name, pair in zip(NAMES, parts, strict=True)}
    found = {name: each[:, 0] for name, each in both.items()} | {f"naive_{n}": each[:, 1] for n, each in both.items()}
    return found | {"values": values[:, 0], "relative_sql": _ratio(found["sql"], found["naive_sql"])}


def rows(sums: Floats) -> list[dict[str, float | None]]:
    """The same, a row at a time and with None."""
    found = {name: column.tolist() for name, column in columns(sums).items()}
    return [
        {name: None if np.isnan(value) else value for name, value in zip(found, row, strict=True)}
        for row in zip(*found.values(), strict=True)
    ]


def overall(sums: ErrorSums) -> Metrics:
    """`mase` and `sql` are means over series, and the others pool all values."""
    return Metrics.model_validate(rows(sums.by_series.sum(axis=0)[None])[0])


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.asarray(above / np.where(below > 0, below, np.nan))
