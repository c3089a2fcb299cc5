"""From all that a user has to what one training can hold."""

from dataclasses import dataclass

import numpy as np

from tempocast.models.config import ModelConfig
from tempocast.models.data.series import Panel, Series
from tempocast.models.errors import ModelError
from tempocast.models.evaluation.split import Holdout, hold_out
from tempocast.models.settings import ModelSettings
from tempocast.models.sizing.defaults import DatasetStats, candidates, plan
from tempocast.models.training import sampling
from tempocast.models.transform import covariates

SCORED_WINDOWS = 2048


@dataclass(frozen=True)
class TrainingData:
    blueprints: list[ModelConfig]  # to try
    extent: DatasetStats
    through: int  # the position of the last value
    series: list[Series]  # adopted, from first value to last
    segment: int  # rows of each that enter the pool
    moments: list[tuple[float, float]]
    holdout: Holdout | None
    judged: list[Series]  # some that run into the held-out spans, as the panel has them


def prepare(panel: Panel, settings: ModelSettings) -> TrainingData:
    spans = np.array([_span(one) for one in panel.series], np.int64).reshape(-1, 3)
    usable = np.flatnonzero(spans[:, 2])
    if not len(usable):
        raise ModelError("The dataset has no values of the target to learn from.")
    lengths = spans[usable, 1] - spans[usable, 0]
    extent = DatasetStats(series=len(usable), longest=int(lengths.max()), points=int(spans[:, 2].sum()))
    draft = plan(settings, panel.calendar, panel.columns, extent)
    chosen, segment = sampling.choose(draft, lengths, np.random.default_rng(settings.seed))
    given = [panel.series[index].window(*spans[index, :2].tolist()) for index in usable[chosen].tolist()]

    blueprints = candidates(settings, panel.calendar, covariates.commonest_categories(panel.columns, given), extent)
    series = [covariates.align(one, panel.columns, blueprints[0]) for one in given]
    if all(one.origin is None for one in series):
        raise ModelError("`exclude` leaves no values of the target to learn from.")
    holdout, judged = hold_out(series, settings.horizon, segment), []
    if holdout:
        alive = [one for one in given if one.start <= holdout.cutoff < one.stop - 1]
        judged = alive[:: 1 + len(alive) * len(holdout.validation_origins) // SCORED_WINDOWS]
    moments, through = covariates.moments(series, blueprints[0]), int(spans[usable, 1].max()) - 1
    return TrainingData(
        blueprints if judged else blueprints[:1], extent, through, series, segment, moments, holdout, judged
    )


def _span(series: Series) -> tuple[int, int, int]:
    """The start and stop of the rows from the first value to the last, and the number of values."""
    observed = np.flatnonzero(~np.isnan(series.y)) + series.start
    return (int(observed[0]), int(observed[-1]) + 1, len(observed)) if len(observed) else (0, 0, 0)
