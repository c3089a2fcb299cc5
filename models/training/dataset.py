"""Training data without a loader: rows computed once and kept on the device, from which a batch is a gather."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tempocast.models.config import ModelConfig
from tempocast.models.data.seasonality import phases
from tempocast.models.data.series import Floats, Integers, Series
from tempocast.models.evaluation.backtest import naive_error
from tempocast.models.nn.decoder_inputs import FutureInputs
from tempocast.models.smoothing import state_layout
from tempocast.models.smoothing.smoothers import Smoothers
from tempocast.models.transform.covariates import end_to_end

DATASET_BYTES = 384 << 20
WARM_UP = 3  # values that a series must have before it is an origin
HEAVIEST = 8.0  # bounds a target's weight, so that a turbulent stretch cannot take over a batch


class Batch(NamedTuple):
    features: Tensor  # (crop, time, feature)
    ahead: FutureInputs  # for crop x origin
    targets: Tensor  # (crop x origin, step), in scales from the anchor, like `floors`
    floors: Tensor
    weights: Tensor  # scale over seasonal-naive error; zero where there is no target


def capacity(blueprint: ModelConfig) -> int:
    """Rows that fit in the pool."""
    wide = state_layout.summary_width(blueprint) + state_layout.profile_width(blueprint) + blueprint.known_width + 3
    return DATASET_BYTES // (8 * wide + 4 * (state_layout.feature_width(blueprint) + len(blueprint.cycles)))


def context_rows(blueprint: ModelConfig) -> int:
    return max((blueprint.receptive_field or 0) + 64, *blueprint.seasons, 0)


class WindowDataset:
    """The last `segment` rows of each series, end to end after one blank row."""

    def __init__(
        self, smoothers: Smoothers, series: Sequence[Series], segment: int, cutoffs: Integers, device: torch.device
    ) -> None:
        blueprint = self.blueprint = smoothers.blueprint
        blank = Series(series[0].start, np.full(1, np.nan), np.full((1, len(blueprint.columns)), np.nan))
        tails = [blank, *(one.window(max(one.start, one.stop - segment), one.stop) for one in series)]
        lengths = np.array([len(tail.y) for tail in tails])
        rows, _ = smoothers.advance(smoothers.empty(len(tails)), [blank, *series], lengths, training=True)
        inputs, positions = end_to_end(blueprint, tails)

        # For each series, as rows of the pool.
        self.first, self.last = lengths.cumsum()[:-1], lengths.cumsum()[1:] - 1
        self.starts = positions[self.first]
        cut = np.array([len(one.y) > segment for one in series])
        self.earliest = self.first + np.where(cut, context_rows(blueprint), WARM_UP - 1)
        units = [
            self._unit(rows.believed[a : b + 1], c)
            for a, b, c in zip(self.first, self.last, cutoffs - self.starts, strict=True)
        ]

        def put(array: object) -> Tensor:
            return torch.as_tensor(array, device=device)

        self.features, self.summaries, self.profiles = put(rows.features), put(rows.summaries), put(rows.profiles)
        self.y, self.positions = put(rows.believed), put(positions)
        self.known = put(inputs[:, : blueprint.known_width].copy())
        self.phases = put(phases(blueprint.calendar, blueprint.cycles, positions).astype(np.float32))
        self.units, self.bounds = put(np.array(units)), put(np.stack([self.first, self.earliest], axis=1))
        periods = np.repeat(smoothers.constants.periods, state_layout.PROFILES)
        steps = np.arange(blueprint.horizon + 1)[:, None]
        self.lags = put(-steps % periods)  # from the origin back to the row that last wrote a step's slot
        self.profile_columns = put(np.arange(len(periods)))

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in vars(self).values() if isinstance(each, Tensor))

    def _unit(self, y: Floats, cutoff: int) -> float:
        """What a series' errors are divided by. One with no error of its own teaches nothing."""
        for known in (y[: max(cutoff + 1, 0)], y):
            if (error := naive_error(known, self.blueprint.seasons)) > 0:
                return error
        return np.inf

    def rows_at(self, positions: Integers | int) -> Integers:
        """Each series' row at a position, or its last before."""
        return np.asarray(np.minimum(self.first + positions - self.starts, self.last))

    def gather(self, crops: Tensor, context: int, offsets: Tensor, steps: Tensor) -> Batch:
        """`crops` is (crop, 3): a series, the row of the last origin, and the last row that may be a target.

        Origins lie at `offsets` from the last; `context` counts the rows read; `steps` is (crop x origin, step).
        """
        series, row, limit = crops[:, :, None].unbind(1)
        first, earliest = self.bounds[series[:, 0]][:, :, None].unbind(1)
        window = row + torch.arange(1 - context, 1, device=crops.device)
        features = _take(self.features, window * (window >= first))

        origins = (row + offsets).reshape(-1, 1)
        series, limit, first, earliest = (
            each.expand(-1, len(offsets)).reshape(-1, 1) for each in (series, limit, first, earliest)
        )
        origins = origins * (origins >= earliest)
        later = (origins + steps) * ((origins + steps <= limit) & (origins > 0))
        written = origins[..., None] - _take(self.lags, steps)
        profiles = self.profiles.take(
            written * (written >= first[..., None]) * self.lags.shape[1] + self.profile_columns
        )
        summary = _take(self.summaries, origins[:, 0])
        ahead = FutureInputs(
            summary, self.positions[origins[:, 0]], steps, profiles, _take(self.known, later), _take(self.phases, later)
        )

        anchor, scale, floor = summary[:, state_layout.ANCHOR : state_layout.FLOOR + 1, None].unbind(1)
        targets = ((self.y.take(later) - anchor) / scale).clamp_(-1e4, 1e4).float()
        weights = (scale / self.units[series]).clamp_(max=HEAVIEST).float() * ~targets.isnan()
        if self.blueprint.floor != "auto":
            floor = torch.full_like(floor, -torch.inf if self.blueprint.floor == "none" else self.blueprint.floor)
        return Batch(features, ahead, targets.nan_to_num_(), ((floor - anchor) / scale).float(), weights)


def _take(table: Tensor, rows: Tensor) -> Tensor:
    """table[rows], several times as fast on a CPU."""
    return table.index_select(0, rows.flatten()).view(*rows.shape, *table.shape[1:])
