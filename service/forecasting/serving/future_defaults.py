"""What stands in for a known column's missing future."""

from collections.abc import Mapping, Sequence

import numpy as np

from tempocast.models.data.series import Column, Series

Defaults = Mapping[str, float | str]

LAST = "last"


def filled(series: Series, columns: Sequence[Column], defaults: Defaults, origin: int, horizon: int) -> Series:
    """The series up to the end of the horizon, with defaults in its blanks after the origin."""
    rows = series.window(min(series.start, origin + 1), origin + 1 + horizon)
    if not defaults:
        return rows
    covariates = rows.covariates.copy()
    for column, values in zip(columns, covariates.T, strict=True):
        default, blank = defaults.get(column.name, np.nan), np.isnan(values[-horizon:])
        if default == LAST:
            latest = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))
            values[-horizon:] = values[latest[-horizon:]]
        elif isinstance(default, str):  # a category that the column lacks gets the spare code
            values[-horizon:][blank] = (*(column.categories or ()), default).index(default)
        else:
            values[-horizon:][blank] = default
    return Series(rows.start, rows.y, covariates)
