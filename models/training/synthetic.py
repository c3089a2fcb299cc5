"""Synthetic series, which teach a network how series usually behave where the real ones are too few to."""

import numpy as np

from tempocast.models.config import ModelConfig
from tempocast.models.data.series import Floats, Series
from tempocast.models.encoding import inputs

POINTS = 100_000


def generate(config: ModelConfig, real: list[Series], seed: int) -> list[Series]:
    """Random levels, trends, cycles, seasons and noise. Of the real series, only dates and covariates are used."""
    random = np.random.default_rng(seed)
    shortest = 2 * config.horizon + 4 * config.smoothing.base_period
    length = max(min(max(len(one.y) for one in real), 3 * max(config.seasons, default=0) + 200), shortest)
    count = max(POINTS // length, 8)
    models = [real[index] for index in random.integers(len(real), size=count)]
    rows = np.arange(length) + random.integers(1 << 20, size=(count, 1))
    covariates = np.stack([one.covariates[at % len(one.y)] for one, at in zip(models, rows, strict=True)])
    positions = np.array([[one.start] for one in models]) + np.arange(length)
    signal = _signal(random, config, count, length)
    known = np.nan_to_num(inputs(config, covariates[..., : len(config.known)], positions))
    known = (known - known.mean(1, keepdims=True)) / (known.std(1, keepdims=True) + 1e-12)
    effects = random.normal(size=(count, 1, known.shape[-1])) * _sizes(random, count, 0.3, 4, share=0.6)[..., None]
    signal += (known * effects).sum(-1)

    signal /= np.maximum(1, signal.std(1, keepdims=True) * (relative := _sizes(random, count, 0.003, 0.2)) / 0.7)
    form = random.random((count, 1))
    growth = np.exp(np.clip(signal * relative, -8, 8))
    counts = random.poisson(growth * _sizes(random, count, 0.1, 10))
    y = np.select([form < 0.55, form < 0.85, form < 0.94], [growth, signal + 1 / relative, signal], counts)
    return [Series(one.start, y[index], covariates[index]) for index, one in enumerate(models)]


def _signal(random: np.random.Generator, config: ModelConfig, count: int, length: int) -> Floats:
    def shocks() -> Floats:
        return random.standard_t(random.uniform(3, 12, (count, 1)), (count, length))

    def memory(shortest: float, longest: float) -> Floats:
        return np.exp(-1 / _sizes(random, count, shortest, longest))

    walk = _sizes(random, count, 0.05, 2, share=0.85)
    slope = _autoregress(shocks(), memory(1.5, 60)) * _sizes(random, count, 0.02, 0.8, share=0.6)
    drift = random.normal(0.4, 1, (count, 1)) * _sizes(random, count, 0.03, 0.8, share=0.7)
    jumps = shocks() * (random.random((count, length)) < 0.01) * _sizes(random, count, 1, 6, share=0.3)
    signal = ((shocks() + slope + drift) * walk + drift * 0.05 + jumps).cumsum(1)
    signal += _autoregress(shocks(), memory(0.7, 20)) * _sizes(random, count, 0.3, 4, share=0.5)
    signal += shocks() * _sizes(random, count, 0.2, 1.5, share=0.75)
    for period in config.seasons:
        cycles = length // period + 1
        changes = random.normal(size=(count, cycles, period // 2 + 1, 2)) @ [1, 1j]
        changes[:, 1:] *= _sizes(random, count, 0.02, 0.3)[..., None]
        changes *= (np.arange(period // 2 + 1).clip(1) ** -random.uniform(0, 2, (count, 1)))[:, None]
        changes[..., 0] = 0
        season = np.fft.irfft(changes.cumsum(1), period).reshape(count, -1)[:, :length]
        signal += season / season.std(1, keepdims=True) * _sizes(random, count, 0.5, 10, share=0.65)
    return np.asarray(signal - signal.mean(1, keepdims=True))


def _sizes(random: np.random.Generator, count: int, low: float, high: float, share: float = 1.0) -> Floats:
    """(count, 1), even on a log scale for a share of the series and zero for the others."""
    return np.exp(random.uniform(np.log(low), np.log(high), (count, 1))) * (random.random((count, 1)) < share)


def _autoregress(shocks: Floats, memory: Floats) -> Floats:
    """Of about the shocks' variance, whatever the memory."""
    values = shocks * np.sqrt(1 - memory**2)
    for step in range(1, values.shape[1]):
        values[:, step] += memory[:, 0] * values[:, step - 1]
    return values
