"""Preparing a panel for training: choosing series, aligning their columns, and splitting off held-out rows."""

from dataclasses import dataclass, replace

import numpy as np

from tempocast.models import encoding
from tempocast.models.config import ModelConfig
from tempocast.models.data.series import Panel, Series
from tempocast.models.data.stats import DatasetStats
from tempocast.models.errors import ModelError
from tempocast.models.evaluation.split import Holdout, hold_out
from tempocast.models.settings import ModelSettings
from tempocast.models.sizing.defaults import candidates, plan
from tempocast.models.training import sampling

SCORED_WINDOWS = 2048


@dataclass(frozen=True)
class TrainingData:
    configs: list[ModelConfig]  # to try
    stats: DatasetStats
    through: int  # the position of the last value
    series: list[Series]  # aligned, from first value to last
    segment: int  # the most rows of each that are trained on
    moments: list[tuple[float, float]]
    holdout: Holdout | None
    scored: Panel  # some series that run into the held-out spans, not aligned


def prepare(panel: Panel, settings: ModelSettings) -> TrainingData:
    usable = [rows for one in panel.series if len((rows := one.trimmed()).y)]
    stats, lengths = DatasetStats.of(usable), np.array([len(one.y) for one in usable])
    draft = plan(settings, panel.calendar, panel.columns, stats)
    chosen, segment = sampling.choose(draft, lengths, np.random.default_rng(settings.seed))
    given = [usable[index] for index in chosen.tolist()]

    configs = candidates(settings, panel.calendar, encoding.commonest_categories(panel.columns, given), stats)
    series = [configs[0].align(one, panel.columns) for one in given]
    if all(one.origin is None for one in series):
        raise ModelError("`exclude` leaves no values of the target to learn from.")
    holdout, scored = hold_out(series, settings.horizon, segment), []
    if holdout:
        alive = [one for one in given if one.start <= holdout.cutoff < one.stop - 1]
        scored = alive[:: 1 + len(alive) * len(holdout.validation_origins) // SCORED_WINDOWS]
    return TrainingData(
        configs=configs if scored else configs[:1],
        stats=stats,
        through=max(one.stop for one in usable) - 1,
        series=series,
        segment=segment,
        moments=encoding.moments(series, configs[0]),
        holdout=holdout,
        scored=replace(panel, series=scored),
    )
