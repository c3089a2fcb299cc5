"""Preparing a panel for training: choosing series, aligning their columns, and splitting off held-out rows."""

from dataclasses import dataclass, replace

import numpy as np

from tempocast.models import encoding
from tempocast.models.config import ModelConfig
from tempocast.models.data.series import Panel, Series
from tempocast.models.data.stats import DatasetStats
from tempocast.models.effects.apply import Effects, Strengths
from tempocast.models.effects.fit import find_leaders, fit
from tempocast.models.errors import ModelError
from tempocast.models.evaluation.split import Holdout, hold_out
from tempocast.models.settings import ModelSettings
from tempocast.models.sizing.budgets import state_bytes
from tempocast.models.sizing.defaults import candidates, plan
from tempocast.models.training import sampling
from tempocast.models.training.strength import strengths

SCORED_WINDOWS = 2048
SCORED_BYTES = 64 << 20  # of states


@dataclass(frozen=True)
class TrainingData:
    configs: list[ModelConfig]  # to try
    stats: DatasetStats
    through: int  # the position of the last value
    series: list[Series]  # aligned, from first value to last
    segment: int  # the most rows of each that are trained on
    cutoff: int  # the last position that is not held out
    effects: Effects  # fitted up to there
    strengths: Strengths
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
    configs = [_with_leads(config, panel) for config in configs]
    series = [configs[0].align(one, panel.columns) for one in given]
    if all(one.origin is None for one in series):
        raise ModelError("`exclude` leaves no values of the target to learn from.")
    holdout, scored = hold_out(series, settings.horizon, segment), []
    if holdout:
        alive = [one for one in given if one.start <= holdout.cutoff < one.stop - 1]
        scored = alive[:: 1 + len(alive) * len(holdout.validation_origins) // SCORED_WINDOWS]
        # Without a foundation model's context, so that it does not change which series are scored.
        largest = max(state_bytes(each.model_copy(update={"foundation": None})) for each in configs)
        scored = scored[:: 1 + len(scored) * largest // SCORED_BYTES]
    through = max(one.stop for one in usable) - 1
    cutoff = holdout.cutoff if holdout else through
    ids = [one.name for one in given if one.name is not None]
    ids = ids if len(ids) == len(given) <= configs[0].series_slots else []
    config = configs[0].model_copy(update={"leaders": find_leaders(configs[0], series, cutoff, ids) if ids else ()})
    followed = config.align_all(given, panel.columns) if config.leaders else series
    effects, related = fit(config, followed, cutoff, ids)
    used = strengths(config, effects, followed, cutoff)
    if used.lags and config.leaders:
        configs, series, scored = (
            [each.model_copy(update={"leaders": config.leaders}) for each in configs],
            followed,
            scored and given,
        )
    effects = replace(effects, config=configs[0]).scaled(used)
    return TrainingData(
        configs=configs if scored else configs[:1],
        stats=stats,
        through=through,
        series=series,
        segment=segment,
        cutoff=cutoff,
        effects=effects,
        strengths=used,
        moments=encoding.moments(series, configs[0], related),
        holdout=holdout,
        scored=replace(panel, series=scored),
    )


def _with_leads(config: ModelConfig, panel: Panel) -> ModelConfig:
    """Finds the past covariates whose values run on after the target's, in most series."""
    places = {column.name: place for place, column in enumerate(panel.columns)}
    known, past = config.known_columns, config.columns[len(config.known) :]
    if not past:
        return config
    some = panel.series[:: 1 + len(panel.series) // 200]
    ahead = [one.window(origin + 1, origin + 1 + config.horizon) for one in some if (origin := one.origin) is not None]
    steps = np.median(
        [(~np.isnan(one.covariates)).cumprod(axis=0).sum(axis=0) for one in ahead or [some[0].until(0)]], axis=0
    )
    leads = {each.name: lead for each in past if each.categories is None and (lead := int(steps[places[each.name]]))}
    columns = (*known, *sorted(past, key=lambda column: column.name not in leads))
    return config.model_copy(update={"columns": columns, "leads": leads})
