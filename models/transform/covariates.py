"""From a dataset's columns to a model's numeric inputs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tempocast.models.config import ModelConfig, encoded_width
from tempocast.models.data.series import Column, Floats, Integers, Series
from tempocast.models.settings import DATES
from tempocast.models.transform import events

MOST_CATEGORIES = 24
UNSET = {"", "0", "-", "f", "false", "n", "no", "none", "off"}  # in a flag column of text


def align(series: Series, source: tuple[Column, ...], blueprint: ModelConfig) -> Series:
    """A dataset's series as the model takes it."""
    y = np.where(_excluded(series, source, blueprint), np.nan, series.y) if blueprint.exclude else series.y
    return Series(series.start, y, _matched(series, source, blueprint.columns))


def _excluded(series: Series, source: tuple[Column, ...], blueprint: ModelConfig) -> NDArray[np.bool_]:
    excluded = np.zeros(len(series.y), bool)
    if ranges := tuple(filter(DATES.fullmatch, blueprint.exclude)):
        excluded |= events.within(blueprint.calendar, ranges, np.arange(series.start, series.stop))
    for column, values in zip(source, series.covariates.T, strict=True):
        if column.name in blueprint.exclude:
            unset = [code for code, text in enumerate(column.categories or ["0"]) if text.strip().lower() in UNSET]
            excluded |= ~np.isnan(values) & ~np.isin(values, unset)
    return excluded


def _matched(series: Series, source: tuple[Column, ...], target: tuple[Column, ...]) -> Floats:
    """Match columns and categories by name. An absent column is blank; an unknown category gets a spare code."""
    if source == target:
        return series.covariates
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
    return covariates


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


def inputs(blueprint: ModelConfig, values: Floats, positions: Integers) -> Floats:
    """The model's inputs from the values of its first columns (the known ones, or all) at these positions."""
    encoded = encode(values, blueprint.columns[: values.shape[-1]])
    return np.concatenate([events.inputs(blueprint, positions), encoded], axis=-1)


def end_to_end(blueprint: ModelConfig, series: Sequence[Series]) -> tuple[Floats, Integers]:
    """The inputs and positions of several series' rows."""
    positions = np.concatenate([np.arange(one.start, one.stop) for one in series])
    return inputs(blueprint, np.concatenate([one.covariates for one in series]), positions), positions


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


def moments(series: Sequence[Series], blueprint: ModelConfig) -> list[tuple[float, float]]:
    """Mean and deviation of each input. One that never varied gets deviation zero, and is ignored from then on."""
    present = [column[~np.isnan(column)] for column in end_to_end(blueprint, series)[0].T]
    return [(float(each.mean()), float(each.std())) if len(each) and np.ptp(each) else (0.0, 0.0) for each in present]
