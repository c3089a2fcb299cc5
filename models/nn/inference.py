"""Inference: the forecaster that runs the smoothers and the networks over new rows."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from tempocast.models import encoding
from tempocast.models.card import ModelCard
from tempocast.models.config import STAGES
from tempocast.models.data.seasonality import phases
from tempocast.models.data.series import Floats, Integers, Series, States
from tempocast.models.forecast import MEDIAN, Forecast
from tempocast.models.forecaster import Forecaster
from tempocast.models.nn import streaming
from tempocast.models.nn.decoder_inputs import FutureEncoder, FutureInputs
from tempocast.models.nn.network import Network
from tempocast.models.sizing.memory import state_dtype
from tempocast.models.smoothing import state_layout
from tempocast.models.smoothing.smoothers import Smoothers


class NeuralForecaster(Forecaster):
    def __init__(self, card: ModelCard, networks: Sequence[Network]) -> None:
        super().__init__(card)
        self.config = card.config
        self.networks = [network.eval() for network in networks]
        self.smoothers = Smoothers(self.config, card.moments)
        self.encoder = FutureEncoder(self.config, self.smoothers.constants)
        self.state_dtype = state_dtype(self.config)
        self._parts = ["convolution" if stage == "tcn" else "recurrent" for stage in STAGES[self.config.architecture]]
        self._empty = np.zeros(1, self.state_dtype)
        self._empty["smoothers"] = self.smoothers.empty(1)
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
            emitted, block["smoothers"] = self.smoothers.advance(block["smoothers"], pieces, lengths)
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
        return Forecast(np.concatenate([self._predict(states[b], origins[b], future[b]).values for b in blocks]))

    @torch.inference_mode()
    def _predict(self, states: States, origins: Integers, future: Floats) -> Forecast:
        config = self.config
        summary = self.smoothers.summaries(states["smoothers"], origins)
        steps = np.tile(np.arange(1, config.horizon + 1), (len(states), 1))
        facts = (
            summary,
            origins,
            steps,
            self.smoothers.profiles_ahead(states["smoothers"]),
            encoding.inputs(config, future, origins[:, None] + steps),
            phases(config.calendar, config.cycles, origins[:, None] + steps).astype(np.float32),
        )
        decoder_inputs = self.encoder(FutureInputs(*map(torch.tensor, facts)))
        outputs = torch.from_numpy(states[self._parts[-1]][:, :, -1].copy())
        ensemble_size = [
            network.head(outputs[:, member], decoder_inputs).numpy() for member, network in enumerate(self.networks)
        ]
        scaled = np.stack(ensemble_size, dtype=np.float64).mean(axis=0)
        return Forecast.from_quantiles(self._restore(scaled, summary[:, None, None]))

    def _restore(self, scaled: Floats, summary: Floats) -> Floats:
        """Calibrate quantiles, return them to the series' unit, and keep them within its bounds."""
        median = scaled[..., MEDIAN, None]
        offsets = np.maximum.accumulate(scaled, axis=-1) - median  # rounding could otherwise cross two equal ones
        scaled = median + offsets * self.card.interval_scale
        scale = summary[..., state_layout.SCALE]
        quantiles = summary[..., state_layout.LOCATION] + np.where(scale > 1e-140, scale, 0) * scaled
        floor = self.config.floor
        lowest = summary[..., state_layout.FLOOR] if floor == "auto" else -np.inf if floor == "none" else floor
        return np.clip(quantiles, lowest, self.config.cap)

    def _store(self, states: States, member: int, kept: Tensor) -> None:
        first = 0
        for part in self._parts:
            rows = states[part].shape[2]
            states[part][:, member] = kept[:, first : first + rows].numpy()
            first += rows
