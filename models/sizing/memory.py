"""The memory that a model needs to serve. All of it follows from shapes, so it is known before training."""

import numpy as np
from pydantic import BaseModel, Field

from tempocast.models.config import STAGES, ModelConfig
from tempocast.models.effects import layout as effects_layout
from tempocast.models.forecast import LEVELS
from tempocast.models.sizing import foundation
from tempocast.models.smoothing import state_layout

FLOAT = 4
GATES = {"lstm": 4, "gru": 3, "rnn": 1}


class StateParts(BaseModel):
    convolution: int = Field(description="The cost of the receptive field.")
    recurrent: int
    smoothers: int = Field(description="With what the effects of covariates keep.")
    foundation: int = Field(0, description="The latest rows, which a foundation model reads.")


class Memory(BaseModel):
    receptive_field: int | None = Field(description="Steps that the convolutions see; null without convolutions.")
    receptive_field_span: str | None = Field(description="The same as calendar time.")
    weights_bytes: int = Field(description="The networks' parameters and the effects' coefficients.")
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
    context = "foundation", np.float64, foundation.context_shape(config)
    return np.dtype([("smoothers", pipeline_dtype(config)), *stages, context])


def pipeline_dtype(config: ModelConfig) -> np.dtype[np.void]:
    return np.dtype(
        [("effects", effects_layout.state_dtype(config)), ("smoothers", state_layout.smoother_dtype(config))]
    )


def window_bytes_in_training(config: ModelConfig) -> int:
    """At most: a window's features in three forms, and the layers' activations with their gradients."""
    rows = (config.receptive_field or 0) + 64
    layers = 6 * min(config.levels or 0, 2) + 2 * (config.levels or 0) + 16 * bool(config.cell) + 4
    head = 32 * (8 * config.head_width + 4 * state_layout.step_width(config))
    return FLOAT * (rows * (3 * state_layout.feature_width(config) + layers * config.channels) + head)


def _state_rows(config: ModelConfig) -> dict[str, int]:
    return {
        "convolution": (config.receptive_field or 1) - 1,
        "recurrent": {"lstm": 2, None: 0}.get(config.cell, 1),
    }


def weights_bytes(config: ModelConfig) -> int:
    return FLOAT * parameters(config) + effects_layout.coefficient_dtype(config).itemsize


def parameters(config: ModelConfig) -> int:
    channels, width = config.channels, config.head_width
    count = (state_layout.feature_width(config) + 1) * channels
    if config.kernel_size and config.levels:
        count += 2 * config.levels * (config.kernel_size * channels + 1) * channels
    if config.cell:
        count += GATES[config.cell] * 2 * (channels + 1) * channels
    count += (channels + state_layout.own_feature_width(config) + config.series_slots + 1) * width
    count += (3 * (width + 1) + state_layout.step_width(config)) * width + (width + 1) * _outputs(config)
    return count * config.ensemble_size + (config.foundation.parameters if config.foundation else 0)


def peak_bytes(config: ModelConfig) -> int:
    """The stages run one after another, so the largest counts. Tests hold each to the tensors that it allocates."""
    return FLOAT * max(
        _step_floats(config), _encoder_floats(config), _head_floats(config), foundation.peak_floats(config)
    )


def _step_floats(config: ModelConfig) -> int:
    """A row of features, the state three times (before, joined to the new row, after), and each layer's output."""
    state = sum(_state_rows(config).values())
    outputs = (config.levels or 0) + 4 - len(STAGES[config.architecture])
    return state_layout.feature_width(config) + (3 * state + outputs) * config.channels


def _encoder_floats(config: ModelConfig) -> int:
    """Rings and known inputs come as float64, and pass through several forms on their way to the head."""
    known = config.known_width
    step = 38 * state_layout.season_slots(config) + max(82 + 2 * known, 60 + 6 * known + 2 * config.calendar_width)
    return config.horizon * (step + len(config.cycles)) + 2 * state_layout.summary_width(config) + 36


def _head_floats(config: ModelConfig) -> int:
    """The head's inputs, and then the largest of its layers at the origin, its hidden layers and its weighing."""
    width, candidates = config.head_width, state_layout.candidate_width(config)
    features = state_layout.own_feature_width(config) + config.series_slots
    held = config.horizon * (state_layout.step_width(config) + candidates + 2) + features + state_layout.SEASONS + 4
    origin = config.channels + features + width
    hidden = width * max(3 * config.horizon + 1, 2 * config.horizon + 3)
    weighing = config.horizon * (_outputs(config) + max(width, 2 * candidates))
    return held + max(origin, hidden, weighing)


def _outputs(config: ModelConfig) -> int:
    return 2 + len(LEVELS) + state_layout.candidate_width(config) + state_layout.MEANS
