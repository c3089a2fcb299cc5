"""Running levels, trends, scales and seasonal profiles: causal, masked for gaps, and advanced row by row."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tempocast.models.config import ModelConfig
from tempocast.models.data.seasonality import SECONDS
from tempocast.models.data.series import Floats, Integers, Series, States
from tempocast.models.encoding import end_to_end
from tempocast.models.smoothing import state_layout
from tempocast.models.smoothing.features import write_features, write_summary
from tempocast.models.smoothing.jit import Struct, cached, compiled
from tempocast.models.smoothing.updates import Constants, is_outlier, update, update_covariates

PARTS = ("core", "seasons", "cycles", "covariates")


@dataclass(frozen=True)
class Rows:
    """What the smoothers emitted for several series, end to end."""

    features: NDArray[np.float32]  # (row, feature)
    # The rest is for training, and empty otherwise.
    summaries: Floats  # (row, summary)
    profiles: Floats  # (row, profile): the slot that the row updated
    cleaned: Floats  # (row,): y without its outliers


class Smoothers:
    def __init__(self, config: ModelConfig, moments: Sequence[tuple[float, float]]) -> None:
        self.config = config
        self.dtype = state_layout.smoother_dtype(config)
        year = SECONDS["year"] / config.calendar.step_seconds
        self.constants = Constants(
            periods=np.array(config.seasons, np.int64),
            **dict(config.smoothing),
            year=year if "year" in config.cycles and year > 25 else 0.0,  # monthly profiles are smooth already
            known=config.known_width,
            moments=np.array(moments, np.float64).reshape(-1, 2),
        )

    def empty(self, count: int) -> States:
        states = np.zeros(count, self.dtype)
        states["cycles"] = np.nan
        return states

    def advance(
        self, states: States, series: Sequence[Series], emitted: Integers, *, training: bool = False
    ) -> tuple[Rows, States]:
        """Feed each series' rows to its state, and emit the last `emitted` of them."""
        total = int(emitted.sum())
        kept = total if training else 0
        rows = Rows(
            np.zeros((total, state_layout.feature_width(self.config)), np.float32),
            np.zeros((max(kept, 1), state_layout.summary_width(self.config))),
            np.zeros((kept, state_layout.profile_width(self.config))),
            np.zeros(kept),
        )
        parts, (inputs, positions) = _split(states), end_to_end(self.config, series)
        _advance(
            *parts,
            np.concatenate([one.y for one in series], dtype=np.float64),
            np.ascontiguousarray(inputs),
            positions,
            np.array([len(one.y) for one in series], np.int64),
            emitted,
            self.constants,
            rows.features,
            rows.summaries,
            rows.profiles,
            rows.cleaned,
        )
        advanced = np.empty(len(states), self.dtype)
        for name, part in zip(PARTS, parts, strict=True):
            advanced[name] = part
        return rows, advanced

    def summaries(self, states: States, origins: Integers) -> Floats:
        summaries = np.zeros((len(states), state_layout.summary_width(self.config)))
        cores, seasons, _, covariates = _split(states)
        _summarise(cores, seasons, covariates, origins, self.constants, summaries)
        return summaries

    def profiles_ahead(self, states: States) -> Floats:
        """(series, horizon, profile): the slot of each ring that each step ahead falls on."""
        periods = self.constants.periods
        steps = states["core"]["age"].astype(np.int64)[:, None, None] + np.arange(self.config.horizon)[:, None]
        slots = periods.cumsum() - periods + steps % periods
        profiles = states["cycles"][np.arange(len(states))[:, None, None], slots]
        return np.asarray(profiles.reshape(len(states), self.config.horizon, state_layout.profile_width(self.config)))


def _split(states: States) -> tuple[Struct, Struct, Floats, Struct]:
    """Contiguous copies: Numba would compile again for each other memory layout."""
    cores, seasons, cycles, covariates = (states[name].copy() for name in PARTS)
    return cores, seasons, cycles, covariates


@compiled
def fill_waves(position: int, year: float, waves: Floats) -> None:
    if year:
        angle = 2 * math.pi * (position / year % 1)
        waves[0], waves[1] = math.sin(angle), math.cos(angle)
        waves[2], waves[3] = 2 * waves[0] * waves[1], 1 - 2 * waves[0] ** 2


@cached
def _advance(
    cores: Struct,
    all_seasons: Struct,
    all_cycles: Floats,
    all_covariates: Struct,
    y: Floats,
    inputs: Floats,
    positions: Integers,
    lengths: Integers,
    emitted: Integers,
    constants: Constants,
    features: NDArray[np.float32],
    summaries: Floats,
    profiles: Floats,
    cleaned: Floats,
) -> None:
    row = out = 0
    waves = np.zeros(state_layout.WAVES)
    for index in range(len(cores)):
        core, seasons, cycles, covariates = cores[index], all_seasons[index], all_cycles[index], all_covariates[index]
        length = lengths[index]
        for step in range(length):
            fill_waves(positions[row], constants.year, waves)
            if y[row] < 0:
                core.negative = 1.0
            if math.isnan(y[row]) or is_outlier(core, y[row], constants):
                core.gap += 1
            else:
                core.gap = 0.0
                update(core, seasons, cycles, covariates, y[row], inputs[row], waves, constants)
            update_covariates(covariates, inputs[row], constants)
            if step >= length - emitted[index]:
                summary = summaries[out if len(cleaned) else 0]
                write_summary(core, seasons, covariates, waves, constants, summary)
                if core.count:
                    write_features(core, seasons, covariates, inputs[row], summary, constants, features[out])
                if len(cleaned):
                    cleaned[out] = math.nan if core.gap else y[row]
                    _copy_slots(cycles, int(core.age), constants.periods, profiles[out])
                out += 1
            core.age += core.count > 0
            row += 1


@compiled
def _copy_slots(cycles: Floats, age: int, periods: Integers, profiles: Floats) -> None:
    ring = 0
    for index, period in enumerate(periods):
        for profile in range(state_layout.PROFILES):
            profiles[index * state_layout.PROFILES + profile] = cycles[ring + age % period, profile]
        ring += period


@cached
def _summarise(
    cores: Struct, seasons: Struct, covariates: Struct, origins: Integers, constants: Constants, summaries: Floats
) -> None:
    waves = np.zeros(state_layout.WAVES)
    for index in range(len(cores)):
        fill_waves(origins[index], constants.year, waves)
        write_summary(cores[index], seasons[index], covariates[index], waves, constants, summaries[index])
