"""The forecaster of format 1: smoothers feed a backbone, and a head weighs the smoothers' candidate forecasts."""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from tempocast.models.artifact.format1 import smoothers
from tempocast.models.artifact.format1.card import HARMONICS, Card
from tempocast.models.data.calendar import Calendar
from tempocast.models.data.holidays import region_calendar
from tempocast.models.data.seasonality import by_blocks, local_times, phases
from tempocast.models.data.series import Floats, Integers, Series, States
from tempocast.models.forecast import MEDIAN, NORMAL_SCORES, Forecast
from tempocast.models.forecaster import Forecaster
from tempocast.models.nn import streaming
from tempocast.models.nn.backbones import Backbone

SMOOTHERS = ("core", "seasons", "cycles", "covariates")
# Row g adds gap g to the quantiles above it, or takes it from those below.
_GAP = np.arange(12)[:, None]
GAPS = torch.tensor(((np.arange(13) > _GAP) * 1.0 - (_GAP < MEDIAN)) * np.diff(NORMAL_SCORES)[:, None] * 1.15).float()


class Network(nn.Module):
    def __init__(self, card: Card) -> None:
        super().__init__()
        config, widths, width = card.config, card.widths, card.config.head_width
        self.backbone = Backbone(
            config.architecture, widths.features, config.channels, config.kernel_size or 0, config.levels or 0, 0.0
        )
        self.head = nn.ModuleDict({name: nn.Linear(config.channels, width) for name in ("context", "gate")})
        self.head["step"], self.head["hidden"] = nn.Linear(widths.step, width, bias=False), nn.Linear(width, width)
        self.head["output"] = nn.Linear(width, 15 + widths.candidates)
        self.prior = torch.tensor([1, *[0] * 11, 0.2, 0.5, 1, 0, *[0.8] * widths.known, *[0] * 4 * len(config.seasons)])

    def forward(self, context: Tensor, inputs: Tensor, candidates: Tensor, spread: Tensor, height: Tensor) -> Tensor:
        """(series, step, level): the quantiles, in scales from the location."""
        head = self.head
        hidden = silu(head["context"](context) + head["step"](inputs) * (1 + head["gate"](context)))
        outputs: Tensor = head["output"](hidden + silu(head["hidden"](hidden)))
        correction, growth, width, gaps, weights = outputs.tensor_split([1, 2, 3, 15], dim=-1)
        median = ((self.prior + 0.5 * weights) * candidates).sum(-1, keepdim=True) + correction + height
        width = width + 0.5 * ((median.clamp(min=0) + 0.3) / (height + 0.3)).log()
        factor = (0.5 * growth).clamp(max=3).exp()
        return median * factor - height + spread * factor * ((gaps + width).clamp(max=6).exp() @ GAPS)


class Format1Forecaster(Forecaster):
    def __init__(self, card: Card, weights: dict[str, Tensor]) -> None:
        super().__init__(card)
        self.config = config = card.config
        self.state_dtype, self.stage_rows, self.widths = card.state_dtype, card.stage_rows, card.widths
        self.networks = [Network(card).eval() for _ in range(config.ensemble_size)]
        nn.ModuleList(self.networks).load_state_dict(weights)
        year = 365.25 * 86_400 / config.calendar.step_seconds
        self.shape = smoothers.Shape(
            periods=np.array(config.seasons, np.int64),
            base=min(max(config.seasons[0], 6), 48) if config.seasons else 8,
            yearly=year if "year" in config.cycles and year > 25 else 0.0,
            known=self.widths.known,
            moments=np.array(card.moments, np.float64).reshape(-1, 2),
        )
        self._empty = np.zeros(1, self.state_dtype)
        self._empty["cycles"] = np.nan
        with torch.inference_mode():
            for member, network in enumerate(self.networks):
                output, state = network.backbone.blank()
                self._keep(self._empty, member, torch.cat([state, output[:, None]], dim=1))

    def empty(self, count: int) -> States:
        return self._empty.repeat(count)

    @torch.inference_mode()
    def advance(self, states: States, rows: Sequence[Series]) -> States:
        states = states.copy()
        for chosen, pieces in streaming.blocks(rows):
            block, lengths = states[chosen], np.array([len(one.y) for one in pieces], np.int64)
            positions = np.concatenate([np.arange(one.start, one.stop) for one in pieces])
            y = np.concatenate([one.y for one in pieces], dtype=np.float64)
            inputs = self._inputs(np.concatenate([one.covariates for one in pieces]), positions)
            parts = tuple(block[name].copy() for name in SMOOTHERS)  # contiguous, or Numba compiles again
            features = np.zeros((len(y), self.widths.features), np.float32)
            smoothers.advance(parts, y, inputs, self._waves(positions), lengths, self.shape, features)
            for name, part in zip(SMOOTHERS, parts, strict=True):
                block[name] = part
            if not self.config.cell and (field := self.config.receptive_field):  # no earlier row matters to a TCN
                features = features[lengths.cumsum().repeat(lengths) - np.arange(len(y)) <= field]
                lengths = lengths.clip(max=field)
            for member, network in enumerate(self.networks):
                kept = torch.from_numpy(np.concatenate([block[name][:, member] for name in self.stage_rows], axis=1))
                streaming.feed(network.backbone, torch.from_numpy(features), lengths, kept)
                self._keep(block, member, kept)
            states[chosen] = block
        return states

    def predict(self, states: States, origins: Integers, future: Floats) -> Forecast:
        size = max(streaming.BLOCK_STEPS // self.config.horizon, 1)
        blocks = [slice(first, first + size) for first in range(0, len(states), size)]
        return Forecast.from_quantiles(
            np.concatenate([self._predict(states[b], origins[b], future[b]) for b in blocks])
        )

    @torch.inference_mode()
    def _predict(self, states: States, origins: Integers, future: Floats) -> Floats:
        core, floor = states["core"][:, None, None], self.config.floor
        scale = np.where(core["count"] > 0, core["scale"], 1.0)
        inputs = [torch.tensor(each, dtype=torch.float32) for each in self._head_inputs(states, origins, future, scale)]
        outputs = torch.from_numpy(states[list(self.stage_rows)[-1]][:, :, -1:].copy())
        members = [network(outputs[:, member], *inputs).numpy() for member, network in enumerate(self.networks)]
        scaled = np.stack(members, dtype=np.float64).mean(axis=0)
        median = scaled[..., MEDIAN, None]
        scaled = median + (np.maximum.accumulate(scaled, axis=-1) - median) * self.card.interval_scale
        natural = np.where(core["negative"], -np.inf, 0.0)
        lowest = natural if floor == "auto" else -np.inf if floor == "none" else floor
        quantiles: Floats = core["location"] + np.where(scale > 1e-140, scale, 0) * scaled
        return quantiles.clip(lowest, self.config.cap)

    def _head_inputs(self, states: States, origins: Integers, future: Floats, scale: Floats) -> list[Floats]:
        """All are (series, step, value), or broadcast to that."""
        config, shape, core, horizon = self.config, self.shape, states["core"][:, None, None], self.config.horizon
        step, positions = np.arange(1, horizon + 1)[:, None], np.add.outer(origins, np.arange(horizon + 1))
        size = abs(core["location"]) + 0.5 * core["scale"] + smoothers.TINY

        levels, noise, waves = np.zeros((len(states), 14)), np.zeros(len(states)), self._waves(positions)
        smoothers.summarise(states["core"].copy(), waves[:, 0].copy(), shape, levels, noise)
        spans = np.array(smoothers.TREND_SPANS)
        trends = _clip(levels[:, None, 11:] * spans * -np.expm1(-step / shape.base / spans))
        wave = ((waves[:, 1:] - waves[:, :1]) * _clip(core["waves"][:, 0] / scale)).sum(-1, keepdims=True)

        seasons, periods = states["seasons"][:, None], shape.periods
        slots = periods.cumsum() - periods + (core["age"].astype(np.int64) + step - 1) % periods
        profiles = states["cycles"][np.arange(len(states))[:, None, None], slots]
        profiles = (profiles - seasons["totals"] / seasons["filled"].clip(min=1)) / scale[..., None]
        profiles[..., 3] *= size
        profiles = _clip(np.where(np.isnan(profiles), profiles[..., :1], profiles))  # the last cycle stands in
        blend = (profiles * seasons["weights"]).sum((2, 3))[..., None]

        known, covariates = self._inputs(future, positions[:, 1:]), states["covariates"][:, None, : shape.known]
        distance, (mean, deviation) = known - covariates["mean"], shape.moments[: shape.known].T
        unit = (
            np.sqrt(covariates["variance"]) + 0.05 * np.minimum(abs(covariates["mean"]), deviation) + 1e-3 * deviation
        )
        relative = _clip(distance / np.where((deviation > 0) & (covariates["count"] > 0), unit, np.inf))
        standard = _clip((known - mean) / np.where(deviation > 0, deviation, np.inf))
        effects = _clip(distance * covariates["effect"] * size / scale)

        clock = 2 * np.pi * phases(config.calendar, config.cycles, positions[:, 1:])
        angles = [clock[..., [at]] * (n + 1) for at, cycle in enumerate(config.cycles) for n in range(HARMONICS[cycle])]
        own = _join(blend, wave, effects, profiles.reshape(len(states), horizon, -1))
        values = _join(standard, relative, own)
        ahead = 2 * step / horizon - 1, 2 * np.log(step) / np.log(horizon + 1) - 1, 1 / step
        calendar = [function(angle) for angle in angles for function in (np.sin, np.cos)]
        return [
            _join(*ahead, *calendar, values / np.sqrt(1 + abs(values))),
            _join(levels[:, None, :11], trends, own),
            noise[:, None, None] * np.sqrt(1 + (step - 1 + core["gap"]) * core["alpha"] ** 2),
            (core["location"] / scale).clip(0, 4),
        ]

    def _inputs(self, values: Floats, positions: Integers) -> Floats:
        """Holidays and events, then the values of the first columns, with a category as indicators."""
        config = self.config
        events = [*filter(None, [config.holidays]), *config.events.values()]
        parts = [by_blocks(partial(_event, config.calendar, event), positions, 3) for event in events]
        for index, column in enumerate(config.columns[: values.shape[-1]]):
            part = values[..., index, None]
            if column.categories is not None:
                part = np.where(np.isnan(part), np.nan, part == np.arange(len(column.categories)))
            parts.append(part)
        return np.ascontiguousarray(np.concatenate([np.zeros((*positions.shape, 0)), *parts], axis=-1))

    def _waves(self, positions: Integers) -> Floats:
        """The first two yearly harmonics. A model without a yearly wave gives them no weight."""
        angle = 2 * np.pi * (positions / (self.shape.yearly or 1) % 1)
        sine, cosine = np.sin(angle), np.cos(angle)
        return np.stack([sine, cosine, 2 * sine * cosine, 1 - 2 * sine**2], axis=-1)

    def _keep(self, states: States, member: int, kept: Tensor) -> None:
        for name, part in zip(self.stage_rows, kept.split([*self.stage_rows.values()], 1), strict=True):
            states[name][:, member] = part.numpy()


def _clip(values: Floats) -> Floats:
    return np.where(np.isnan(values), 0.0, values.clip(-20, 20))


def _join(*parts: Floats) -> Floats:
    """Side by side on the last axis, broadcast on the others."""
    others = np.broadcast_shapes(*(part.shape[:-1] for part in parts))
    return np.concatenate([np.broadcast_to(part, (*others, part.shape[-1])) for part in parts], axis=-1)


@lru_cache(maxsize=1024)
def _event(calendar: Calendar, event: str | tuple[str, ...], first: int, stop: int) -> Floats:
    """Whether a region's holiday, or a day of some date ranges, is on, just ahead and just past."""
    positions = np.arange(first, stop)
    days = local_times(calendar, positions).astype("datetime64[D]")
    low, high = days[0] - 400, days[-1] + 400
    if isinstance(event, str):
        early, late = np.clip(np.array([low, high], "datetime64[Y]").astype(int) + 1970, 1900, 2100)
        dates = np.array(list(region_calendar(event, range(early, late + 1))), "datetime64[D]")
    else:
        ranges = [np.array(text.split("/"), "datetime64[D]") for text in event]
        dates = np.unique(np.concatenate([np.arange(max(each[0], low), min(each[-1], high) + 1) for each in ranges]))
    if calendar.step_seconds < 2 * 86_400:
        on, ahead, later, past, earlier = (np.isin(days + shift, dates) for shift in (0, 1, 2, -1, -2))
        return np.stack([on * 1.0, np.maximum(ahead, later / 2), np.maximum(past, earlier / 2)], axis=-1)
    periods = calendar.positions(dates.astype("datetime64[s]"))  # a longer period counts its days
    return np.stack([((positions + shift)[:, None] == periods).sum(axis=1) * 1.0 for shift in (0, 1, -1)], axis=-1)
