"""Training from start to end: prepare the data, fit, calibrate, score on held-out rows, and refit."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch

from tempocast.models.card import ModelCard, TrainingStats
from tempocast.models.config import ModelConfig
from tempocast.models.data.calendar import Calendar
from tempocast.models.data.series import Column, Panel, Series
from tempocast.models.effects import fit as effects_fit
from tempocast.models.effects.apply import Effects
from tempocast.models.errors import ModelError
from tempocast.models.evaluation import gate
from tempocast.models.evaluation.backtest import backtest, score
from tempocast.models.evaluation.split import Holdout
from tempocast.models.forecaster import Forecaster
from tempocast.models.foundation import chronos
from tempocast.models.foundation.forecaster import build
from tempocast.models.nn import pretrained
from tempocast.models.nn.inference import NeuralForecaster
from tempocast.models.nn.network import Network
from tempocast.models.pipeline import Pipeline
from tempocast.models.settings import Device, ModelSettings
from tempocast.models.sizing.defaults import plan
from tempocast.models.training import calibration, mixing, weighting
from tempocast.models.training.loop import TrainingLoop
from tempocast.models.training.notes import notes
from tempocast.models.training.prepare import TrainingData, prepare
from tempocast.models.training.presets import TrainingConfig, presets
from tempocast.models.training.trainer import Trainer

MARGIN = 0.98  # `auto` changes its mind only for a gain beyond the noise of a seed


def train(
    panel: Panel,
    settings: ModelSettings,
    progress: Callable[[float], None] = lambda _: None,
    incumbent: Forecaster | None = None,
) -> NeuralForecaster:
    """`progress` is called often, with the share done; an exception from it ends the training.

    A model that is clearly worse than an `incumbent` raises `gate.RejectedError` before its refit.
    """
    if settings.foundation:
        chronos.load()  # or its absence would show only after the training
    began, device = time.perf_counter(), _device(settings.device)
    with _seeded(settings.seed, device):
        data = prepare(panel, settings)
    plans = [(config, presets(settings.quality, config, data.stats.points)) for config in data.configs]
    refit_steps = max(sum(each.refit_steps(each.steps) for each in members) for _, members in plans)
    planned = sum(each.steps for _, members in plans for each in members) + refit_steps * (2 if incumbent else 1)
    done = 0

    def on_steps(steps: int = 0) -> None:
        nonlocal done
        done += steps
        progress(done / (planned + 1))

    with _seeded(settings.seed, device):
        candidates = (_Candidate(config, members, data, settings.seed, device, on_steps) for config, members in plans)
        best = next(candidates)
        for challenger in candidates:
            best = challenger if challenger.validation_loss < MARGIN * best.validation_loss else best
        if settings.foundation:
            best.card = mixing.add_foundation(best._forecaster(data.effects, Trainer.export), data)
        if incumbent:
            result = gate.compare(best.card, best.refitted, incumbent, data.scored, data.holdout, on_steps)
            if not result.accepted:
                raise gate.RejectedError(result)
            best.card.gate_result = result
        forecaster = best.refitted(data.through)
    trainers = [trainer for trainer in best.trainers if trainer]
    forecaster.card.notes = notes(forecaster.card, forecaster.effects, data)
    forecaster.card.training = TrainingStats(
        device=device.type if trainers else "cpu",
        steps=sum(trainer.steps + trainer.preset.refit_steps(trainer.steps) for trainer in trainers),
        seconds=time.perf_counter() - began,
        peak_bytes=max((trainer.dataset.nbytes + trainer.peak_bytes for trainer in trainers), default=0),
        series=data.stats.series,
        points=data.stats.points,
        through=data.through,
    )
    progress(1.0)
    return forecaster


class _Candidate:
    """One architecture, trained up to the cutoff, then calibrated and scored through the serving path."""

    def __init__(
        self,
        config: ModelConfig,
        members: list[TrainingConfig],
        data: TrainingData,
        seed: int,
        device: torch.device,
        on_steps: Callable[..., None],
    ) -> None:
        self.data, self.on_steps = data, on_steps
        prior_points = max(each.prior_points for each in members)
        self.loop = (
            TrainingLoop(config, data, prior_points, seed, device) if any(each.steps for each in members) else None
        )
        self.trainers = [self.loop.fit(each, on_steps) if self.loop else None for each in members]
        self.card = ModelCard(config=config, moments=data.moments, member_weights=[1 / len(members)] * len(members))
        self.card.interval_scale, self.validation_loss = calibration.PRIOR, math.inf
        if data.holdout and data.scored.series:
            self._validate(data.holdout, config.align_all(data.scored.series, data.scored.columns))

    def _validate(self, holdout: Holdout, scored: list[Series]) -> None:
        """Weighs the members and calibrates on the first held-out span, and scores on the second."""
        forecaster, origins = self._forecaster(self.data.effects, Trainer.export), holdout.validation_origins
        card = self.card = forecaster.card
        card.interval_scale, members = 1.0, []
        for weights in np.eye(len(self.trainers)).tolist():
            card.member_weights = weights
            members.append(backtest(forecaster, scored, origins, self.on_steps))
        if len(members) > 1:
            card.member_weights = weighting.choose_weights(members)
        validation = weighting.mixed(members, card.member_weights)
        card.interval_scale = calibration.interval_scale(validation)
        card.short_scales = calibration.short_scales(forecaster, scored, origins[0])
        self.validation_loss = scores.sql if (scores := score(validation)) else math.inf
        card.scores = score(backtest(forecaster, scored, holdout.scoring_origins, self.on_steps))

    def refitted(self, through: int) -> NeuralForecaster:
        """With effects and networks that have seen the rows up to a position."""
        data, loop = self.data, self.loop
        effects = data.effects
        if through != data.cutoff:
            effects = effects_fit.fit(self.card.config, data.series, through, effects.series)[0].scaled(data.strengths)
        if loop and any(trainer and trainer.steps for trainer in self.trainers):
            loop.use(effects)
        return self._forecaster(
            effects, lambda trainer: loop.refit(trainer, through, self.on_steps) if loop else trainer.export()
        )

    def _forecaster(self, effects: Effects, network_of: Callable[[Trainer], Network]) -> NeuralForecaster:
        config = self.card.config
        untrained = pretrained.load if config.is_pretrained else Network
        networks = [network_of(trainer) if trainer else untrained(config) for trainer in self.trainers]
        card = self.card.model_copy(
            update={"holiday_terms": list(effects.holiday_terms), "series": list(effects.series)}
        )
        return build(card, effects, networks)


def compile_smoothers() -> None:
    """Ahead of the first training, which otherwise waits for it."""
    config = plan(ModelSettings(horizon=1, known=("x",)), Calendar("D"), (Column("x"),))
    effects = Effects.none(config)
    effects.coefficients["curves"]["knots"] = np.arange(effects.coefficients["curves"]["knots"].shape[1])
    effects.coefficients["rows"]["values"] = effects.coefficients["rows"]["lags"] = 1
    effects.coefficients["rows"]["lag_sources"]["deviation"] = 1
    pipeline = Pipeline(config, [(0.0, 1.0)], effects)
    pipeline.advance(states := pipeline.empty(1), [Series(0, np.ones(1), np.ones((1, 1)))], np.ones(1, np.int64))
    pipeline.smoothers.summaries(states["smoothers"])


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
