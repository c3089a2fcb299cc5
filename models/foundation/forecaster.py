"""The forecaster that mixes the networks' forecast with that of Chronos-2."""

from collections.abc import Sequence

import numpy as np

from tempocast.models.card import ModelCard
from tempocast.models.data.series import Floats, Integers, Series, States
from tempocast.models.effects.apply import Effects
from tempocast.models.errors import FoundationError
from tempocast.models.forecast import MEDIAN, Forecast
from tempocast.models.foundation import chronos, inputs
from tempocast.models.nn.inference import NeuralForecaster
from tempocast.models.nn.network import Network

PREPARED_SERIES = 256  # whose inputs are in memory at a time


def build(card: ModelCard, effects: Effects, networks: Sequence[Network]) -> NeuralForecaster:
    """The forecaster that a card describes. A foundation model takes part once training has given it a weight."""
    has_foundation = card.config.foundation and card.config.foundation.weight
    return (FoundationForecaster if has_foundation else NeuralForecaster)(card, effects, networks)


class FoundationForecaster(NeuralForecaster):
    """A state also holds the context: the latest rows of the target and of some covariates, oldest first."""

    def __init__(self, card: ModelCard, effects: Effects, networks: Sequence[Network]) -> None:
        super().__init__(card, effects, networks)
        assert card.config.foundation
        self.foundation, self.chronos = card.config.foundation, chronos.load()
        if self.chronos.digest != self.foundation.digest:
            raise FoundationError(
                f"The model was trained with other weights of Chronos-2 (digest {self.foundation.digest[:12]}) than "
                f"those here ({self.chronos.digest[:12]}). Train it again, or set {chronos.FOLDER} to a folder that "
                "holds the earlier ones, and restart."
            )
        names = [column.name for column in self.config.columns]
        self._places = [names.index(name) for name in self.foundation.columns]
        self._empty["foundation"] = np.nan

    def without_foundation(self) -> NeuralForecaster:
        return NeuralForecaster(self.card, self.effects, self.networks)

    def advance(self, states: States, rows: Sequence[Series]) -> States:
        states = super().advance(states, rows)
        for context, one in zip(states["foundation"], rows, strict=True):
            if count := min(len(one.y), len(context)):
                context[:-count] = context[count:]
                context[-count:, 0] = one.y[-count:]
                context[-count:, 1 : 1 + len(self._places)] = one.covariates[-count:, self._places]
        return states

    def predict(self, states: States, origins: Integers, future: Floats) -> Forecast:
        values = super().predict(states, origins, future).values
        floors, cap = self._floors(states["smoothers"]), np.inf if self.config.cap is None else self.config.cap
        # After a gap that is longer than the context, only the networks remember the series.
        seen = np.flatnonzero(~np.isnan(states["foundation"][..., 0]).all(axis=1))
        for first in range(0, len(seen), PREPARED_SERIES):
            some = seen[first : first + PREPARED_SERIES]
            bounds = floors[some, None, None], cap
            theirs = Forecast.from_quantiles(self._quantiles(states["foundation"][some], future[some]).clip(*bounds))
            mixed = (1 - self.foundation.weight) * values[some] + self.foundation.weight * theirs.values
            values[some] = mixed.clip(*bounds)  # against rounding
        return Forecast(values)

    def _quantiles(self, contexts: Floats, future: Floats) -> Floats:
        """Those of Chronos-2 alone, calibrated by the same factor as the networks'."""
        ahead = np.full((*future.shape[:2], len(self.config.columns)), np.nan)
        ahead[..., : future.shape[2]] = future
        columns = [self.config.columns[place] for place in self._places]
        prepared = (
            inputs.standardised(*pair, columns) for pair in zip(contexts, ahead[..., self._places], strict=True)
        )
        series, means, deviations = zip(*prepared, strict=True)
        scaled = np.stack(self.chronos.quantiles(series))
        median = scaled[..., MEDIAN, None]
        scaled = median + self.card.interval_scale * (scaled - median)
        return np.asarray(np.array(means)[:, None, None] + np.array(deviations)[:, None, None] * scaled)
