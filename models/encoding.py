"""Encoding covariates as a model's numeric inputs."""

from collections.abc import Container, Sequence

import numpy as np

from tempocast.models.config import ModelConfig, encoded_width
from tempocast.models.data.series import Column, Floats, Series

MOST_CATEGORIES = 24


def commonest_categories(columns: tuple[Column, ...], series: Sequence[Series]) -> tuple[Column, ...]:
    """Keep the categories that get an input of their own."""

    def trimmed(index: int, column: Column) -> Column:
        if column.categories is None or len(column.categories) <= MOST_CATEGORIES:
            return column
        codes = np.concatenate([one.covariates[:, index] for one in series])
        counts = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(column.categories))
        kept = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
        return Column(column.name, tuple(column.categories[code] for code in kept))

    return tuple(trimmed(index, column) for index, column in enumerate(columns))


def encode(values: Floats, columns: tuple[Column, ...]) -> Floats:
    """(..., column) -> (..., input): a number stays, a category becomes indicators, and blanks stay NaN."""
    if all(column.categories is None for column in columns):
        return values
    parts = []
    for index, column in enumerate(columns):
        part = values[..., index, None]
        if column.categories is not None:
            part = np.where(np.isnan(part), np.nan, part == np.arange(encoded_width(column)))
        parts.append(part)
    return np.concatenate(parts, axis=-1)


def moments(series: Sequence[Series], config: ModelConfig, related: Container[str]) -> list[tuple[float, float]]:
    """Mean and deviation of each encoded column. A deviation of zero keeps an input from the network.

    That is so for one that never varied, and for a past covariate that is neither `related` to the target nor an
    attribute, which is constant within each series.
    """
    found = []
    for place, column in enumerate(config.columns):
        is_used = place < len(config.known) or column.name in related or is_static(series, place)
        inputs = encode(np.concatenate(_values(series, place))[:, None], (column,)).T
        found += [(float(x.mean()), float(x.std())) if is_used and len(x) and np.ptp(x) else (0.0, 0.0) for x in inputs]
    return found


def is_static(series: Sequence[Series], place: int) -> bool:
    """Whether a column is constant within each series."""
    return not any(len(each) and np.ptp(each) for each in _values(series, place))


def _values(series: Sequence[Series], place: int) -> list[Floats]:
    return [each[~np.isnan(each)] for each in (one.covariates[:, place] for one in series)]
