"""The feature pipeline: from aligned rows, through the effects and the smoothers, to what the network reads."""

from collections.abc import Sequence

import numpy as np

from tempocast.models import encoding
from tempocast.models.config import ModelConfig
from tempocast.models.data.series import Floats, Integers, Series, States
from tempocast.models.effects.apply import Effects
from tempocast.models.sizing.memory import pipeline_dtype
from tempocast.models.smoothing.smoothers import Rows, Smoothers


class Pipeline:
    def __init__(self, config: ModelConfig, moments: Sequence[tuple[float, float]], effects: Effects) -> None:
        self.config, self.effects, self.dtype = config, effects, pipeline_dtype(config)
        self.smoothers = Smoothers(config, [*[(0.0, 1.0)] * config.effect_width, *moments])

    def empty(self, count: int) -> States:
        states = np.zeros(count, self.dtype)
        states["effects"], states["smoothers"] = self.effects.empty(count), self.smoothers.empty(count)
        return states

    def advance(
        self, states: States, series: Sequence[Series], emitted: Integers, *, training: bool = False
    ) -> tuple[Rows, Floats]:
        """Advances states in place, over one row or more each. Gives each one's last `emitted` rows, and all inputs."""
        lengths = np.array([len(one.y) for one in series], np.int64)
        y = np.concatenate([one.y for one in series], dtype=np.float64)
        covariates = np.concatenate([one.covariates for one in series], dtype=np.float64)
        positions = np.arange(len(y)) + (np.array([one.stop for one in series]) - lengths.cumsum()).repeat(lengths)
        if self.effects.series:
            states["effects"]["row"] = [self.effects.row_of(one.name) for one in series]
        removed = self.effects.remove(states["effects"], y, covariates, positions, lengths)
        encoded = encoding.encode(covariates[:, : len(self.config.columns)], self.config.columns)
        inputs = np.concatenate([removed.inputs, encoded], axis=1)
        states["effects"] = removed.states
        rows, states["smoothers"] = self.smoothers.advance(
            states["smoothers"], removed.y, inputs, lengths, emitted, training=training
        )
        return rows, inputs

    def ahead(self, states: States, positions: Integers, future: Floats) -> tuple[Floats, Floats, Floats | None]:
        """For each series and step: the effect, the known inputs, and the deviation that the effect adds."""
        count, horizon, given = future.shape
        covariates = np.full((count, horizon, len(self.config.columns) + len(self.config.leaders)), np.nan)
        covariates[..., :given] = future
        flat = covariates.reshape(count * horizon, -1)
        blank, lengths = np.full(len(flat), np.nan), np.full(count, horizon)
        removed = self.effects.remove(states["effects"], blank, flat, positions.ravel(), lengths)
        known = encoding.encode(flat[:, : len(self.config.known)], self.config.known_columns)
        inputs = np.concatenate([removed.inputs, known], axis=1).reshape(count, horizon, -1)
        deviation = self.effects.unseen_deviation(states["effects"], covariates)
        return removed.effect.reshape(count, horizon), inputs, deviation
