"""The card of format 1, with the sizes that follow from it. It needs neither torch nor Numba."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tempocast.models.card import ModelCard
from tempocast.models.sizing.memory import Memory, StateParts

HARMONICS = {"hour": 2, "day": 4, "week": 3, "month": 2, "year": 3}
TOPICS = {"The receptive field": "receptive_field", "These columns": "inputs", "A series that": "bounds"}

_VALUES = "age count gap negative max_deviation pending_outlier last location scale level alpha plain_error normal"
_ARRAYS = {"largest": 2, "deviation": 2, "noise": 2, "means": 3, "levels": 5, "level_errors": 5, "trends": 3}
_ARRAYS |= {"waves": 4, "innovations": 4}
CORE = np.dtype([(name, "f8") for name in _VALUES.split()] + [(name, "f8", size) for name, size in _ARRAYS.items()])
# A season has four profiles: the last cycle, a fast and a slow additive one, and a multiplicative one.
SEASON = np.dtype([(name, "f8", 4) for name in ("totals", "filled", "previous", "errors", "weights")])
COVARIATE = np.dtype([(name, "f8") for name in ("count", "mean", "variance", "effect")])


class Widths(NamedTuple):
    known: int  # inputs: those of holidays and events, then of the known columns
    features: int  # of one row, for the backbone
    step: int  # the head's inputs for one step ahead
    candidates: int  # the forecasts that the head weighs


class Card(ModelCard):
    format: int = 1

    @property
    def parameters(self) -> int:
        config, widths = self.config, self.widths
        channels, head = config.channels, config.head_width
        count = (widths.features + 1) * channels
        count += 2 * (config.levels or 0) * ((config.kernel_size or 0) * channels + 1) * channels
        count += {"lstm": 8, "gru": 6, "rnn": 2, None: 0}[config.cell] * (channels + 1) * channels
        count += (2 * channels + widths.step + head + 3) * head + (head + 1) * (15 + widths.candidates)
        return count * config.ensemble_size

    def memory(self, series: int) -> Memory:
        field, state = self.config.receptive_field, self.state_dtype
        weights, peak = 4 * self.parameters, 4 * self._peak_floats()
        parts = {name: state[name].itemsize for name in ("convolution", "recurrent")}
        return Memory(
            receptive_field=field,
            receptive_field_span=self.config.calendar.span(field) if field else None,
            weights_bytes=weights,
            state_bytes=state.itemsize,
            state_parts=StateParts(**parts, smoothers=state.itemsize - sum(parts.values())),
            window_bytes=4 * field * self.widths.features if field else None,
            peak_bytes=peak,
            total_bytes=weights + state.itemsize * series + peak,
        )

    @property
    def widths(self) -> Widths:
        config = self.config
        known = 3 * (bool(config.holidays) + len(config.events))
        known += sum(1 if each.categories is None else len(each.categories) for each in config.known_columns)
        profiles, calendar = 4 * len(config.seasons), sum(2 * HARMONICS[cycle] for cycle in config.cycles)
        features = 29 + profiles + 2 * len(self.moments)
        return Widths(known, features, 5 + calendar + 3 * known + profiles, 16 + known + profiles)

    @property
    def stage_rows(self) -> dict[str, int]:
        """The rows of state that each stage of the backbone keeps, in order. The last keeps its output too."""
        config = self.config
        rows = {"convolution": (config.receptive_field or 1) - 1, "recurrent": {"lstm": 2, None: 0}.get(config.cell, 1)}
        last = "convolution" if config.architecture.endswith("tcn") else "recurrent"
        rows[last] = rows.pop(last) + 1
        return rows

    @property
    def state_dtype(self) -> np.dtype[np.void]:
        config = self.config
        return np.dtype(
            [
                ("core", CORE),
                ("seasons", SEASON, (len(config.seasons),)),
                ("cycles", "f8", (sum(config.seasons), 4)),  # one ring for each season, end to end
                ("covariates", COVARIATE, (len(self.moments),)),
                *[(name, "f4", (config.ensemble_size, n, config.channels)) for name, n in self.stage_rows.items()],
            ]
        )

    def _peak_floats(self) -> int:
        """The largest of a step of the backbone, the making of the head's inputs, and the head."""
        config, (known, features, step, candidates) = self.config, self.widths
        horizon, head, profiles = config.horizon, config.head_width, 4 * len(config.seasons)
        layers = (config.levels or 0) + 4 - bool(config.cell) - bool(config.levels)
        backbone = features + (3 * (sum(self.stage_rows.values()) - 1) + layers) * config.channels
        inputs = 28 + 2 * step + 7 * (profiles + known) + len(config.cycles)
        held = horizon * (step + candidates + 2 + 13 * (config.ensemble_size - 1)) + 25
        working = max(head * max(3 * horizon, 2 * horizon + 2), horizon * (15 + candidates + max(head, 2 * candidates)))
        return max(backbone, horizon * inputs + 6 * (profiles + known) + 77, held + working)


def read(stored: dict[str, Any], defaults: Mapping[str, float | str]) -> Card:
    blueprint, verdict = stored["blueprint"], stored["verdict"]
    config = blueprint | {"ensemble_size": blueprint["members"], "defaults": defaults}
    renamed = {
        "config": config,
        "interval_scale": stored["widening"],
        "gate_result": verdict and verdict | {"incumbent_sql": verdict["rival_sql"]},
        "notes": [{"topic": _topic(text), "text": text} for text in stored["notes"]],
    }
    return Card.model_validate(stored | renamed)


def _topic(note: str) -> str:
    return next((topic for opening, topic in TOPICS.items() if note.startswith(opening)), "scores")
