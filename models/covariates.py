"""From a dataset's columns to a model's numeric inputs."""

from collections.abc import Sequence

import numpy as np

from tempocast.models.blueprint import encoded_width
from tempocast.models.series import Column, Floats, Series

MOST_CATEGORIES = 24


def adopt(series: Series, source: tuple[Column, ...], target: tuple[Column, ...]) -> Series:
    """Match columns and categories by name. An absent column is blank; an unknown category gets a spare code."""
    if source == target:
        return series
    covariates = np.full((len(series.y), len(target)), np.nan)
    places = {column.name: place for place, column in enumerate(source)}
    for index, column in enumerate(target):
        place = places.get(column.name)
        if place is None or (column.categories is None) != (source[place].categories is None):
            continue
        values = covariates[:, index] = series.covariates[:, place]
        if column.categories is not None and (theirs := source[place].categories):
            ours = {name: code for code, name in enumerate(column.categories)}
            present = ~np.isnan(values)
            used, inverse = np.unique(values[present].astype(int), return_inverse=True)
            covariates[present, index] = np.array([ours.get(theirs[code], len(ours)) for code in used])[inverse]
    return Series(series.start, series.y, covariates)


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


def moments(series: Sequence[Series], columns: tuple[Column, ...]) -> list[tuple[float, float]]:
    """Mean and deviation of each input. One that never varied gets deviation zero, and is ignored from then on."""
    inputs = encode(np.concatenate([one.covariates for one in series]), columns)
    present = [column[~np.isnan(column)] for column in inputs.T]
    return [(float(each.mean()), float(each.std())) if len(each) and np.ptp(each) else (0.0, 0.0) for each in present]
