"""Training from start to end: prepare the data, fit, calibrate, score on held-out rows, and refit."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch

from tempocast.models.card import ModelCard, TrainingStats
from tempocast.models.config import ModelConfig
from tempocast.models.data.calendar import Calendar
from tempocast.models.data.series import Panel, Series
from tempocast.models.errors import ModelError
from tempocast.models.evaluation import gate
from tempocast.models.evaluation.backtest import backtest, score
from tempocast.models.forecaster import Forecaster
from tempocast.models.nn.inference import NeuralForecaster
from tempocast.models.settings import Device, ModelSettings
from tempocast.models.sizing.defaults import plan
from tempocast.models.smoothing.smoothers import Smoothers
from tempocast.models.training import calibration
from tempocast.models.training.loop import TrainingLoop
from tempocast.models.training.notes import notes
from tempocast.models.training.prepare import prepare
from tempocast.models.training.presets import PRESETS
from tempocast.models.training.trainer import Trainer

MARGIN = 0.98  # `auto` changes its mind only for a gain beyond the noise of a seed


class Candidate(NamedTuple):
    """An architecture trained up to the cutoff."""

    loop: TrainingLoop
    trainers: list[Trainer]
    card: ModelCard
    validation_loss: float


def train(
    panel: Panel,
    settings: ModelSettings,
    progress: Callable[[float], None] = lambda _: None,
    incumbent: Forecaster | None = None,
) -> NeuralForecaster:
    """`progress` is called often, with the share done; an exception from it ends the training.

    A model that is clearly worse than an `incumbent` raises `gate.RejectedError` before its refit.
    """
    began, device = time.perf_counter(), _device(settings.device)
    data = prepare(panel, settings)
    preset = PRESETS[settings.quality].suited_to(data.stats.points)
    sizes = [config.ensemble_size for config in data.configs]
    refits = max(sizes) * (2 if incumbent else 1)
    planned, done = sum(sizes) * preset.steps + refits * preset.refit_steps(preset.steps), 0

    def on_steps(steps: int = 0) -> None:
        nonlocal done
        done += steps
        progress(done / planned)

    def fit(config: ModelConfig) -> Candidate:
        """Train, then, through the serving path, calibrate on the first held-out span and score on the second."""
        loop = TrainingLoop(config, data, preset, settings.seed, device)
        trainers = [loop.fit(on_steps) for _ in range(config.ensemble_size)]
        card = ModelCard(config=config, moments=data.moments)
        forecaster, scores = NeuralForecaster(card, [trainer.export() for trainer in trainers]), None
        if data.holdout and data.scored.series:
            scored = [config.align(one, panel.columns) for one in data.scored.series]
            validation = backtest(forecaster, scored, data.holdout.validation_origins, on_steps)
            card.interval_scale, scores = calibration.interval_scale(validation), score(validation)
            card.scores = score(backtest(forecaster, scored, data.holdout.scoring_origins, on_steps))
        else:
            card.interval_scale = calibration.PRIOR
        return Candidate(loop, trainers, card, scores.sql if scores else math.inf)

    with _seeded(settings.seed, device):
        best = fit(data.configs[0])
        for challenger in map(fit, data.configs[1:]):
            best = challenger if challenger.validation_loss < MARGIN * best.validation_loss else best
        card = best.card

        def refitted(through: int) -> NeuralForecaster:
            return NeuralForecaster(card, [best.loop.refit(trainer, through, on_steps) for trainer in best.trainers])

        if incumbent:
            card.gate_result = gate.compare(card, refitted, incumbent, data.scored, data.holdout, on_steps)
            if not card.gate_result.accepted:
                raise gate.RejectedError(card.gate_result)
        forecaster = refitted(data.through)
    card.notes = notes(card, data.stats)
    card.training = TrainingStats(
        device=device.type,
        steps=sum(trainer.steps + preset.refit_steps(trainer.steps) for trainer in best.trainers),
        seconds=time.perf_counter() - began,
        peak_bytes=best.loop.dataset.nbytes + best.trainers[0].peak_bytes,
        series=data.stats.series,
        points=data.stats.points,
        through=data.through,
    )
    progress(1.0)
    return forecaster


def compile_smoothers() -> None:
    """Ahead of the first training, which otherwise waits for it."""
    smoothers, one = Smoothers(plan(ModelSettings(horizon=1), Calendar("D")), moments=[]), np.ones(1, np.int64)
    _, states = smoothers.advance(smoothers.empty(1), [Series(0, np.ones(1), np.empty((1, 0)))], one)
    smoothers.summaries(states, one)


def _device(wanted: Device) -> torch.device:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise ModelError('`device` is "cuda", but there is no usable GPU here. Use "auto" or "cpu".')
    return torch.device("cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu")


@contextmanager
def _seeded(seed: int, device: torch.device) -> Iterator[None]:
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
