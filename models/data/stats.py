"""The counts and lengths of a dataset, from which a model's defaults follow."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from tempocast.models.data.series import Series
from tempocast.models.errors import ModelError


@dataclass(frozen=True)
class DatasetStats:
    series: int = 1  # that have a value
    longest: int = 10**9  # steps from a first value to a last; by default, enough for every season
    points: int = 10**9

    @classmethod
    def of(cls, series: Iterable[Series]) -> Self:
        sizes = [(len(rows.y), rows.points) for one in series if len((rows := one.trimmed()).y)]
        if not sizes:
            raise ModelError("The data has no values of y to learn from.")
        lengths, points = zip(*sizes, strict=True)
        return cls(len(sizes), max(lengths), sum(points))
