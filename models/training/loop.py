"""The training loop: an early-stopped fit, then a refit on all rows."""

from collections.abc import Callable, Iterator

import numpy as np
import torch

from tempocast.models.config import ModelConfig
from tempocast.models.data.series import Integers, Series
from tempocast.models.effects.apply import Effects
from tempocast.models.nn.decoder_inputs import FutureEncoder
from tempocast.models.nn.network import Network
from tempocast.models.pipeline import Pipeline
from tempocast.models.training import sampling, synthetic
from tempocast.models.training.dataset import Part, WindowDataset, featurise
from tempocast.models.training.prepare import TrainingData
from tempocast.models.training.presets import TrainingConfig
from tempocast.models.training.trainer import Trainer

WARM_UP_STEPS = 15
CHECKS = 8
PATIENCE = 3  # checks in a row that are worse than the best
TOLERANCE = 0.1  # over the root of the number of windows: what a check may lose to noise
CONVINCING_GAIN = 0.15  # in validation; what a network learns without any gain is served at half strength
PRETRAINED_POINTS = 3000  # values, at which tuning counts half: on a few, validation cannot show that it helps
SYNTHETIC_POINTS = 100_000

OnSteps = Callable[[int], None]  # told how many of the planned steps have just been done or dropped


class TrainingLoop:
    """The data that the members of one ensemble train on, and their two phases."""

    def __init__(
        self, config: ModelConfig, data: TrainingData, prior_points: int, seed: int, device: torch.device
    ) -> None:
        """Synthetic series join where the real ones are few beside `prior_points`."""
        self.config, self.data, self.random, self.device = config, data, np.random.default_rng(seed), device
        self.points = [one.points for one in data.series]
        is_scarce = sum(min(count, data.segment) for count in self.points) < 10 * prior_points
        self.generated = self._generated() if is_scarce else []
        self.ends = np.array([one.stop - 1 for one in [*data.series, *self.generated]])
        self.effects, self.cutoffs = data.effects, self._cutoffs(data.cutoff)
        self.dataset = WindowDataset(config, list(self._parts()), device)
        self.encoder = FutureEncoder(config, self._pipeline(self.effects).smoothers.constants).to(device)
        validation = sampling.validation_windows(self.dataset, len(data.series), data.holdout, self.random)
        self.validation = torch.as_tensor(validation, device=device)
        self.tolerance = TOLERANCE / max(len(validation) / config.horizon, 1) ** 0.5

    def _generated(self) -> list[Series]:
        """Of the real series, they take only dates and covariates, which have no effect on them."""
        config, real = self.config, self.data.series
        longest = min(max(len(one.y) for one in real), 3 * min(max(config.seasons, default=0), 700) + 200)
        length = max(longest, 2 * config.horizon + 4 * config.smoothing.base_period)
        values = synthetic.generate(
            self.random, config.calendar, config.seasons, max(SYNTHETIC_POINTS // length, 4), length
        )
        sources = [real[index] for index in self.random.integers(len(real), size=len(values))]
        rows = np.arange(length) + self.random.integers(1 << 20, size=(len(values), 1))
        return [
            Series(one.start, y, one.covariates[at % len(one.y)])
            for one, y, at in zip(sources, values, rows, strict=True)
        ]

    def _pipeline(self, effects: Effects) -> Pipeline:
        return Pipeline(self.config, self.data.moments, effects)

    def _parts(self) -> Iterator[Part]:
        real, segment = len(self.data.series), self.data.segment
        yield from featurise(self._pipeline(self.effects), self.data.series, segment, self.cutoffs[:real])
        plain = Pipeline(self.config.model_copy(update={"floor": "auto"}), self.data.moments, Effects.none(self.config))
        yield from featurise(plain, self.generated, segment, self.cutoffs[real:])

    def _cutoffs(self, position: int) -> Integers:
        """Each series' last target. Synthetic series hold nothing out."""
        real = len(self.data.series)
        return np.concatenate([np.minimum(self.ends[:real], position), self.ends[real:]])

    def _windows(self, cutoffs: Integers, preset: TrainingConfig, prior_points: float) -> torch.Tensor | None:
        shares = sampling.shares(self.points, len(self.generated), prior_points)
        limits = self.dataset.rows_at(cutoffs)
        if not shares[limits > self.dataset.earliest].any():
            return None
        return torch.as_tensor(
            sampling.training_windows(self.dataset, limits, shares, preset, self.random), device=self.device
        )

    def fit(self, preset: TrainingConfig, on_steps: OnSteps) -> Trainer | None:
        """Trains before the cutoff at a steady rate, and keeps the last averaged weights that validation accepts.

        None where there is nothing to train on, or nothing to show that tuning helps.
        """
        windows = self._windows(self.cutoffs, preset, preset.prior_points)
        if windows is None or not preset.steps or (preset.tunes and not len(self.validation)):
            on_steps(preset.steps)
            return None
        trainer = Trainer(self.dataset, self.encoder, preset, windows)
        validation_loss = trainer.validation_loss(self.validation) if len(self.validation) else lambda: 0.0
        interval, untrained = preset.steps // CHECKS, validation_loss()
        best, kept, kept_steps = untrained if preset.tunes else np.inf, [each.clone() for each in trainer.average], 0
        for done in range(1, interval * CHECKS + 1):
            trainer.optimiser.set_rates(min(done / WARM_UP_STEPS, 1), preset.decay_at(done))
            trainer.step()
            on_steps(1)
            if done % interval == 0:
                best = min(best, loss := validation_loss())
                if loss <= best * (1 + self.tolerance):
                    kept, kept_steps = [each.clone() for each in trainer.average], done
                elif done - kept_steps >= PATIENCE * interval:
                    break
        on_steps(preset.steps - done)
        if np.isfinite(best):  # else it diverged, which `export` reports
            trainer.restore(kept)
        trainer.steps = kept_steps
        gain = 1 - best / untrained if untrained else CONVINCING_GAIN / 2
        trainer.shrinkage = float(np.interp(gain, [0, CONVINCING_GAIN], [0.5, 1]))
        if preset.tunes:
            trainer.shrinkage *= sum(self.points) / (sum(self.points) + PRETRAINED_POINTS)
        return trainer

    def use(self, effects: Effects) -> None:
        """Computes the rows again with effects that have been fitted on more of them."""
        if effects.coefficients.tobytes() != self.effects.coefficients.tobytes():
            self.effects = effects
            self.dataset.refill(self._parts())

    def refit(self, trainer: Trainer, through: int, on_steps: OnSteps) -> Network:
        """Trains on the rows up to `through` as the rate falls to zero, for longer the more validation accepted.

        The trainer keeps the weights from `fit`, so it can be refitted again, on other rows.
        """
        preset = trainer.preset
        windows = self._windows(self._cutoffs(through), preset, preset.prior_points * preset.refit_prior)
        trainer.windows.copy_(trainer.windows if windows is None else windows)
        steps, fitted = preset.refit_steps(trainer.steps), [each.clone() for each in trainer.weights]
        for done in range(steps):
            trainer.optimiser.set_rates(1 - done / steps, preset.decay_at(trainer.steps))
            trainer.step()
            on_steps(1)
        on_steps(preset.refit_steps(preset.steps) - steps)
        network = trainer.export()
        trainer.restore(fitted)
        return network
