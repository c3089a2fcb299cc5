"""The memory that a model needs to serve. All of it follows from shapes, so it is known before training."""

import numpy as np
from pydantic import BaseModel, Field

from tempocast.models.config import STAGES, ModelConfig
from tempocast.models.forecast import LEVELS
from tempocast.models.smoothing import state_layout

FLOAT = 4
GATES = {"lstm": 4, "gru": 3, "rnn": 1}


class StateParts(BaseModel):
    convolution: int = Field(description="The cost of the receptive field.")
    recurrent: int
    smoothers: int


class Memory(BaseModel):
    receptive_field: int | None = Field(description="Steps that the convolutions see; null without convolutions.")
    receptive_field_span: str | None = Field(description="The same as calendar time.")
    weights_bytes: int = Field(description="The parameters, shared by all series.")
    state_bytes: int = Field(description="What one series keeps between observations.")
    state_parts: StateParts
    window_bytes: int | None = Field(description="The receptive field as input features.")
    peak_bytes: int = Field(description="Working memory of one series' step and forecast.")
    total_bytes: int = Field(description="weights + state x series + peak.")


def report(config: ModelConfig, series: int) -> Memory:
    field, state = config.receptive_field, state_dtype(config)
    weights, peak = weights_bytes(config), peak_bytes(config)
    return Memory(
        receptive_field=field,
        receptive_field_span=config.calendar.span(field) if field else None,
        weights_bytes=weights,
        state_bytes=state.itemsize,
        state_parts=StateParts(**{part: state[part].itemsize for part in StateParts.model_fields}),
        window_bytes=FLOAT * field * state_layout.feature_width(config) if field else None,
        peak_bytes=peak,
        total_bytes=weights + state.itemsize * series + peak,
    )


def state_dtype(config: ModelConfig) -> np.dtype[np.void]:
    """One series' state. The last stage keeps one row more: its output, which the head reads."""
    rows = _state_rows(config)
    rows["convolution" if STAGES[config.architecture][-1] == "tcn" else "recurrent"] += 1
    stages = [(part, np.float32, (config.ensemble_size, count, config.channels)) for part, count in rows.items()]
    return np.dtype([("smoothers", state_layout.smoother_dtype(config)), *stages])


def _state_rows(config: ModelConfig) -> dict[str, int]:
    return {
        "convolution": (config.receptive_field or 1) - 1,
        "recurrent": {"lstm": 2, None: 0}.get(config.cell, 1),
    }


def weights_bytes(config: ModelConfig) -> int:
    return FLOAT * parameters(config)


def parameters(config: ModelConfig) -> int:
    channels, width = config.channels, config.head_width
    count = (state_layout.feature_width(config) + 1) * channels
    if config.kernel_size and config.levels:
        count += 2 * config.levels * (config.kernel_size * channels + 1) * channels
    if config.cell:
        count += GATES[config.cell] * 2 * (channels + 1) * channels
    count += (2 * (channels + 1) + state_layout.step_width(config) + width + 1) * width + (width + 1) * _outputs(config)
    return count * config.ensemble_size


def peak_bytes(config: ModelConfig) -> int:
    """The stages run one after another, so the largest counts. Tests hold each to the tensors that it allocates."""
    return FLOAT * max(_step_floats(config), _encoder_floats(config), _head_floats(config))


def _step_floats(config: ModelConfig) -> int:
    """A row of features, the state three times (before, joined to the new row, after), and each layer's output."""
    state = sum(_state_rows(config).values())
    outputs = (config.levels or 0) + 4 - len(STAGES[config.architecture])
    return state_layout.feature_width(config) + (3 * state + outputs) * config.channels


def _encoder_floats(config: ModelConfig) -> int:
    """Profiles and known inputs come as float64, and pass through several forms on their way to the head."""
    profiles, known = state_layout.profile_width(config), config.known_width
    step = 38 + 9 * profiles + 13 * known + 2 * config.calendar_width + len(config.cycles)
    return config.horizon * step + 2 * (state_layout.summary_width(config) + 1) + state_layout.TRIPLES


def _head_floats(config: ModelConfig) -> int:
    """The outlook, earlier members' quantiles, and then either the hidden layers or the weighing of candidates."""
    width, candidates = config.head_width, state_layout.candidate_width(config)
    held = state_layout.step_width(config) + candidates + 2 + (config.ensemble_size - 1) * len(LEVELS)
    hidden = width * max(3 * config.horizon, 2 * config.horizon + 2)
    weighing = config.horizon * (_outputs(config) + max(width, 2 * candidates))
    return config.horizon * held + max(hidden, weighing) + state_layout.TRIPLES


def _outputs(config: ModelConfig) -> int:
    return 2 + len(LEVELS) + state_layout.candidate_width(config)
