"""From a panel and settings to a forecaster that has been judged on the past."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch

from tempocast.models import covariates, sampling
from tempocast.models.calibration import PRIOR, widening
from tempocast.models.card import Card, Training
from tempocast.models.course import Course
from tempocast.models.errors import ModelError
from tempocast.models.evaluation import backtest, score
from tempocast.models.forecaster import Forecaster
from tempocast.models.holdout import Holdout, hold_out
from tempocast.models.planning import Extent, plan
from tempocast.models.recipe import RECIPES
from tempocast.models.series import Panel, Series
from tempocast.models.settings import Device, ModelSettings

JUDGED_WINDOWS = 2048


def train(panel: Panel, settings: ModelSettings, progress: Callable[[float], None] = lambda _: None) -> Forecaster:
    """`progress` is called often, with the share done. An exception from it ends the training."""
    began, device, recipe = time.perf_counter(), _device(settings.device), RECIPES[settings.quality]
    random = np.random.default_rng(settings.seed)
    spans = np.array([_span(one) for one in panel.series], np.int64).reshape(-1, 3)
    usable = np.flatnonzero(spans[:, 2])
    if not len(usable):
        raise ModelError("The dataset has no values of the target to learn from.")
    lengths = spans[usable, 1] - spans[usable, 0]
    extent = Extent(series=len(usable), longest=int(lengths.max()), points=int(spans[:, 2].sum()))
    chosen, segment = sampling.choose(plan(settings, panel.calendar, panel.columns, extent), lengths, random)
    series = [panel.series[index].window(*spans[index, :2].tolist()) for index in usable[chosen].tolist()]
    blueprint = plan(settings, panel.calendar, covariates.commonest_categories(panel.columns, series), extent)
    series = [covariates.adopt(one, panel.columns, blueprint.columns) for one in series]
    card = Card(blueprint=blueprint, moments=covariates.moments(series, blueprint.columns), widening=(PRIOR, PRIOR))
    holdout = hold_out(series, settings.horizon)

    planned, done = blueprint.members * (recipe.steps + round(recipe.finish * recipe.steps)), 0

    def tick(steps: int = 0) -> None:
        nonlocal done
        done += steps
        progress(done / planned)

    with _seeded(settings.seed, device):
        course = Course(card, series, segment, holdout, recipe, settings.seed, device)
        studies = [course.study(tick) for _ in range(blueprint.members)]
        if holdout:
            card = _judged(Forecaster(card, [learner.export() for learner, _ in studies]), series, holdout, tick)
        steps = sum(studied + course.finish(learner, studied, tick) for learner, studied in studies)
        networks = [learner.export() for learner, _ in studies]
    seconds = time.perf_counter() - began
    facts = Training(device=device.type, steps=steps, seconds=seconds, series=extent.series, points=extent.points)
    return Forecaster(card.model_copy(update={"training": facts, "notes": _notes(card, extent)}), networks)


def _span(series: Series) -> tuple[int, int, int]:
    """The start and stop of the rows from the first value to the last, and the number of values."""
    observed = np.flatnonzero(~np.isnan(series.y)) + series.start
    return (int(observed[0]), int(observed[-1]) + 1, len(observed)) if len(observed) else (0, 0, 0)


def _judged(forecaster: Forecaster, series: list[Series], holdout: Holdout, tick: Callable[[], None]) -> Card:
    """Calibrate on the first held-out span, and score the calibrated model on the second."""
    alive = [one for one in series if one.start <= holdout.cutoff < one.stop - 1]
    judged = alive[:: 1 + len(alive) * len(holdout.validation_origins) // JUDGED_WINDOWS]
    if not judged:
        return forecaster.card
    forecaster.card = forecaster.card.model_copy(update={"widening": (1.0, 1.0)})
    factors = widening(backtest(forecaster, judged, holdout.validation_origins, tick))
    forecaster.card = forecaster.card.model_copy(update={"widening": factors})
    return forecaster.card.model_copy(
        update={"scores": score(backtest(forecaster, judged, holdout.scoring_origins, tick))}
    )


def _notes(card: Card, extent: Extent) -> list[str]:
    return []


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
