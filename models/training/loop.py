"""The data that networks train on, and the two phases of their training."""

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

Tick = Callable[[int], None]  # told how many of the planned steps have just been done or dropped


class TrainingLoop:
    def __init__(
        self, blueprint: ModelConfig, data: TrainingData, recipe: TrainingConfig, seed: int, device: torch.device
    ) -> None:
        series, segment, holdout = data.series, data.segment, data.holdout
        self.recipe, self.random, self.device = recipe, np.random.default_rng(seed), device
        points = [int((~np.isnan(one.y)).sum()) for one in series]
        scarce = sum(max(min(count, segment) - WARM_UP, 0) for count in points) < 10 * recipe.prior_points
        invented = synthetic.generate(blueprint, series, seed) if scarce else []
        self.shares = sampling.shares(points, len(invented), recipe)
        self.ends, self.real = np.array([one.stop - 1 for one in [*series, *invented]]), len(series)
        cutoffs = self._cutoffs(holdout.cutoff if holdout else data.through)
        smoothers = Smoothers(blueprint, data.moments)
        self.pool = WindowDataset(smoothers, [*series, *invented], segment, cutoffs, device)
        self.lookout = FutureEncoder(blueprint, smoothers.constants).to(device)
        self.before = self._crops(cutoffs)
        self.shares[self.real :] *= recipe.final_prior
        self.validation = sampling.validation_windows(self.pool, self.real, holdout, self.random)
        self.tolerance = TOLERANCE / max(len(self.validation) / blueprint.horizon, 1) ** 0.5

    def _cutoffs(self, position: int) -> Integers:
        """Each series' last target. Invented series hold nothing out."""
        return np.concatenate([np.minimum(self.ends[: self.real], position), self.ends[self.real :]])

    def _crops(self, cutoffs: Integers) -> torch.Tensor:
        crops = sampling.training_windows(self.pool, self.pool.rows_at(cutoffs), self.shares, self.recipe, self.random)
        return torch.as_tensor(crops, device=self.device)

    def study(self, tick: Tick) -> Trainer:
        """Train before the cutoff at a steady rate. Returns the last averaged weights that validation accepts."""
        learner = Trainer(self.pool, self.lookout, self.recipe, self.before.clone())
        judge = learner.judge(torch.as_tensor(self.validation, device=self.device)) if len(self.validation) else None
        interval = self.recipe.steps // CHECKS
        untrained = judge() if judge else 0.0
        best, kept, kept_steps = np.inf, learner.average, 0
        for done in range(1, interval * CHECKS + 1):
            learner.optimiser.set_pace(min(done / WARM_UP_STEPS, 1), self.recipe.decay_at(done))
            learner.step()
            tick(1)
            if done % interval == 0:
                loss = judge() if judge else 0.0
                best = min(best, loss)
                if loss <= best * (1 + self.tolerance):
                    kept, kept_steps = [each.clone() for each in learner.average], done
                elif done - kept_steps >= PATIENCE * interval:
                    break
        tick(self.recipe.steps - done)
        learner.restore(kept)
        learner.steps = kept_steps
        gain = 1 - best / untrained if untrained else CONVINCING_GAIN / 2
        learner.trust = float(np.interp(gain, [0, CONVINCING_GAIN], [0.5, 1]))
        return learner

    def finish(self, learner: Trainer, through: int, tick: Tick) -> Network:
        """Train on the rows up to `through` as the rate falls to zero, for longer the more validation accepted.

        The learner keeps its studied weights, so a finish can be rehearsed on fewer rows.
        """
        learner.crops.copy_(self._crops(self._cutoffs(through)))
        steps, studied = self.recipe.steps_after(learner.steps), [each.clone() for each in learner.weights]
        for done in range(steps):
            learner.optimiser.set_pace(1 - done / steps, self.recipe.decay_at(learner.steps))
            learner.step()
            tick(1)
        tick(self.recipe.steps_after(self.recipe.steps) - steps)
        network = learner.export()
        learner.restore(studied)
        return network
