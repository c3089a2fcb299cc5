"""Comparing series cell by cell, and the counts that a write answers with."""

import numpy as np
from pydantic import BaseModel, Field
from pydantic_core import to_json

from tempocast.models.data.series import Floats, Series
from tempocast.service.forecasting.datasets.preconditions import etag
from tempocast.service.ingest.result import Upload
from tempocast.service.ingest.table.codes import Mask
from tempocast.service.store.rows import DatasetRow


class Changes(BaseModel):
    """Counts of cells: values of the target and of covariates."""

    added: int = 0
    changed: int = 0
    removed: int = Field(0, description="Cleared by a JSON null, absent from a replacement, or removed.")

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


class Outcome(Changes):
    """What every write answers."""

    dataset: str
    dry_run: bool = Field(description="If true, nothing was stored.")
    etag: str | None = Field(description="The dataset's ETag now, for If-Match. Null while there is no dataset.")


def outcome(name: str, dataset: DatasetRow | None, changes: Changes, *, dry_run: bool) -> Outcome:
    return Outcome(dataset=name, dry_run=dry_run, etag=etag(dataset) if dataset else None, **dict(changes))


def stacked(series: list[Series]) -> Floats:
    """The series end to end, as (time, 1 + covariate)."""
    cells = np.empty((sum(len(each.y) for each in series), 1 + series[0].covariates.shape[1]))
    np.concatenate([each.y for each in series], out=cells[:, 0])
    np.concatenate([each.covariates for each in series], out=cells[:, 1:])
    return cells


def grid(series: Series) -> Floats:
    """A copy, as (time, 1 + covariate)."""
    return np.column_stack([series.y, series.covariates])


def source_ids(upload: Upload, index: int) -> str | None:
    return to_json({column: values[index] for column, values in upload.keys.items()}).decode() if upload.keys else None
