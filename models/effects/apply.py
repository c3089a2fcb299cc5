"""Applying fitted effects: taking them out of a series' rows, and putting them back into its forecast."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tempocast.models.config import ModelConfig
from tempocast.models.data import events, holidays
from tempocast.models.data.holidays import HolidayTerm
from tempocast.models.data.series import Floats, Integers, States
from tempocast.models.effects import layout
from tempocast.models.smoothing.jit import cached

EXTRAPOLATION = 0.5  # of a column's range: how far beyond it a curve goes on
SMALLEST_FACTOR = 0.15  # a value that an effect has all but wiped out says nothing of the level
LARGEST_LOG = 6.0
MEAN_RATE = 0.03
MISSED_LIFTS = 3  # among a long run of zeros, after which a series is taken for dead
GAIN_DEVIATION = 0.25  # how much series differ in the strength of an effect, before their own rows say


class Strengths(NamedTuple):
    """The share of the fitted effects that is used."""

    columns: float = 1.0
    lags: float = 1.0


class Removed(NamedTuple):
    y: Floats  # without the effects
    effect: Floats  # a logarithm where the effects multiply
    inputs: Floats  # (row, input): the effect and the calendar's flags, as the network takes them
    states: States


@dataclass
class Effects:
    config: ModelConfig
    coefficients: NDArray[np.void]  # one record
    holiday_terms: Sequence[HolidayTerm] = ()
    series: Sequence[str] = field(default_factory=tuple)  # the ids that have a row of their own

    @classmethod
    def none(cls, config: ModelConfig, series: Sequence[str] = ()) -> "Effects":
        return cls(config, np.zeros((), layout.coefficient_dtype(config)), (), series)

    @property
    def is_multiplicative(self) -> bool:
        return bool(self.coefficients["is_multiplicative"])

    @cached_property
    def _rows_by_id(self) -> dict[str | None, int]:
        return {name: row for row, name in enumerate(self.series, 1)}

    def scaled(self, strengths: Strengths) -> "Effects":
        coefficients = self.coefficients.copy()
        coefficients["rows"]["values"] *= strengths.columns
        coefficients["rows"]["lags"] *= strengths.lags
        return replace(self, coefficients=coefficients)

    def row_of(self, name: str | None) -> int:
        return self._rows_by_id.get(name, 0)

    def empty(self, count: int) -> States:
        states = np.zeros(count, layout.state_dtype(self.config))
        states["means"] = np.nan
        return states

    def remove(self, states: States, y: Floats, covariates: Floats, positions: Integers, lengths: Integers) -> Removed:
        """Advances states over series that lie end to end. With a blank `y`, it gives the effects of steps ahead."""
        rows, states = self.coefficients["rows"], states.copy()
        own = states["row"].astype(np.int64)
        row, starts = own.repeat(lengths), lengths.cumsum() - lengths
        states["negative"] = np.maximum(states["negative"], np.logical_or.reduceat(y < 0, starts))
        effect, flags = self._calendar(positions, row)
        if rows["values"].any():
            means, gain = states["means"].copy(), states["gain"].copy()
            target = np.log(np.where(y > 0, y, np.nan)) if self.is_multiplicative else y
            columns = self._columns(covariates, row)
            is_pooled, is_additive = own == 0, not self.is_multiplicative
            _add_columns(means, gain, target - effect, ~np.isnan(y), columns, lengths, is_pooled, is_additive, effect)
            states["means"], states["gain"] = means, gain
        if rows["lags"].any():
            sources, memory = rows["lag_sources"][own], states["sources"].copy()
            values = np.take_along_axis(covariates, sources["column"].repeat(lengths, axis=0), axis=1)
            _add_lags(memory, values, sources, rows["lags"][own], lengths, effect)
            states["sources"] = memory
        if self.is_multiplicative:
            effect = effect.clip(-LARGEST_LOG, LARGEST_LOG)
            y = np.where(effect < math.log(SMALLEST_FACTOR), np.nan, y * np.exp(-effect))
        else:
            if self.config.effect_width:
                idle = states["idle"].copy()
                _skip_dead(idle, y, lengths, layout.dead_run(self.config), effect)
                states["idle"] = idle
            y = y - effect
        size = rows["size"][row]
        relative = np.divide(effect, size, out=np.zeros(len(y)), where=size > 0)
        return Removed(y, effect, np.column_stack([relative, flags])[:, : self.config.effect_width], states)

    def restore(self, values: Floats, effect: Floats) -> Floats:
        return np.asarray(values * np.exp(effect) if self.is_multiplicative else values + effect)

    def unseen_deviation(self, states: States, future: Floats) -> Floats | None:
        """(series, step): the uncertainty of lagged effects whose sources' values have not come yet."""
        rows = self.coefficients["rows"][states["row"].astype(np.int64)]
        if not rows["lags"].any():
            return None
        sources, steps = rows["lag_sources"], np.arange(1, future.shape[1] + 1)[:, None]
        given = ~np.isnan(np.take_along_axis(future, sources["column"][:, None], axis=2))
        unseen = (steps - (sources["lag"] + given.cumprod(axis=1).sum(axis=1))[:, None]).clip(0)
        shares = 1 - sources["persistence"][:, None] ** (2 * unseen)
        return np.asarray(np.hypot.reduce(rows["lags"][:, None] * np.sqrt(shares), axis=-1))

    def _calendar(self, positions: Integers, row: Integers) -> tuple[Floats, Floats]:
        """The effect of holidays and events, and their flags."""
        config, rows = self.config, self.coefficients["rows"]
        flags = events.inputs(config.calendar, tuple(config.events.values()), positions)
        effect = (flags * rows["events"][row]).sum(axis=1)
        is_holiday = np.zeros((len(positions), int(config.has_holidays)))
        if terms := tuple(self.holiday_terms):
            distinct, which = np.unique(positions, return_inverse=True)
            days = holidays.inputs(config.calendar, config.holiday_source, terms, distinct)
            effect += (days @ rows["holidays"][:, : len(terms)].T)[which, row]
            is_holiday[:, 0] = days.sum(axis=1).clip(max=1)[which]
        return effect, np.column_stack([is_holiday, flags])

    def _columns(self, covariates: Floats, row: Integers) -> Floats:
        """(row, known column): the effect of each, and NaN where it is blank."""
        values, first = self.coefficients["rows"]["values"], 0
        effects = np.zeros((len(row), len(self.config.known)))
        for place, width in enumerate(layout.value_widths(self.config)):
            own, x, first = values[:, first : first + width], covariates[:, place], first + width
            if not own.any():
                continue
            if self.config.columns[place].categories is None:
                curve = self.coefficients["curves"][place]
                below, share = on_curve(curve["knots"], transformed(x, is_log=curve["is_log"]))
                effects[:, place] = own[row, below] * (1 - share) + own[row, below + 1] * share
            else:  # a category that training did not see has no effect
                effects[:, place] = np.where(
                    np.isnan(x), x, own[row, np.where(x < width, x, 0).astype(int)] * (x < width)
                )
        return effects


def transformed(x: Floats, *, is_log: bool) -> Floats:
    return np.log(np.maximum(x, 1e-300)) if is_log else x


def on_curve(knots: Floats, x: Floats) -> tuple[Integers, Floats]:
    """The knot below each value, and how far it lies towards the next. The outer pieces go on for a while."""
    margin = EXTRAPOLATION * (knots[-1] - knots[0])
    below = np.searchsorted(knots[1:-1], x)
    return below, (x.clip(knots[0] - margin, knots[-1] + margin) - knots[below]) / np.diff(knots)[below]


@cached
def _add_columns(
    means: Floats,
    gains: Floats,
    target: Floats,
    has_value: NDArray[np.bool_],
    columns: Floats,
    lengths: Integers,
    is_pooled: NDArray[np.bool_],
    is_additive: bool,
    effect: Floats,
) -> None:
    """A series with pooled coefficients learns how strong they are for it, from its changes between steps."""
    row = 0
    for series in range(len(lengths)):
        mean = means[series]
        count, last_residual, last_total, sum_xx, sum_xy, sum_yy = gains[series]
        for _ in range(lengths[series]):
            total = usual = 0.0
            for place in range(len(mean)):
                value = columns[row, place]
                if has_value[row] and not math.isnan(value):
                    mean[place] = value if math.isnan(mean[place]) else mean[place]
                    mean[place] += max(MEAN_RATE, 1 / (count + 1)) * (value - mean[place])
                centre = 0.0 if math.isnan(mean[place]) else mean[place]
                total += centre if math.isnan(value) else value
                usual += centre
            gain = 0.0
            if is_pooled[series] and count > 4 and sum_xx > 0:
                prior = 2 * sum_yy / count / GAIN_DEVIATION**2  # changes overlap, so each counts half
                gain = min(max(sum_xy / (sum_xx + prior), -0.7), 1.0)
                if is_additive:  # it has the series' unit, which can be any multiple of the panel's
                    gain, usual = max(sum_xy / (sum_xx + min(prior, 8 * sum_xx / count)), -1.0), 0.0
            effect[row] += total + gain * (total - usual)
            if not math.isnan(target[row]):
                if count:
                    dx, dy = total - last_total, target[row] - total - last_residual
                    sum_xx, sum_xy, sum_yy = sum_xx + dx * dx, sum_xy + dx * dy, sum_yy + dy * dy
                count, last_residual, last_total = count + 1, target[row] - total, total
            row += 1
        for place, value in enumerate((count, last_residual, last_total, sum_xx, sum_xy, sum_yy)):
            gains[series, place] = value


@cached
def _skip_dead(idle: NDArray[np.float32], y: Floats, lengths: Integers, shortest_run: int, effect: Floats) -> None:
    """Nothing is added to a series that has long stayed at zero even where the effects would have lifted it."""
    first = 0
    for series in range(len(lengths)):
        zeros, missed = idle[series]
        for row in range(first, first + lengths[series]):
            is_dead = zeros >= shortest_run and missed >= MISSED_LIFTS
            if y[row] == 0:
                zeros, missed = zeros + 1, missed + (effect[row] > 0)
            elif not math.isnan(y[row]):
                zeros = missed = 0
            if is_dead:
                effect[row] = 0.0
        idle[series, 0], idle[series, 1] = zeros, missed
        first += lengths[series]


@cached
def _add_lags(
    memory: NDArray[np.float32],
    values: Floats,
    sources: NDArray[np.void],
    coefficients: Floats,
    lengths: Integers,
    effect: Floats,
) -> None:
    """A source's blank is its last value, drawn towards its mean."""
    first = 0
    for series in range(len(lengths)):
        for slot in range(memory.shape[1]):
            source, latest = sources[series, slot], memory[series, slot]
            for row in range(first, first + lengths[series] * (coefficients[series, slot] != 0)):
                distance = (values[row, slot] - source["mean"]) / source["deviation"]
                value = latest[0] * source["persistence"] if math.isnan(distance) else min(max(distance, -8.0), 8.0)
                for back in range(source["lag"], 0, -1):
                    latest[back] = latest[back - 1]
                latest[0] = value
                effect[row] += coefficients[series, slot] * latest[source["lag"]]
        first += lengths[series]
