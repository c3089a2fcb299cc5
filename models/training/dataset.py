"""The training dataset: features are computed once and kept on the device, so a batch is one gather."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tempocast.models.config import ModelConfig
from tempocast.models.data.seasonality import phases
from tempocast.models.data.series import Integers, Series
from tempocast.models.evaluation.baseline import mase_scale, naive_period
from tempocast.models.nn.decoder_inputs import FutureInputs
from tempocast.models.pipeline import Pipeline
from tempocast.models.smoothing import state_layout as at

DATASET_BYTES = 384 << 20
BLOCK_BYTES = 16 << 20  # of states and rows that pass through the pipeline at a time
MAX_WEIGHT = 8.0  # bounds a target's weight, so that a turbulent stretch cannot take over a batch


class Batch(NamedTuple):
    features: Tensor  # (window, time, feature)
    ids: Tensor  # (window, series slot)
    future: FutureInputs  # for window x origin
    targets: Tensor  # (window x origin, step), in scales from the location, like `floors`
    floors: Tensor
    weights: Tensor  # scale over seasonal-naive error; zero where there is no target


class Part(NamedTuple):
    """The last rows of some series, end to end. The last five fields have one entry for each series."""

    features: np.ndarray
    summaries: np.ndarray
    rings: np.ndarray
    y: np.ndarray
    known: np.ndarray
    phases: np.ndarray
    starts: Integers  # the position of the first row
    lengths: Integers
    skipped: Integers  # rows that lack the context to be an origin
    scales: np.ndarray  # what errors are divided by
    facts: Integers  # (series, 2): the horizon, and the row of the effects' coefficients


def capacity(config: ModelConfig) -> int:
    """Rows that fit in the training dataset."""
    wide = at.summary_width(config) + at.RINGS * at.season_slots(config) + config.known_width + 1
    return DATASET_BYTES // (8 * wide + 4 * (at.feature_width(config) + len(config.cycles)))


def context_rows(config: ModelConfig) -> int:
    return max((config.receptive_field or 0) + 64, *config.seasons, 0)


def featurise(pipeline: Pipeline, series: Sequence[Series], segment: int, cutoffs: Integers) -> Iterator[Part]:
    """The last `segment` rows of each series. Its errors are scaled by its rows up to its cutoff."""
    config, first = pipeline.config, 0
    sizes = np.cumsum([pipeline.dtype.itemsize + 8 * len(one.y) * (4 + config.covariate_width) for one in series])
    while first < len(series):
        stop = max(int(np.searchsorted(sizes, sizes[first] + BLOCK_BYTES)), first + 1)
        yield _part(pipeline, series[first:stop], segment, cutoffs[first:stop])
        first = stop


def _part(pipeline: Pipeline, series: Sequence[Series], segment: int, cutoffs: Integers) -> Part:
    config, whole = pipeline.config, np.array([len(one.y) for one in series])
    lengths, period = np.minimum(whole, segment), naive_period(config.calendar)
    rows, inputs = pipeline.advance(pipeline.empty(len(series)), series, lengths, training=True)
    if config.floor != "auto":
        rows.summaries[:, at.FLOOR] = -np.inf if config.floor == "none" else config.floor
    starts = np.array([one.stop for one in series]) - lengths
    within = np.arange(lengths.sum()) - (lengths.cumsum() - lengths).repeat(lengths)
    # A series with no error of its own teaches nothing.
    scales = [
        mase_scale(y[: max(cutoff + 1, 0)], period) or mase_scale(y, period) or np.inf
        for y, cutoff in zip(np.split(rows.cleaned, lengths.cumsum()[:-1]), cutoffs - starts, strict=True)
    ]
    return Part(
        rows.features,
        rows.summaries,
        rows.rings,
        rows.cleaned,
        inputs[within + (whole.cumsum() - lengths).repeat(lengths), : config.known_width],
        phases(config.calendar, config.cycles, within + starts.repeat(lengths)).astype(np.float32),
        starts,
        lengths,
        np.where(whole > segment, context_rows(config), 0),
        np.array(scales),
        np.array([(config.horizon, pipeline.effects.row_of(one.name)) for one in series]),
    )


class WindowDataset:
    """Parts end to end, after one blank row. They may come from different frequencies."""

    def __init__(self, config: ModelConfig, parts: Sequence[Part], device: torch.device) -> None:
        self.config, self.device = config, device
        self.starts, lengths, skipped = (np.concatenate([part[field] for part in parts]) for field in (6, 7, 8))
        # For each series, as rows of the dataset.
        self.first, self.last = lengths.cumsum() - lengths + 1, lengths.cumsum()
        self.earliest = self.first + skipped
        self.tables = {
            name: torch.zeros(
                (int(self.last[-1]) + 1, *each.shape[1:]), dtype=torch.as_tensor(each).dtype, device=device
            )
            for name, each in zip(Part._fields[:6], parts[0], strict=False)
        }
        self.tables["summaries"][0, [at.SCALE, at.NOISE, at.BASE_PERIOD]] = 1
        self.tables["rings"][0] = self.tables["y"][0] = self.tables["known"][0] = torch.nan
        self.refill(parts)
        facts = np.concatenate([part.facts for part in parts])
        self.facts = torch.as_tensor(np.column_stack([self.first, self.earliest, facts]), device=device)
        self.scales = torch.as_tensor(np.concatenate([part.scales for part in parts]), device=device)
        self.slots = torch.arange(at.season_slots(config), device=device)
        self.ids = torch.arange(1, config.series_slots + 1, device=device)

    def refill(self, parts: Sequence[Part] | Iterator[Part]) -> None:
        """With the same rows, computed anew. In place, since a CUDA graph holds the tensors' addresses."""
        first = 1
        for part in parts:
            for name, table in self.tables.items():
                table[first : first + len(part.y)] = torch.as_tensor(getattr(part, name))
            first += len(part.y)

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in self.tables.values())

    def rows_at(self, positions: Integers | int) -> Integers:
        """Each series' row at a position, or its last before."""
        return np.asarray(np.minimum(self.first + positions - self.starts, self.last))

    def horizons(self, windows: Tensor) -> Tensor:
        return self.facts[windows[:, 0], 2]

    def gather(self, windows: Tensor, context: int, offsets: Tensor, steps: Tensor) -> Batch:
        """`windows` is (window, 3): a series, the row of the last origin, and the last row that may be a target.

        Origins lie at `offsets` from the last; `context` counts the rows read; `steps` is (window x origin, step).
        """
        tables = self.tables
        series, row, limit = windows[:, :, None].unbind(1)
        first, earliest, _, own_row = self.facts[series[:, 0]][:, :, None].unbind(1)
        window = row + torch.arange(1 - context, 1, device=windows.device)
        features = _take(tables["features"], window * (window >= first))

        origins = (row + offsets).reshape(-1, 1)
        series, limit, first, earliest = (
            each.expand(-1, len(offsets)).reshape(-1, 1) for each in (series, limit, first, earliest)
        )
        origins = origins * (origins >= earliest)
        later = (origins + steps) * ((origins + steps <= limit) & (origins > 0))
        summary = _take(tables["summaries"], origins[:, 0])
        periods = summary[:, None, at.SEASONS : at.SEASONS + len(self.slots) * at.SLOT : at.SLOT].long().clamp_(min=1)
        written = origins[..., None] - -steps[..., None] % periods  # the row that last wrote a step's place in a ring
        rings = _take(
            tables["rings"].flatten(0, 1), written * (written >= first[..., None]) * len(self.slots) + self.slots
        )
        future = FutureInputs(summary, steps, rings, _take(tables["known"], later), _take(tables["phases"], later))

        location, scale, floor = summary[:, at.LOCATION : at.FLOOR + 1, None].unbind(1)
        targets = ((tables["y"].take(later) - location) / scale).clamp_(-1e4, 1e4).float()
        heaviest = MAX_WEIGHT / (2 * summary[:, at.NOISE, None]).clamp(0.1, 1)
        weights = (scale / self.scales[series]).minimum(heaviest).float() * ~targets.isnan()
        floors = ((floor - location) / scale).clamp_(max=1e4).float()
        return Batch(features, (own_row == self.ids).float(), future, targets.nan_to_num_(), floors, weights)


def _take(table: Tensor, rows: Tensor) -> Tensor:
    """table[rows], several times as fast on a CPU."""
    return table.index_select(0, rows.flatten()).view(*rows.shape, *table.shape[1:])
