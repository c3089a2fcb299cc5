"""Training hyperparameters, and their presets for each `quality`."""

from dataclasses import dataclass, replace
from typing import Self

from tempocast.models.config import ModelConfig
from tempocast.models.settings import Quality

BATCH_BYTES = 256 << 20  # a batch has fewer windows where they would take more


@dataclass(frozen=True)
class TrainingConfig:
    steps: int  # at most, before the refit on all rows
    tunes: bool = False  # whether it starts from the pretrained network
    pretrained_share: float = 0.3  # of the rates, for weights that were pretrained
    refit: float = 0.8  # steps on all rows, for each step that validation kept
    windows: int = 96  # in a batch
    origins: int = 4  # in a window
    stride: int = 4  # between origins; a power of two
    targets: int = 8  # steps ahead drawn for an origin: neighbours teach much the same, so any horizon costs alike
    rate: float = 6e-3
    matrix_rate: float = 0.009
    decay: tuple[float, float] = (2.0, 0.5)  # at the first step and the last
    averaging: float = 0.95
    recency: float = 0.7  # below one, recent origins are drawn more often
    prior_points: int = 12_000  # the synthetic series weigh as much as this many real values
    refit_prior: float = 0.3  # the share of that weight that is left in the steps on all rows

    def suited_to(self, points: int) -> Self:
        """On a short series or two, further steps gain nothing."""
        return replace(self, steps=min(self.steps, (24 if self.tunes else 160) + points // 25))

    def refit_steps(self, fitted: int) -> int:
        return round(self.refit * fitted)

    def decay_at(self, step: int) -> float:
        """Weight decay eases off, so that validation, in choosing a step, chooses how much the network may learn."""
        return float(self.decay[0] * (self.decay[1] / self.decay[0]) ** (step / self.steps))


TUNING = TrainingConfig(steps=240, tunes=True, prior_points=0)
# One for each member of the ensemble.
FROM_PRETRAINED: dict[Quality, tuple[TrainingConfig, ...]] = {
    "instant": (replace(TUNING, steps=0),),
    "fast": (replace(TUNING, steps=64),),
    "standard": (TUNING,),
    "best": (
        replace(TUNING, steps=480),
        TrainingConfig(steps=800),
        replace(TUNING, steps=800, pretrained_share=1.0),
        replace(TUNING, steps=160, pretrained_share=0.1),
    ),
}
FROM_SCRATCH: dict[Quality, TrainingConfig] = {
    "fast": TrainingConfig(steps=80),
    "standard": TrainingConfig(steps=400),
    "best": TrainingConfig(steps=800),
}


def presets(quality: Quality, config: ModelConfig, points: int) -> list[TrainingConfig]:
    """One for each member of the ensemble."""
    found = FROM_PRETRAINED[quality] if config.is_pretrained else (FROM_SCRATCH[quality],) * config.ensemble_size
    return [preset.suited_to(points) for preset in found[: config.ensemble_size]]
