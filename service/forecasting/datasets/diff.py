"""Comparing series cell by cell."""

import numpy as np
from pydantic import BaseModel, Field
from pydantic_core import to_json

from tempocast.models.data.series import Floats, Series
from tempocast.service.ingest.result import Upload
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


def source_ids(upload: Upload, index: int) -> str | None:
    return to_json({column: values[index] for column, values in upload.keys.items()}).decode() if upload.keys else None
