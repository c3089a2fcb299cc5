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


def report(blueprint: ModelConfig, series: int) -> Memory:
    field, state = blueprint.receptive_field, state_dtype(blueprint)
    weights, peak = weights_bytes(blueprint), peak_bytes(blueprint)
    return Memory(
        receptive_field=field,
        receptive_field_span=blueprint.calendar.span(field) if field else None,
        weights_bytes=weights,
        state_bytes=state.itemsize,
        state_parts=StateParts(**{part: state[part].itemsize for part in StateParts.model_fields}),
        window_bytes=FLOAT * field * state_layout.feature_width(blueprint) if field else None,
        peak_bytes=peak,
        total_bytes=weights + state.itemsize * series + peak,
    )


def state_dtype(blueprint: ModelConfig) -> np.dtype[np.void]:
    """One series' state. The last stage keeps one row more: its output, which the head reads."""
    rows = _state_rows(blueprint)
    rows["convolution" if STAGES[blueprint.architecture][-1] == "tcn" else "recurrent"] += 1
    stages = [(part, np.float32, (blueprint.members, count, blueprint.channels)) for part, count in rows.items()]
    return np.dtype([("smoothers", state_layout.smoother_dtype(blueprint)), *stages])


def _state_rows(blueprint: ModelConfig) -> dict[str, int]:
    return {
        "convolution": (blueprint.receptive_field or 1) - 1,
        "recurrent": {"lstm": 2, None: 0}.get(blueprint.cell, 1),
    }


def weights_bytes(blueprint: ModelConfig) -> int:
    return FLOAT * parameters(blueprint)


def parameters(blueprint: ModelConfig) -> int:
    channels, width = blueprint.channels, blueprint.head_width
    count = (state_layout.feature_width(blueprint) + 1) * channels
    if blueprint.kernel_size and blueprint.levels:
        count += 2 * blueprint.levels * (blueprint.kernel_size * channels + 1) * channels
    if blueprint.cell:
        count += GATES[blueprint.cell] * 2 * (channels + 1) * channels
    count += (2 * (channels + 1) + state_layout.step_width(blueprint) + width + 1) * width + (width + 1) * _outputs(
        blueprint
    )
    return count * blueprint.members


def peak_bytes(blueprint: ModelConfig) -> int:
    """The stages run one after another, so the largest counts. Tests hold each to the tensors that it allocates."""
    return FLOAT * max(_step_floats(blueprint), _outlook_floats(blueprint), _head_floats(blueprint))


def _step_floats(blueprint: ModelConfig) -> int:
    """A row of features, the state three times (before, joined to the new row, after), and each layer's output."""
    state = sum(_state_rows(blueprint).values())
    outputs = (blueprint.levels or 0) + 4 - len(STAGES[blueprint.architecture])
    return state_layout.feature_width(blueprint) + (3 * state + outputs) * blueprint.channels


def _outlook_floats(blueprint: ModelConfig) -> int:
    """Profiles and known inputs come as float64, and pass through several forms on their way to the head."""
    profiles, known = state_layout.profile_width(blueprint), blueprint.known_width
    step = 38 + 9 * profiles + 13 * known + 2 * blueprint.calendar_width + len(blueprint.cycles)
    return blueprint.horizon * step + 2 * (state_layout.summary_width(blueprint) + 1) + state_layout.TRIPLES


def _head_floats(blueprint: ModelConfig) -> int:
    """The outlook, earlier members' quantiles, and then either the hidden layers or the weighing of candidates."""
    width, candidates = blueprint.head_width, state_layout.candidate_width(blueprint)
    held = state_layout.step_width(blueprint) + candidates + 2 + (blueprint.members - 1) * len(LEVELS)
    hidden = width * max(3 * blueprint.horizon, 2 * blueprint.horizon + 2)
    weighing = blueprint.horizon * (_outputs(blueprint) + max(width, 2 * candidates))
    return blueprint.horizon * held + max(hidden, weighing) + state_layout.TRIPLES


def _outputs(blueprint: ModelConfig) -> int:
    return 2 + len(LEVELS) + state_layout.candidate_width(blueprint)
