"""From a panel and settings to a forecaster that has been judged on the past."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch

from tempocast.models import calibration, covariates, sampling
from tempocast.models.blueprint import Blueprint
from tempocast.models.card import Card, Training
from tempocast.models.course import Course
from tempocast.models.errors import ModelError
from tempocast.models.evaluation import backtest, score
from tempocast.models.forecaster import Forecaster
from tempocast.models.holdout import Holdout, hold_out
from tempocast.models.learner import Learner
from tempocast.models.notes import notes
from tempocast.models.planning import Extent, candidates, plan
from tempocast.models.recipe import RECIPES
from tempocast.models.series import Panel, Series
from tempocast.models.settings import Device, ModelSettings

JUDGED_WINDOWS = 2048
MARGIN = 0.98  # `auto` changes its mind only for a gain beyond the noise of a seed


@dataclass
class Candidate:
    """An architecture trained up to the cutoff."""

    card: Card
    course: Course
    learners: list[Learner]
    validation_loss: float = math.inf


def train(panel: Panel, settings: ModelSettings, progress: Callable[[float], None] = lambda _: None) -> Forecaster:
    """`progress` is called often, with the share done. An exception from it ends the training."""
    began, device, recipe = time.perf_counter(), _device(settings.device), RECIPES[settings.quality]
    blueprints, series, segment, extent = _prepare(panel, settings)
    holdout, moments = hold_out(series, settings.horizon, segment), covariates.moments(series, blueprints[0].columns)
    blueprints = blueprints if holdout else blueprints[:1]
    members = [blueprint.members for blueprint in blueprints]
    planned, done = sum(members) * recipe.steps + max(members) * recipe.finishing_steps, 0

    def tick(steps: int = 0) -> None:
        nonlocal done
        done += steps
        progress(done / planned)

    def study(blueprint: Blueprint) -> Candidate:
        card = Card(blueprint=blueprint, moments=moments)
        course = Course(card, series, segment, holdout, recipe, settings.seed, device)
        candidate = Candidate(card, course, [course.study(tick) for _ in range(blueprint.members)])
        _judge(candidate, series, holdout, tick)
        return candidate

    with _seeded(settings.seed, device):
        best = study(blueprints[0])
        for challenger in map(study, blueprints[1:]):
            best = challenger if challenger.validation_loss < MARGIN * best.validation_loss else best
        for learner in best.learners:
            best.course.finish(learner, tick)
        networks = [learner.export() for learner in best.learners]
    facts = Training(
        device=device.type,
        steps=sum(learner.steps for learner in best.learners),
        seconds=time.perf_counter() - began,
        peak_bytes=best.course.pool.nbytes + best.learners[0].peak_bytes,
        series=extent.series,
        points=extent.points,
    )
    progress(1.0)
    return Forecaster(best.card.model_copy(update={"training": facts, "notes": notes(best.card, extent)}), networks)


def _prepare(panel: Panel, settings: ModelSettings) -> tuple[list[Blueprint], list[Series], int, Extent]:
    """The blueprints to try; the series to train on, from first value to last; and the rows to pool of each."""
    spans = np.array([_span(one) for one in panel.series], np.int64).reshape(-1, 3)
    usable = np.flatnonzero(spans[:, 2])
    if not len(usable):
        raise ModelError("The dataset has no values of the target to learn from.")
    lengths = spans[usable, 1] - spans[usable, 0]
    extent = Extent(series=len(usable), longest=int(lengths.max()), points=int(spans[:, 2].sum()))
    draft = plan(settings, panel.calendar, panel.columns, extent)
    chosen, segment = sampling.choose(draft, lengths, np.random.default_rng(settings.seed))
    series = [panel.series[index].window(*spans[index, :2].tolist()) for index in usable[chosen].tolist()]
    blueprints = candidates(settings, panel.calendar, covariates.commonest_categories(panel.columns, series), extent)
    return blueprints, [covariates.adopt(one, panel.columns, blueprints[0].columns) for one in series], segment, extent


def _span(series: Series) -> tuple[int, int, int]:
    """The start and stop of the rows from the first value to the last, and the number of values."""
    observed = np.flatnonzero(~np.isnan(series.y)) + series.start
    return (int(observed[0]), int(observed[-1]) + 1, len(observed)) if len(observed) else (0, 0, 0)


def _judge(candidate: Candidate, series: list[Series], holdout: Holdout | None, tick: Callable[[], None]) -> None:
    """Through the serving path: calibrate on the first held-out span, then score on the second."""
    alive = [one for one in series if holdout and one.start <= holdout.cutoff < one.stop - 1]
    if not holdout or not alive:
        candidate.card.widening = calibration.PRIOR
        return
    judged = alive[:: 1 + len(alive) * len(holdout.validation_origins) // JUDGED_WINDOWS]
    forecaster = Forecaster(candidate.card, [learner.export() for learner in candidate.learners])
    validation = backtest(forecaster, judged, holdout.validation_origins, tick)
    if scores := score(validation):
        candidate.validation_loss = scores.sql
    candidate.card.widening = calibration.widening(validation)
    candidate.card.scores = score(backtest(forecaster, judged, holdout.scoring_origins, tick))


def _device(wanted: Device) -> torch.device:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise ModelError('`device` is "cuda", but this worker has no usable GPU. Use "auto" or "cpu".')
    return torch.device("cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu")


@contextmanager
def _seeded(seed: int, device: torch.device) -> Iterator[None]:
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        torch.set_flush_denormal(True)  # fading gradients otherwise slow a CPU severalfold
        try:
            yield
        finally:
            torch.set_flush_denormal(False)
