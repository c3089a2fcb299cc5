"""Encoding covariates, holidays and events as a model's numeric inputs."""

from collections.abc import Sequence

import numpy as np

from tempocast.models.config import ModelConfig, encoded_width
from tempocast.models.data import events
from tempocast.models.data.series import Column, Floats, Integers, Series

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


def inputs(config: ModelConfig, values: Floats, positions: Integers) -> Floats:
    """The model's inputs from the values of its first columns (the known ones, or all) at these positions."""
    encoded = encode(values, config.columns[: values.shape[-1]])
    return np.concatenate([events.inputs(config.calendar, config.all_events, positions), encoded], axis=-1)


def end_to_end(config: ModelConfig, series: Sequence[Series]) -> tuple[Floats, Integers]:
    """The inputs and positions of several series' rows."""
    positions = np.concatenate([np.arange(one.start, one.stop) for one in series])
    return inputs(config, np.concatenate([one.covariates for one in series]), positions), positions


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


def moments(series: Sequence[Series], config: ModelConfig) -> list[tuple[float, float]]:
    """Mean and deviation of each input. One that never varied gets deviation zero, and is ignored from then on."""
    present = [column[~np.isnan(column)] for column in end_to_end(config, series)[0].T]
    return [(float(each.mean()), float(each.std())) if len(each) and np.ptp(each) else (0.0, 0.0) for each in present]
