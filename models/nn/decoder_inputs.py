"""The head's inputs for each step ahead: the smoothers' candidate forecasts, the calendar and future covariates."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from tempocast.models.config import ModelConfig
from tempocast.models.data.seasonality import HARMONICS
from tempocast.models.smoothing import state_layout as at
from tempocast.models.smoothing.common import Constants
from tempocast.models.smoothing.features import LIMIT


class FutureInputs(NamedTuple):
    """The raw facts for some origins and steps ahead. Those in a series' unit are float64."""

    summary: Tensor  # (origin, summary)
    steps: Tensor  # (origin, step), counted from 1
    rings: Tensor  # (origin, step, season slot, ring)
    known: Tensor  # (origin, step, input)
    phases: Tensor  # (origin, step, cycle)


class DecoderInputs(NamedTuple):
    """All in units of the origin's scale."""

    baseline: Tensor  # (origin, step): the blended level and season
    reach: Tensor  # (origin, 1): how far the head's own corrections go, which is less for a series with little noise
    inputs: Tensor  # (origin, step, input) for the head's layers
    candidates: Tensor  # (origin, step, candidate) for it to weigh
    spread: Tensor  # (origin, step): the error that exponential smoothing expects
    height: Tensor  # (origin, 1): how far the location lies above zero, within limits
    zeros: Tensor  # (origin, 1): the share of zeros


def squashed(x: Tensor) -> Tensor:
    return x * (1 + x.abs()).rsqrt()


def _in_noise(x: Tensor, noise: Tensor) -> Tensor:
    """Whether a candidate matters depends on the series' usual error. It is linear within that, and then flattens."""
    x = x / noise
    return x.sign() * x.abs().log1p() * 0.7


def _bounded(x: Tensor) -> Tensor:
    return x.float().clamp_(-LIMIT, LIMIT)


class FutureEncoder(nn.Module):
    """Turns `FutureInputs` into `DecoderInputs`. It has no weights, and one batch may mix frequencies."""

    harmonics: Tensor
    shifts: Tensor
    spans: Tensor
    orders: Tensor
    centres: Tensor
    gains: Tensor

    def __init__(self, config: ModelConfig, constants: Constants) -> None:
        super().__init__()
        self.slots = constants.slots
        cycles = [index for index, cycle in enumerate(config.cycles) for _ in range(2 * HARMONICS[cycle])]
        orders = [1 + wave // 2 for cycle in config.cycles for wave in range(2 * HARMONICS[cycle])]
        harmonics = torch.zeros(len(config.cycles), len(orders))
        harmonics[cycles, range(len(orders))] = 2 * math.pi * torch.tensor(orders, dtype=torch.float32)
        centres, deviations = torch.tensor(constants.moments[: constants.known]).unbind(1)
        buffers = {
            "harmonics": harmonics,
            "shifts": torch.arange(len(orders)) % 2 * math.pi / 2,
            "spans": torch.tensor([*constants.trend_spans, *constants.growth_spans]),
            "orders": 2 * math.pi * torch.arange(1, at.HARMONICS + 1),
            "centres": centres,
            "gains": torch.where(deviations > 0, 1 / deviations, 0),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)

    def forward(self, future: FutureInputs) -> DecoderInputs:
        summary, steps = future.summary[:, None], future.steps.float()
        basics, known_means = summary[..., : at.SEASONS].float(), summary[..., at.SEASONS + self.slots * at.SLOT :]
        cycles = (steps + basics[..., at.GAP]) / basics[..., at.BASE_PERIOD]
        noise = basics[..., at.NOISE, None]
        profiles, blend, by_season = self._seasons(future, steps, noise)
        moves = torch.cat([self._trends(basics, cycles), blend, self._wave(basics, steps)], dim=-1)

        distance = torch.stack([steps.log() / 3, 1 / steps, cycles.log1p() / 2], dim=-1)
        inputs = [distance, _in_noise(moves, noise), by_season, (future.phases @ self.harmonics + self.shifts).sin_()]
        if len(self.gains):
            inputs += [
                squashed(_bounded((future.known - centre) * self.gains).nan_to_num_())
                for centre in (self.centres, known_means)
            ]
        reach = (2 * basics[..., at.NOISE] + basics[..., at.ZEROS] + 0.03).clamp(max=1)
        levels = basics[..., at.MEAN : at.TREND].expand(-1, steps.shape[1], -1)
        candidates = torch.cat([levels, moves, profiles], dim=-1)
        for own in (at.LEVEL, at.WAVE):  # these two are in the baseline already, and can be far larger than the noise
            candidates[..., own - at.MEAN] *= reach
        drift = (steps - 1 + basics[..., at.GAP]) * basics[..., at.ALPHA] ** 2
        return DecoderInputs(
            baseline=basics[..., at.LEVEL] + blend[..., 0],
            reach=reach,
            inputs=torch.cat(inputs, dim=-1),
            candidates=candidates,
            spread=basics[..., at.NOISE] * (1 + drift).sqrt(),
            height=basics[..., at.HEIGHT],
            zeros=basics[..., at.ZEROS],
        )

    def _trends(self, basics: Tensor, cycles: Tensor) -> Tensor:
        """How far each trend, and each compound growth, carries. It lasts as long as it took to see."""
        moved = basics[..., at.TREND : at.WAVE] * self.spans * -torch.expm1(-cycles[..., None] / self.spans)
        grown = moved[..., at.TRENDS :].clamp(max=5).expm1() * basics[..., at.SIZE, None]
        return _bounded(torch.cat([moved[..., : at.TRENDS], grown], dim=-1))

    def _wave(self, basics: Tensor, steps: Tensor) -> Tensor:
        """How far the yearly wave moves between the origin and each step."""
        angles = (steps / basics[..., at.YEAR].clamp(min=1))[..., None] * self.orders
        sines, cosines = basics[..., at.WAVE :].unflatten(-1, (-1, 2)).unbind(-1)
        return torch.sum(sines * angles.sin() + cosines * (angles.cos() - 1), dim=-1, keepdim=True)

    def _seasons(self, future: FutureInputs, steps: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each profile's distance from their blend at each step, that blend, and what the head is told of them."""
        slots = future.summary[:, None, at.SEASONS : at.SEASONS + self.slots * at.SLOT].unflatten(-1, (self.slots, -1))
        centre, gain, weight = slots[..., 1:].unflatten(-1, (-1, 3)).unbind(-1)
        profiles, deviation = _bounded((future.rings - centre) * gain).split([at.PROFILES, 1], dim=-1)
        blank = profiles.isnan()
        # A profile that has no value here yet says what the last cycle says.
        profiles = torch.where(blank, profiles[..., :1], profiles).nan_to_num_()
        blend = (profiles * weight[..., : at.PROFILES].float()).flatten(2).sum(-1, keepdim=True)
        period = slots[..., :1].float()
        profiles = (profiles - blend[..., None]) * ~blank[..., :1]
        turns = steps[..., None, None] / period.clamp(min=1) * (period > 0)
        facts = [
            _in_noise(profiles, noise[..., None]),
            (future.rings[..., at.RELATIVE, None].float() + 1.002).clamp_(min=0.002).log_().nan_to_num_() / 2,
            (deviation.nan_to_num() + 1.05).log(),
            future.rings[..., :1] == 0,
            blank[..., :1],
            (turns * (2 * math.pi)).cos(),
            turns.clamp(max=1),
        ]
        return profiles.flatten(2), blend, torch.cat(facts, dim=-1).flatten(2)
