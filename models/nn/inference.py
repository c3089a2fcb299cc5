"""Inference: the forecaster that runs the feature pipeline and the networks over new rows."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from tempocast.models.card import SHORT_HISTORIES, ModelCard
from tempocast.models.config import STAGES
from tempocast.models.data.seasonality import phases
from tempocast.models.data.series import Floats, Integers, Series, States
from tempocast.models.effects.apply import Effects
from tempocast.models.forecast import LEVELS, MEDIAN, NORMAL_SCORES, Forecast
from tempocast.models.forecaster import Forecaster
from tempocast.models.nn import streaming
from tempocast.models.nn.decoder_inputs import FutureEncoder, FutureInputs
from tempocast.models.nn.network import Network
from tempocast.models.pipeline import Pipeline
from tempocast.models.sizing.memory import state_dtype
from tempocast.models.smoothing import state_layout as at

NEARLY_ZERO = 0.06  # of the highest quantile, for a series of zeros alone; less for one with fewer
PRIOR_SALES = 10  # values above zero, at which a long-run mean counts as much as the network's


class NeuralForecaster(Forecaster):
    def __init__(self, card: ModelCard, effects: Effects, networks: Sequence[Network]) -> None:
        super().__init__(card)
        self.config, self.effects = card.config, effects
        self.networks = [network.eval() for network in networks]
        self.pipeline = Pipeline(self.config, card.moments, effects)
        self.encoder = FutureEncoder(self.config, self.pipeline.smoothers.constants)
        self.state_dtype = state_dtype(self.config)
        self._parts = ["convolution" if stage == "tcn" else "recurrent" for stage in STAGES[self.config.architecture]]
        self._empty = np.zeros(1, self.state_dtype)
        self._empty["smoothers"] = self.pipeline.empty(1)
        with torch.inference_mode():
            for member, network in enumerate(self.networks):
                output, state = network.backbone.blank()
                self._store(self._empty, member, torch.cat([state, output[:, None]], dim=1))

    def empty(self, count: int) -> States:
        return self._empty.repeat(count)

    @torch.inference_mode()
    def advance(self, states: States, rows: Sequence[Series]) -> States:
        states = states.copy()
        # Without a recurrent stage, rows before the receptive field matter only to the smoothers.
        needed = streaming.BLOCK_ROWS if self.config.cell else self.config.receptive_field
        for chosen, pieces in streaming.blocks(rows):
            block = states[chosen]
            lengths = np.minimum([len(piece.y) for piece in pieces], needed or 0)
            emitted, _ = self.pipeline.advance(block["smoothers"], pieces, lengths)
            for member, network in enumerate(self.networks):
                kept = torch.from_numpy(np.concatenate([block[part][:, member] for part in self._parts], axis=1))
                streaming.feed(network.backbone, torch.from_numpy(emitted.features), lengths, kept)
                self._store(block, member, kept)
            states[chosen] = block
        return states

    def predict(self, states: States, origins: Integers, future: Floats) -> Forecast:
        size = max(streaming.BLOCK_STEPS // self.config.horizon, 1)
        origins = np.ascontiguousarray(origins, np.int64)
        blocks = [slice(first, first + size) for first in range(0, len(states), size)]
        return Forecast(np.concatenate([self._predict(states[b], origins[b], future[b]) for b in blocks]))

    def _predict(self, states: States, origins: Integers, future: Floats) -> Floats:
        config, own = self.config, states["smoothers"]
        positions = origins[:, None] + np.arange(1, config.horizon + 1)
        effect, known, deviation = self.pipeline.ahead(own, positions, future)
        summary, features = self.pipeline.smoothers.summaries(own["smoothers"])
        facts = (
            summary,
            positions - origins[:, None],
            self.pipeline.smoothers.rings_ahead(own["smoothers"]),
            known,
            phases(config.calendar, config.cycles, positions).astype(np.float32),
        )
        ids = own["effects"]["row"][:, None] == np.arange(1, config.series_slots + 1)
        scaled, mean_weights = self._run(states, np.hstack([features, ids], dtype=np.float32), facts)

        summary, effect = summary[:, None, None], effect[..., None]
        location, scale = (
            summary[..., at.LOCATION],
            np.where(summary[..., at.SCALE] > 1e-140, summary[..., at.SCALE], 0),
        )
        median = location + scale * scaled[..., MEDIAN, None]
        # Rounding could otherwise cross two equal quantiles.
        offsets = scale * (np.maximum.accumulate(scaled, axis=-1) - scaled[..., MEDIAN, None])
        if deviation is not None:
            added = deviation[..., None] * (np.abs(median) if self.effects.is_multiplicative else 1.0)
            offsets = np.hypot(offsets, added * NORMAL_SCORES) * np.sign(NORMAL_SCORES)
        seen = own["smoothers"]["core"]["count"][:, None, None]
        offsets *= self.card.interval_scale * np.interp(seen, SHORT_HISTORIES, self.card.short_scales)
        bounds = self._floors(own)[:, None, None], np.inf if config.cap is None else config.cap
        quantiles = self.effects.restore(median + offsets, effect).clip(*bounds)
        values = Forecast.from_quantiles(quantiles).values
        # A network's quantiles come close to zero without reaching it, where a series is either zero or far above.
        is_zero = (quantiles > 0) & (quantiles < NEARLY_ZERO * summary[..., at.ZEROS] * quantiles[..., -1:])
        values[..., 1:] = np.where(is_zero, 0, quantiles).clip(*bounds)
        if mean_weights.any():
            means = location + scale * (summary[:, 0, :, at.MEAN : at.LEVEL] + summary[..., at.LEVEL])
            means = self.effects.restore(means, effect).clip(*bounds)
            values[..., 0] += (mean_weights * (means - values[..., :1])).sum(axis=-1)
            _steady_sparse_means(values, means[..., -2:].mean(axis=-1), own["smoothers"]["core"])
        return values

    def _floors(self, states: States) -> Floats:
        if (floor := self.config.floor) == "auto":
            return np.where(states["effects"]["negative"] > 0, -np.inf, 0.0)
        return np.full(len(states), -np.inf if isinstance(floor, str) else floor)

    @torch.inference_mode()
    def _run(self, states: States, features: np.ndarray, facts: Sequence[np.ndarray]) -> tuple[Floats, Floats]:
        """The networks' outputs, averaged by their weights."""
        inputs, own = self.encoder(FutureInputs(*map(torch.tensor, facts))), torch.tensor(features)
        contexts = torch.from_numpy(states[self._parts[-1]][:, :, -1].copy())
        quantiles, mean_weights = np.zeros(()), np.zeros(())
        for member, (network, weight) in enumerate(zip(self.networks, self.card.member_weights, strict=True)):
            first, second = (each.numpy().astype(np.float64) for each in network.head(contexts[:, member], own, inputs))
            quantiles, mean_weights = quantiles + weight * first, mean_weights + weight * second
        return quantiles, mean_weights

    def _store(self, states: States, member: int, kept: Tensor) -> None:
        first = 0
        for part in self._parts:
            rows = states[part].shape[2]
            states[part][:, member] = kept[:, first : first + rows].numpy()
            first += rows


def _steady_sparse_means(values: Floats, long_run: Floats, core: States) -> None:
    """Draws the mean of a step that is most likely zero towards the long-run mean.

    Such a mean rests on the last few quantiles, which a network learns from very few values.
    """
    mean, rate = values[..., 0], 1 - core["zeros"][:, 1, None]
    sales = core["count"][:, None] * rate
    is_alive = np.exp(-((core["zero_run"][:, None] * rate / 5) ** 2))
    weight = (values[..., 1 + LEVELS.index(0.7)] == 0) * (rate < 0.3) * is_alive * sales / (sales + PRIOR_SALES)
    # Bounded, so that closed days and dead seasons stay near zero.
    mean += weight * (mean > 0) * (np.minimum(np.maximum(long_run, mean / 2), 3 * mean) - mean)
