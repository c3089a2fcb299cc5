"""From a panel and settings to a forecaster that has been judged on the past."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch

from tempocast.models.artifact.card import ModelCard, TrainingStats
from tempocast.models.config import ModelConfig
from tempocast.models.data.series import Panel
from tempocast.models.errors import ModelError
from tempocast.models.evaluation import gate
from tempocast.models.evaluation.backtest import backtest, score
from tempocast.models.forecaster import Forecaster
from tempocast.models.settings import Device, ModelSettings
from tempocast.models.training import calibration
from tempocast.models.training.loop import TrainingLoop
from tempocast.models.training.notes import notes
from tempocast.models.training.prepare import prepare
from tempocast.models.training.presets import PRESETS
from tempocast.models.training.trainer import Trainer

MARGIN = 0.98  # `auto` changes its mind only for a gain beyond the noise of a seed


class Candidate(NamedTuple):
    """An architecture trained up to the cutoff."""

    course: TrainingLoop
    learners: list[Trainer]
    card: ModelCard
    validation_loss: float


def train(
    panel: Panel,
    settings: ModelSettings,
    progress: Callable[[float], None] = lambda _: None,
    rival: Forecaster | None = None,
) -> Forecaster:
    """`progress` is called often, with the share done; an exception from it ends the training.

    With a rival, a model that is clearly worse than it raises `contest.RejectedError` before the final fit.
    """
    began, device = time.perf_counter(), _device(settings.device)
    data = prepare(panel, settings)
    recipe = PRESETS[settings.quality].suited_to(data.extent.points)
    members = [blueprint.members for blueprint in data.blueprints]
    finishes = max(members) * (2 if rival else 1)
    planned, done = sum(members) * recipe.steps + finishes * recipe.steps_after(recipe.steps), 0

    def tick(steps: int = 0) -> None:
        nonlocal done
        done += steps
        progress(done / planned)

    def study(blueprint: ModelConfig) -> Candidate:
        """Train, then, through the serving path, calibrate on the first held-out span and score on the second."""
        course = TrainingLoop(blueprint, data, recipe, settings.seed, device)
        learners = [course.study(tick) for _ in range(blueprint.members)]
        card = ModelCard(blueprint=blueprint, moments=data.moments)
        forecaster, scores = Forecaster(card, [learner.export() for learner in learners]), None
        if data.holdout and data.judged:
            judged = [forecaster.adopt(one, panel.columns) for one in data.judged]
            validation = backtest(forecaster, judged, data.holdout.validation_origins, tick)
            card.widening, scores = calibration.interval_scale(validation), score(validation)
            card.scores = score(backtest(forecaster, judged, data.holdout.scoring_origins, tick))
        else:
            card.widening = calibration.PRIOR
        return Candidate(course, learners, card, scores.sql if scores else math.inf)

    with _session(settings.seed, device):
        best = study(data.blueprints[0])
        for challenger in map(study, data.blueprints[1:]):
            best = challenger if challenger.validation_loss < MARGIN * best.validation_loss else best
        card = best.card

        def finished(through: int) -> Forecaster:
            return Forecaster(card, [best.course.finish(learner, through, tick) for learner in best.learners])

        if rival:
            card.verdict = gate.compare(card, finished, rival, data, panel.columns, tick)
            if not card.verdict.accepted:
                raise gate.RejectedError(card.verdict)
        forecaster = finished(data.through)
    card.notes = notes(card, data.extent)
    card.training = TrainingStats(
        device=device.type,
        steps=sum(learner.steps + recipe.steps_after(learner.steps) for learner in best.learners),
        seconds=time.perf_counter() - began,
        peak_bytes=best.course.pool.nbytes + best.learners[0].peak_bytes,
        series=data.extent.series,
        points=data.extent.points,
        through=data.through,
    )
    progress(1.0)
    return forecaster


def _device(wanted: Device) -> torch.device:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise ModelError('`device` is "cuda", but there is no usable GPU here. Use "auto" or "cpu".')
    return torch.device("cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu")


@contextmanager
def _session(seed: int, device: torch.device) -> Iterator[None]:
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        torch.set_flush_denormal(True)  # fading gradients otherwise slow a CPU severalfold
        try:
            yield
        except torch.OutOfMemoryError as error:
            remedy = 'Lower `channels`, `levels` or `kernel_size`, free the GPU, or set `device` to "cpu".'
            raise ModelError(f"The GPU ran out of memory. {remedy}") from error
        finally:
            torch.set_flush_denormal(False)
