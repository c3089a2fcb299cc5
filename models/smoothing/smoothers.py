"""Running levels, trends, scales and seasonal profiles: causal, masked for gaps, and advanced row by row."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tempocast.models.config import ModelConfig
from tempocast.models.data.series import Floats, Integers, States
from tempocast.models.smoothing import state_layout
from tempocast.models.smoothing.common import Constants
from tempocast.models.smoothing.features import write_covariates, write_features, write_summary
from tempocast.models.smoothing.jit import Struct, cached, compiled
from tempocast.models.smoothing.state_layout import RINGS
from tempocast.models.smoothing.updates import is_outlier, update

PARTS = ("core", "seasons", "rings", "yearly", "covariates")
COVARIATE_RATE = 0.06


@dataclass(frozen=True)
class Rows:
    """What the smoothers emitted for several series, end to end."""

    features: NDArray[np.float32]  # (row, feature)
    # The rest is for training, and empty otherwise.
    summaries: Floats  # (row, summary)
    rings: Floats  # (row, season slot, ring): the step of each season that the row updated
    cleaned: Floats  # (row,): y without its outliers


class Smoothers:
    def __init__(self, config: ModelConfig, moments: Sequence[tuple[float, float]]) -> None:
        self.config = config
        self.dtype = state_layout.smoother_dtype(config)
        self.constants = Constants(
            **dict(config.smoothing),
            periods=np.array(config.seasons, np.int64),
            slots=state_layout.season_slots(config),
            known=config.known_width,
            moments=np.array(moments, np.float64).reshape(-1, 2),
        )

    def empty(self, count: int) -> States:
        states = np.zeros(count, self.dtype)
        states["rings"] = states["covariates"] = np.nan
        return states

    def advance(
        self, states: States, y: Floats, inputs: Floats, lengths: Integers, emitted: Integers, *, training: bool = False
    ) -> tuple[Rows, States]:
        """Feeds series that lie end to end to their states, and emits the last `emitted` rows of each."""
        total = int(emitted.sum())
        kept = total if training else 0
        rows = Rows(
            np.zeros((total, state_layout.feature_width(self.config)), np.float32),
            np.zeros((max(kept, 1), state_layout.summary_width(self.config))),
            np.full((kept, self.constants.slots, RINGS), np.nan),
            np.zeros(kept),
        )
        parts = _split(states)
        outputs = rows.features, rows.summaries, rows.rings, rows.cleaned
        _advance(*parts, y, np.ascontiguousarray(inputs), lengths, emitted, self.constants, *outputs)
        advanced = np.empty(len(states), self.dtype)
        for name, part in zip(PARTS, parts, strict=True):
            advanced[name] = part
        return rows, advanced

    def summaries(self, states: States) -> tuple[Floats, NDArray[np.float32]]:
        """Each series' summary, and the features of its target, as of its last row."""
        summaries = np.zeros((len(states), state_layout.summary_width(self.config)))
        features = np.zeros((len(states), state_layout.own_feature_width(self.config)), np.float32)
        cores, seasons, yearly, means = (states[name].copy() for name in PARTS if name != "rings")
        _summarise(cores, seasons, yearly, means, self.constants, summaries, features)
        return summaries, features

    def rings_ahead(self, states: States) -> Floats:
        """(series, step, season slot, ring): the step of each season that each step ahead falls on."""
        periods, horizon = self.constants.periods, self.config.horizon
        ages = states["core"]["age"].astype(np.int64)[:, None, None] + np.arange(1, horizon + 1)[:, None]
        slots = periods.cumsum() - periods + ages % periods
        ahead = np.full((len(states), horizon, self.constants.slots, RINGS), np.nan)
        ahead[:, :, : len(periods)] = states["rings"][np.arange(len(states))[:, None, None], slots]
        return ahead


def _split(states: States) -> tuple[Struct, Struct, Floats, Struct, Floats]:
    """Contiguous copies: Numba would compile again for each other memory layout."""
    cores, seasons, rings, yearly, means = (states[name].copy() for name in PARTS)
    return cores, seasons, rings, yearly, means


@cached
def _advance(
    cores: Struct,
    all_seasons: Struct,
    all_rings: Floats,
    all_yearly: Struct,
    all_means: Floats,
    y: Floats,
    inputs: Floats,
    lengths: Integers,
    emitted: Integers,
    constants: Constants,
    features: NDArray[np.float32],
    summaries: Floats,
    slots: Floats,
    cleaned: Floats,
) -> None:
    row = out = 0
    scratch, own = np.zeros((2, state_layout.WAVES)), features.shape[1] - 2 * inputs.shape[1]
    for index in range(len(cores)):
        core, seasons, rings, yearly = cores[index], all_seasons[index], all_rings[index], all_yearly[index]
        means, length = all_means[index], lengths[index]
        for step in range(length):
            core.age += core.count > 0
            if y[row] < 0:
                core.negative = 1.0
            if math.isnan(y[row]) or is_outlier(core, y[row], constants):
                core.gap += 1
            else:
                core.gap = 0.0
                update(core, seasons, rings, yearly, y[row], scratch, constants)
            for place in range(len(means)):
                value = inputs[row, place]
                if not math.isnan(value):
                    means[place] = value if math.isnan(means[place]) else means[place]
                    means[place] += COVARIATE_RATE * (value - means[place])
            if step >= length - emitted[index]:
                summary = summaries[out if len(cleaned) else 0]
                write_summary(core, seasons, yearly, means, scratch, constants, summary)
                if core.count:  # before a series' first value, all features stay zero
                    write_features(core, seasons, yearly, summary, constants, features[out])
                    write_covariates(inputs[row], means, constants.moments, features[out, own:])
                if len(cleaned):
                    cleaned[out] = math.nan if core.gap else y[row]
                    _copy_slots(rings, int(core.age), constants.periods, slots[out])
                out += 1
            row += 1


@compiled
def _copy_slots(rings: Floats, age: int, periods: Integers, slots: Floats) -> None:
    first = 0
    for index, period in enumerate(periods):
        for ring in range(RINGS):
            slots[index, ring] = rings[first + age % period, ring]
        first += period


@cached
def _summarise(
    cores: Struct,
    seasons: Struct,
    yearly: Struct,
    means: Floats,
    constants: Constants,
    summaries: Floats,
    features: NDArray[np.float32],
) -> None:
    scratch = np.zeros((2, state_layout.WAVES))
    for index in range(len(cores)):
        write_summary(cores[index], seasons[index], yearly[index], means[index], scratch, constants, summaries[index])
        if cores[index].count:
            write_features(cores[index], seasons[index], yearly[index], summaries[index], constants, features[index])
