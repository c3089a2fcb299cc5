"""The training loop: an early-stopped fit, then a refit on all rows."""

from collections.abc import Callable

import numpy as np
import torch

from tempocast.models.config import ModelConfig
from tempocast.models.data.series import Integers
from tempocast.models.nn.decoder_inputs import FutureEncoder
from tempocast.models.nn.network import Network
from tempocast.models.smoothing.smoothers import Smoothers
from tempocast.models.training import sampling, synthetic
from tempocast.models.training.dataset import WARM_UP, WindowDataset
from tempocast.models.training.prepare import TrainingData
from tempocast.models.training.presets import TrainingConfig
from tempocast.models.training.trainer import Trainer

WARM_UP_STEPS = 15
CHECKS = 8
PATIENCE = 3  # checks in a row that are worse than the best
TOLERANCE = 0.1  # over the root of the number of windows: what a check may lose to noise
CONVINCING_GAIN = 0.15  # over the smoothers, in validation; a network that gains nothing is served at half strength

OnSteps = Callable[[int], None]  # told how many of the planned steps have just been done or dropped


class TrainingLoop:
    def __init__(
        self, config: ModelConfig, data: TrainingData, preset: TrainingConfig, seed: int, device: torch.device
    ) -> None:
        series, segment, holdout = data.series, data.segment, data.holdout
        self.preset, self.random, self.device = preset, np.random.default_rng(seed), device
        points = [one.points for one in series]
        scarce = sum(max(min(count, segment) - WARM_UP, 0) for count in points) < 10 * preset.prior_points
        generated = synthetic.generate(config, series, seed) if scarce else []
        self.shares = sampling.shares(points, len(generated), preset)
        self.ends, self.real = np.array([one.stop - 1 for one in [*series, *generated]]), len(series)
        cutoffs = self._cutoffs(holdout.cutoff if holdout else data.through)
        smoothers = Smoothers(config, data.moments)
        self.dataset = WindowDataset(smoothers, [*series, *generated], segment, cutoffs, device)
        self.encoder = FutureEncoder(config, smoothers.constants).to(device)
        self.before = self._windows(cutoffs)
        self.shares[self.real :] *= preset.refit_prior
        self.validation = sampling.validation_windows(self.dataset, self.real, holdout, self.random)
        self.tolerance = TOLERANCE / max(len(self.validation) / config.horizon, 1) ** 0.5

    def _cutoffs(self, position: int) -> Integers:
        """Each series' last target. Synthetic series hold nothing out."""
        return np.concatenate([np.minimum(self.ends[: self.real], position), self.ends[self.real :]])

    def _windows(self, cutoffs: Integers) -> torch.Tensor:
        windows = sampling.training_windows(
            self.dataset, self.dataset.rows_at(cutoffs), self.shares, self.preset, self.random
        )
        return torch.as_tensor(windows, device=self.device)

    def fit(self, on_steps: OnSteps) -> Trainer:
        """Train before the cutoff at a steady rate. Returns the last averaged weights that validation accepts."""
        trainer = Trainer(self.dataset, self.encoder, self.preset, self.before.clone())
        windows = torch.as_tensor(self.validation, device=self.device)
        validation_loss = trainer.validation_loss(windows) if len(windows) else lambda: 0.0
        interval = self.preset.steps // CHECKS
        untrained = validation_loss()
        best, kept, kept_steps = np.inf, trainer.average, 0
        for done in range(1, interval * CHECKS + 1):
            trainer.optimiser.set_rates(min(done / WARM_UP_STEPS, 1), self.preset.decay_at(done))
            trainer.step()
            on_steps(1)
            if done % interval == 0:
                loss = validation_loss()
                best = min(best, loss)
                if loss <= best * (1 + self.tolerance):
                    kept, kept_steps = [each.clone() for each in trainer.average], done
                elif done - kept_steps >= PATIENCE * interval:
                    break
        on_steps(self.preset.steps - done)
        trainer.restore(kept)
        trainer.steps = kept_steps
        gain = 1 - best / untrained if untrained else CONVINCING_GAIN / 2
        trainer.shrinkage = float(np.interp(gain, [0, CONVINCING_GAIN], [0.5, 1]))
        return trainer

    def refit(self, trainer: Trainer, through: int, on_steps: OnSteps) -> Network:
        """Train on the rows up to `through` as the rate falls to zero, for longer the more validation accepted.

        The trainer keeps the weights from `fit`, so it can be refitted again, on other rows.
        """
        trainer.windows.copy_(self._windows(self._cutoffs(through)))
        steps, fitted = self.preset.refit_steps(trainer.steps), [each.clone() for each in trainer.weights]
        for done in range(steps):
            trainer.optimiser.set_rates(1 - done / steps, self.preset.decay_at(trainer.steps))
            trainer.step()
            on_steps(1)
        on_steps(self.preset.refit_steps(self.preset.steps) - steps)
        network = trainer.export()
        trainer.restore(fitted)
        return network
