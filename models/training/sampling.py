"""Sampling the series to train on, and their training and validation windows."""

import math
from collections.abc import Sequence

import numpy as np

from tempocast.models.config import ModelConfig
from tempocast.models.data.series import Floats, Integers
from tempocast.models.evaluation.split import Holdout
from tempocast.models.training.dataset import WindowDataset, capacity, context_rows
from tempocast.models.training.presets import TrainingConfig

DRAWS = 1 << 17
VALIDATION_WINDOWS = 1024


def choose(config: ModelConfig, lengths: Integers, random: np.random.Generator) -> tuple[Integers, int]:
    """Series for the training dataset, and the most rows that it takes from the end of each."""
    rows = capacity(config)
    shortest = 2 * context_rows(config) + 8 * config.horizon
    order = random.permutation(len(lengths))
    chosen = np.sort(order[: max(int(np.searchsorted(np.minimum(lengths[order], shortest).cumsum(), rows)), 1)])
    segment = max(int(lengths[chosen].max()), shortest)
    while segment > shortest and np.minimum(lengths[chosen], segment).sum() > rows:
        segment = max(math.floor(segment * 0.9), shortest)
    return chosen, segment


def training_windows(
    dataset: WindowDataset, limits: Integers, shares: Floats, preset: TrainingConfig, random: np.random.Generator
) -> Integers:
    """(DRAWS, 3) windows whose targets end at `limits`; `shares` says how often each series is drawn."""
    room = limits - dataset.earliest
    shares = np.where(room > 0, shares, 0)
    series = random.choice(len(limits), DRAWS, p=shares / shares.sum())
    limit = limits[series]
    # A window's other origins lie before its last, so draws run past the end and are folded back onto it.
    overrun = (preset.origins - 1) * preset.stride // 2
    rows = dataset.earliest[series] + (random.random(DRAWS) ** preset.recency * (room[series] + overrun)).astype(
        np.int64
    )
    rows = np.where(rows >= limit, limit - 1 - (rows - limit) % preset.stride, rows)
    return np.stack([series, np.maximum(rows, dataset.earliest[series]), limit], axis=1)


def validation_windows(
    dataset: WindowDataset, real: int, holdout: Holdout | None, random: np.random.Generator
) -> Integers:
    """Windows of the first `real` series whose origins and targets lie in the validation span."""
    if holdout is None:
        return np.zeros((0, 3), np.int64)
    limits = dataset.rows_at(holdout.cutoff + holdout.span)[:real]
    lowest = np.maximum(dataset.rows_at(holdout.cutoff), dataset.earliest)[:real]
    room = np.maximum(limits - lowest, 0)
    series = np.repeat(np.arange(real), room)
    rows = np.repeat(limits - room.cumsum(), room) + np.arange(len(series))
    windows = np.stack([series, rows, limits[series]], axis=1)
    return windows[random.permutation(len(windows))[:VALIDATION_WINDOWS]]


def shares(real: Sequence[int], generated: int, prior_points: float) -> Floats:
    """How often each series is drawn, from the real ones' numbers of values; synthetic ones come last."""
    roots = np.sqrt(real)
    return np.concatenate([roots / roots.sum() * sum(real), np.full(generated, prior_points / max(generated, 1))])
