"""The training dataset: features are computed once and kept on the device, so a batch is one gather."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tempocast.models.config import ModelConfig
from tempocast.models.data.seasonality import phases
from tempocast.models.data.series import Floats, Integers, Series
from tempocast.models.encoding import end_to_end
from tempocast.models.evaluation.baseline import mase_scale, naive_period
from tempocast.models.nn.decoder_inputs import FutureInputs
from tempocast.models.smoothing import state_layout
from tempocast.models.smoothing.smoothers import Smoothers

DATASET_BYTES = 384 << 20
WARM_UP = 3  # values that a series must have before it is an origin
MAX_WEIGHT = 8.0  # bounds a target's weight, so that a turbulent stretch cannot take over a batch


class Batch(NamedTuple):
    features: Tensor  # (window, time, feature)
    future: FutureInputs  # for window x origin
    targets: Tensor  # (window x origin, step), in scales from the location, like `floors`
    floors: Tensor
    weights: Tensor  # scale over seasonal-naive error; zero where there is no target


def capacity(config: ModelConfig) -> int:
    """Rows that fit in the training dataset."""
    wide = state_layout.summary_width(config) + state_layout.profile_width(config) + config.known_width + 3
    return DATASET_BYTES // (8 * wide + 4 * (state_layout.feature_width(config) + len(config.cycles)))


def context_rows(config: ModelConfig) -> int:
    return max((config.receptive_field or 0) + 64, *config.seasons, 0)


class WindowDataset:
    """The last `segment` rows of each series, end to end after one blank row."""

    def __init__(
        self, smoothers: Smoothers, series: Sequence[Series], segment: int, cutoffs: Integers, device: torch.device
    ) -> None:
        config = self.config = smoothers.config
        blank = Series(series[0].start, np.full(1, np.nan), np.full((1, len(config.columns)), np.nan))
        tails = [blank, *(one.window(max(one.start, one.stop - segment), one.stop) for one in series)]
        lengths = np.array([len(tail.y) for tail in tails])
        rows, _ = smoothers.advance(smoothers.empty(len(tails)), [blank, *series], lengths, training=True)
        inputs, positions = end_to_end(config, tails)

        # For each series, as rows of the training dataset.
        self.first, self.last = lengths.cumsum()[:-1], lengths.cumsum()[1:] - 1
        self.starts = positions[self.first]
        cut = np.array([len(one.y) > segment for one in series])
        self.earliest = self.first + np.where(cut, context_rows(config), WARM_UP - 1)
        scales = [
            self._error_scale(rows.cleaned[a : b + 1], c)
            for a, b, c in zip(self.first, self.last, cutoffs - self.starts, strict=True)
        ]

        def put(array: object) -> Tensor:
            return torch.as_tensor(array, device=device)

        self.features, self.summaries, self.profiles = put(rows.features), put(rows.summaries), put(rows.profiles)
        self.y, self.positions = put(rows.cleaned), put(positions)
        self.known = put(inputs[:, : config.known_width].copy())
        self.phases = put(phases(config.calendar, config.cycles, positions).astype(np.float32))
        self.scales, self.bounds = put(np.array(scales)), put(np.stack([self.first, self.earliest], axis=1))
        periods = np.repeat(smoothers.constants.periods, state_layout.PROFILES)
        steps = np.arange(config.horizon + 1)[:, None]
        self.lags = put(-steps % periods)  # from the origin back to the row that last wrote a step's slot
        self.profile_columns = put(np.arange(len(periods)))

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in vars(self).values() if isinstance(each, Tensor))

    def _error_scale(self, y: Floats, cutoff: int) -> float:
        """What a series' errors are divided by. One with no error of its own teaches nothing."""
        for known in (y[: max(cutoff + 1, 0)], y):
            if (error := mase_scale(known, naive_period(self.config.calendar))) > 0:
                return error
        return np.inf

    def rows_at(self, positions: Integers | int) -> Integers:
        """Each series' row at a position, or its last before."""
        return np.asarray(np.minimum(self.first + positions - self.starts, self.last))

    def gather(self, windows: Tensor, context: int, offsets: Tensor, steps: Tensor) -> Batch:
        """`windows` is (window, 3): a series, the row of the last origin, and the last row that may be a target.

        Origins lie at `offsets` from the last; `context` counts the rows read; `steps` is (window x origin, step).
        """
        series, row, limit = windows[:, :, None].unbind(1)
        first, earliest = self.bounds[series[:, 0]][:, :, None].unbind(1)
        window = row + torch.arange(1 - context, 1, device=windows.device)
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
        future = FutureInputs(
            summary, self.positions[origins[:, 0]], steps, profiles, _take(self.known, later), _take(self.phases, later)
        )

        location, scale, floor = summary[:, state_layout.LOCATION : state_layout.FLOOR + 1, None].unbind(1)
        targets = ((self.y.take(later) - location) / scale).clamp_(-1e4, 1e4).float()
        weights = (scale / self.scales[series]).clamp_(max=MAX_WEIGHT).float() * ~targets.isnan()
        if self.config.floor != "auto":
            floor = torch.full_like(floor, -torch.inf if self.config.floor == "none" else self.config.floor)
        return Batch(features, future, targets.nan_to_num_(), ((floor - location) / scale).float(), weights)


def _take(table: Tensor, rows: Tensor) -> Tensor:
    """table[rows], several times as fast on a CPU."""
    return table.index_select(0, rows.flatten()).view(*rows.shape, *table.shape[1:])
