"""Comparing series cell by cell."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, Field
from pydantic_core import to_json

from tempocast.models.data.series import Column, Floats, Series
from tempocast.service.ingest.result import Upload
from tempocast.service.ingest.schema import DatasetSchema
from tempocast.service.ingest.table.codes import Mask


class Changes(BaseModel):
    """Counts of cells: values of the target and of covariates."""

    added: int = 0
    changed: int = 0
    removed: int = Field(0, description="Cleared by a JSON null, or absent from a replacement.")

    @property
    def total(self) -> int:
        return self.added + self.changed + self.removed

    def count(self, before: Floats, after: Floats) -> Mask:
        """Adds the differences to the counts, and says where they are."""
        had, has = ~np.isnan(before), ~np.isnan(after)
        changed = had & has & (before != after)
        self.added += int(np.count_nonzero(has & ~had))
        self.removed += int(np.count_nonzero(had & ~has))
        self.changed += int(np.count_nonzero(changed))
        return np.asarray(changed | (had ^ has))


def grid(series: Series) -> Floats:
    """A copy, as (time, 1 + covariate)."""
    return np.column_stack([series.y, series.covariates])


def from_grid(start: int, cells: Floats) -> Series:
    return Series(start, cells[:, 0], cells[:, 1:])


def finished(series: Series, schema: DatasetSchema) -> Series:
    """The series without the sum of a partial last period, which would look like a drop."""
    if schema.unfinished is None or not series.start <= schema.unfinished < series.stop:
        return series
    y = series.y.copy()
    y[schema.unfinished - series.start] = np.nan
    return Series(series.start, y, series.covariates)


def source_ids(upload: Upload, index: int) -> str | None:
    return to_json({column: values[index] for column, values in upload.keys.items()}).decode() if upload.keys else None


def recoded(values: Floats, source: Column, target: Column) -> Floats:
    """`values` of one column in the codes of another; infinite where it has no such value."""
    if source.categories == target.categories:
        return values
    codes = {category: code for code, category in enumerate(target.categories or ())}
    blank = np.isnan(values)
    if source.categories is None:
        return np.where(blank, np.nan, np.inf)
    lookup = np.array([codes.get(category, np.inf) for category in source.categories] + [np.nan])
    return np.asarray(lookup[np.where(blank, -1, values).astype(np.int64)])


def in_columns(series: Series, source: Sequence[Column], target: Sequence[Column]) -> Floats:
    """The grid of a series under other columns, matched by name."""
    if source == target:
        return grid(series)
    own = {column.name: (values, column) for column, values in zip(source, series.covariates.T, strict=True)}
    blank = np.full(len(series.y), np.nan)
    covariates = [recoded(*own[column.name], column) if column.name in own else blank for column in target]
    return np.column_stack([series.y, *covariates])
