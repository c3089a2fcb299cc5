"""Pretraining on synthetic series alone. It makes the networks that the wheel holds.

python -m tempocast.models.training.pretrain ARCHITECTURE [--steps N] [--seed N] [--start ARCHITECTURE]
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch

from tempocast.models.config import PRETRAINED, ModelConfig
from tempocast.models.data.calendar import Calendar
from tempocast.models.data.seasonality import seasons_of
from tempocast.models.data.series import Series
from tempocast.models.effects.apply import Effects
from tempocast.models.nn import pretrained
from tempocast.models.nn.decoder_inputs import FutureEncoder
from tempocast.models.nn.network import Network
from tempocast.models.pipeline import Pipeline
from tempocast.models.settings import BackboneName, ModelSettings
from tempocast.models.sizing.defaults import plan
from tempocast.models.training import sampling, synthetic
from tempocast.models.training.dataset import Part, WindowDataset, context_rows, featurise
from tempocast.models.training.presets import TrainingConfig
from tempocast.models.training.trainer import Trainer

PRESET = TrainingConfig(steps=0, windows=192, targets=4, rate=1e-3, matrix_rate=0.004, averaging=0.99, recency=1.0)
DECAY = 0.05
STEPS_A_DATASET = 1250
GROUPS = 200  # in a dataset. The series of a group share a frequency, a length and a horizon
ORIGINS_A_GROUP = 4_000
ORIGINS_A_SERIES = 80


class Frequency(NamedTuple):
    share: float
    lengths: tuple[int, int]
    horizons: tuple[int, int]


FREQUENCIES = {
    "YS": Frequency(0.05, (10, 70), (3, 15)),
    "QS": Frequency(0.05, (12, 160), (4, 16)),
    "MS": Frequency(0.25, (24, 600), (6, 36)),
    "W": Frequency(0.12, (30, 500), (4, 56)),
    "B": Frequency(0.04, (40, 1200), (5, 80)),
    "D": Frequency(0.23, (60, 2500), (7, 240)),
    "h": Frequency(0.2, (150, 4000), (12, 240)),
    "6h": Frequency(0.01, (100, 2000), (8, 120)),
    "30min": Frequency(0.02, (300, 3000), (24, 336)),
    "15min": Frequency(0.02, (400, 3000), (24, 400)),
    "min": Frequency(0.01, (200, 2000), (15, 300)),
}


def bare_config(architecture: BackboneName, freq: str, horizon: int, seasons: tuple[int, ...]) -> ModelConfig:
    """With none of the inputs that differ between datasets."""
    settings = ModelSettings(horizon=horizon, architecture=architecture, seasons=seasons, holidays="none", dropout=0)
    return plan(settings, Calendar(freq)).model_copy(update={"cycles": ()})


def _groups(architecture: BackboneName, random: np.random.Generator) -> Iterator[Part]:
    shares = np.array([each.share for each in FREQUENCIES.values()]).cumsum()
    for index in np.searchsorted(shares / shares[-1], (np.arange(GROUPS) + random.random()) / GROUPS).tolist():
        freq, (_, lengths, horizons) = list(FREQUENCIES.items())[index]
        history = int(lengths[0] * (lengths[1] / lengths[0]) ** random.random() ** 0.7)
        horizon = min(int(horizons[0] * (horizons[1] / horizons[0]) ** random.random() ** 1.3), history)
        if freq == "h" and random.random() < 0.06:  # long enough for the yearly wave
            history *= 6
        periods = enumerate(seasons_of(Calendar(freq)), 1)
        seasons = tuple(period for rank, period in periods if history > rank * period * random.uniform(0, 1.2))
        config = bare_config(architecture, freq, horizon, seasons * (random.random() > 0.03))
        count = ORIGINS_A_GROUP // min(history, ORIGINS_A_SERIES + history // 12)
        values = synthetic.generate(random, config.calendar, (), count, history + horizon)
        series = [Series(0, y, np.empty((len(y), 0))) for y in values]
        segment = context_rows(config) + ORIGINS_A_SERIES + history // 12 + horizon
        yield from featurise(Pipeline(config, [], Effects.none(config)), series, segment, np.full(count, len(values.T)))


def _data(config: ModelConfig, random: np.random.Generator) -> tuple[WindowDataset, torch.Tensor]:
    dataset = WindowDataset(config, list(_groups(config.architecture, random)), torch.device("cpu"))
    shares = (dataset.last - dataset.earliest - dataset.facts[:, 2].numpy()).astype(float)
    return dataset, torch.as_tensor(sampling.training_windows(dataset, dataset.last, shares.clip(1), PRESET, random))


def pretrain(architecture: BackboneName, steps: int, seed: int, start: dict[str, torch.Tensor] | None) -> Network:
    """`start` holds another network's weights. Those that fit this one are its first."""
    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    random, config, began = np.random.default_rng(seed), bare_config(architecture, "D", 8, ()), time.process_time()
    encoder = FutureEncoder(config, Pipeline(config, [], Effects.none(config)).smoothers.constants)
    dataset, windows = _data(config, random)
    trainer = Trainer(dataset, encoder, replace(PRESET, steps=steps), windows)
    held_out = trainer.validation_loss(windows[-8192:]) if steps else None
    if start:
        trainer.network.load_state_dict(start, strict=False)
    for step in range(steps):
        if step % STEPS_A_DATASET == 0:
            del trainer.dataset  # first, so that two are never in memory
            trainer.dataset, trainer.windows = _data(config, random)
        trainer.optimiser.set_rates(min((step + 1) / 100, 1, (1 - step / steps) / 0.7), DECAY)
        trainer.step()
        if held_out and (step + 1) % max(steps // 20, 1) == 0:
            print(f"step {step + 1}: loss {held_out():.4f} after {time.process_time() - began:.0f} s", flush=True)
    return trainer.export()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("architecture", choices=PRETRAINED)
    parser.add_argument("--steps", type=int, default=50_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--start", choices=PRETRAINED, help="begin from the head and embedding of this one")
    arguments = parser.parse_args()
    start = safetensors.torch.load_file(pretrained.path(arguments.start)) if arguments.start else None
    network = pretrain(arguments.architecture, arguments.steps, arguments.seed, start)
    safetensors.torch.save_file(network.state_dict(), pretrained.path(arguments.architecture))


if __name__ == "__main__":
    main()
