"""Seeded series and models for the library's tests."""

from dataclasses import replace
from functools import cache
from typing import get_args
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch

from tempocast import models
from tempocast.models.card import ModelCard
from tempocast.models.data.calendar import Calendar
from tempocast.models.data.series import Column, Panel, Series
from tempocast.models.effects.apply import Effects
from tempocast.models.nn.inference import NeuralForecaster
from tempocast.models.nn.network import Network
from tempocast.models.settings import BackboneName, ModelSettings
from tempocast.models.training.presets import TrainingConfig
from tempocast.models.training.train import train

ARCHITECTURES = get_args(BackboneName)
DAILY = Calendar("D")
COLUMNS = (Column("weather", ("dry", "wet", "snow")), Column("promotion"), Column("visitors"))
HORIZON = 7


def plain(y, start=19_000):
    return Series(start, np.asarray(y, float), np.zeros((len(y), 0)))


def shop(seed, length, start=19_000):
    """Weekly sales with gaps, which a promotion lifts by half; the last HORIZON rows hold only covariates."""
    random = np.random.default_rng(seed)
    rows = length + HORIZON
    promotion = random.random(rows) < 0.2
    week = 1 + 0.3 * np.sin(2 * np.pi * (start + np.arange(rows)) / 7)
    y = 10 ** random.uniform(0, 4) * week * (1 + 0.5 * promotion) * random.lognormal(0, 0.05, rows)
    y[1 : length - 1][random.random(length - 2) < 0.05] = np.nan
    y[length:] = np.nan
    return Series(start, y, np.stack([random.integers(3, size=rows), promotion, random.normal(size=rows)], axis=1))


SHOPS = Panel(DAILY, COLUMNS, [shop(seed, 300 - 23 * seed, 19_000 + 20 * seed) for seed in range(10)])


def settings(**changes):
    return ModelSettings(**{"horizon": HORIZON, "quality": "fast", "device": "cpu", "channels": 8} | changes)


def untuned(**changes):
    return settings(quality="instant", channels=None, **changes)


def train_briefly(panel, wanted, *more):
    """Through every phase of training, for tests that need no skill."""
    with patch.object(TrainingConfig, "suited_to", lambda preset, _: replace(preset, steps=8)):
        return train(panel, wanted, *more)


@cache
def trained(architecture):
    return train(SHOPS, settings(architecture=architecture, known=("promotion", "weather")))


def aligned(forecaster):
    return [forecaster.signature.align(one, COLUMNS) for one in SHOPS.series]


def untrained(config, effects=None):
    """Random weights throughout, so that every input matters."""
    torch.manual_seed(0)
    networks = [Network(config) for _ in range(config.ensemble_size)]
    for network in networks:
        torch.nn.init.normal_(network.head.output.weight, std=0.02)
    moments, weights = (
        [(0.0, 1.0)] * (config.covariate_width - config.effect_width),
        [1 / len(networks)] * len(networks),
    )
    card = ModelCard(config=config, moments=moments, member_weights=weights)
    return NeuralForecaster(card, effects or Effects.none(config), networks)


def forecast(forecaster, series):
    return forecaster.forecast(series, [one.origin for one in series])


def drifting(random, shape, persistence):
    """Noise with a deviation of one, of which `persistence` is left a step later."""
    values = random.normal(size=shape)
    for step in range(1, shape[-1]):
        values[..., step] = persistence * values[..., step - 1] + (1 - persistence**2) ** 0.5 * values[..., step]
    return values


def table(times, y, ahead=0, **columns):
    """A frame in long form, from arrays of (series, time). The last `ahead` times have no y."""
    y = np.atleast_2d(y).astype(float)
    y[:, len(times) - ahead :] = np.nan
    ids = np.repeat([f"s{index}" for index in range(len(y))], len(times))
    cells = {name: np.broadcast_to(values, y.shape).ravel() for name, values in {"y": y, **columns}.items()}
    return pd.DataFrame({"unique_id": ids, "ds": np.tile(times, len(y)), **cells})


def instant(frame, horizon, **changes):
    return models.train(frame, horizon=horizon, quality="instant", device="cpu", **changes)


def means(model, frame):
    """(series, step)"""
    return model.forecast(frame)["mean"].to_numpy().reshape(frame.unique_id.nunique(), -1)
