"""The head's inputs for each step ahead: calendar, future covariates and the smoothers' candidate forecasts."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from tempocast.models.config import ModelConfig
from tempocast.models.data.seasonality import HARMONICS
from tempocast.models.smoothing import state_layout
from tempocast.models.smoothing.features import LIMIT
from tempocast.models.smoothing.updates import Constants


class FutureInputs(NamedTuple):
    """The raw facts for some origins and steps ahead. Those in a series' unit are float64."""

    summary: Tensor  # (origin, summary)
    position: Tensor  # (origin,)
    steps: Tensor  # (origin, step), counted from 1
    profiles: Tensor  # (origin, step, profile)
    known: Tensor  # (origin, step, input)
    phases: Tensor  # (origin, step, cycle)


class DecoderInputs(NamedTuple):
    inputs: Tensor  # (origin, step, input) for the head's layers
    candidates: Tensor  # (origin, step, candidate) for it to weigh
    spread: Tensor  # (origin, step): the error that exponential smoothing expects
    height: Tensor  # (origin, 1): how far the location lies above zero, within limits


def squashed(x: Tensor) -> Tensor:
    return x * (1 + x.abs()).rsqrt()


def _bounded(x: Tensor) -> Tensor:
    return x.float().clamp_(-LIMIT, LIMIT)


class FutureEncoder(nn.Module):
    """Turns `FutureInputs` into `DecoderInputs`. It has no weights."""

    harmonics: Tensor
    shifts: Tensor
    by_step: Tensor
    centres: Tensor
    gains: Tensor

    def __init__(self, config: ModelConfig, constants: Constants) -> None:
        super().__init__()
        self.year = constants.year
        self.profiles = state_layout.profile_width(config)
        cycles = [index for index, cycle in enumerate(config.cycles) for _ in range(2 * HARMONICS[cycle])]
        orders = [1 + wave // 2 for cycle in config.cycles for wave in range(2 * HARMONICS[cycle])]
        harmonics = torch.zeros(len(config.cycles), len(orders))
        harmonics[cycles, range(len(orders))] = 2 * math.pi * torch.tensor(orders, dtype=torch.float32)
        step = torch.arange(config.horizon + 1.0).clamp(min=1)[:, None]
        spans = torch.tensor(config.smoothing.trend_spans, dtype=torch.float32)
        distance = [2 * step / config.horizon - 1, 2 * step.log() / math.log(config.horizon + 1) - 1, 1 / step]
        damped = spans * -torch.expm1(
            -step / config.smoothing.base_period / spans
        )  # a trend lasts as long as it took to see
        centres, deviations = torch.tensor(constants.moments[: constants.known]).unbind(1)
        buffers = {
            "harmonics": harmonics,
            "shifts": torch.arange(len(orders)) % 2 * math.pi / 2,
            "by_step": torch.cat([*distance, damped], dim=1),
            "centres": centres,
            "gains": torch.where(deviations > 0, 1 / deviations, 0),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)

    def forward(self, future: FutureInputs) -> DecoderInputs:
        summary = future.summary[:, None]
        centre, gain, weight = summary[..., state_layout.TRIPLES :].unflatten(-1, (-1, 3)).unbind(-1)
        basics, steps = summary[..., : state_layout.TRIPLES].float(), future.steps.float()
        by_step = self.by_step[future.steps]

        distances = torch.cat([future.profiles, future.known], dim=-1) - centre
        profiles, relative = _bounded(distances * gain).split([self.profiles, future.known.shape[-1]], dim=-1)
        # A profile that has no value here yet says what the last cycle says.
        profiles = profiles.unflatten(-1, (self.profiles // state_layout.PROFILES, state_layout.PROFILES))
        profiles = torch.where(profiles.isnan(), profiles[..., :1], profiles).flatten(2).nan_to_num_()
        blend = (profiles * weight[..., : self.profiles].float()).sum(-1, keepdim=True)
        effects = _bounded(distances[..., self.profiles :] * weight[..., self.profiles :]).nan_to_num_()
        own = torch.cat([blend, self._wave(future, basics), effects, profiles], dim=-1)

        known = torch.cat([_bounded((future.known - self.centres) * self.gains), relative], dim=-1).nan_to_num_()
        calendar = (future.phases @ self.harmonics + self.shifts).sin_()
        inputs = torch.cat([by_step[..., :3], calendar, squashed(torch.cat([known, own], dim=-1))], dim=-1)
        levels = basics[..., state_layout.CANDIDATES : state_layout.TREND].expand(-1, steps.shape[1], -1)
        trends = (basics[..., state_layout.TREND : state_layout.WAVE] * by_step[..., 3:]).clamp_(-LIMIT, LIMIT)
        drift = (steps - 1 + basics[..., state_layout.GAP]) * basics[..., state_layout.ALPHA] ** 2
        spread = basics[..., state_layout.NOISE] * (1 + drift).sqrt()
        return DecoderInputs(inputs, torch.cat([levels, trends, own], dim=-1), spread, basics[..., state_layout.HEIGHT])

    def _wave(self, future: FutureInputs, basics: Tensor) -> Tensor:
        """How far the yearly wave moves between the origin and each step."""
        if not self.year:
            return basics.new_zeros(*future.steps.shape, 1)
        positions = future.position[:, None] + nn.functional.pad(future.steps, (1, 0))
        angle = (positions.double() / self.year % 1 * 2 * math.pi).float()
        waves = torch.stack([angle.sin(), angle.cos(), (2 * angle).sin(), (2 * angle).cos()], dim=-1)
        height = (waves * basics[..., state_layout.WAVE :]).sum(-1, keepdim=True)
        return height[:, 1:] - height[:, :1]
