"""Synthetic series. They are all that pretraining sees, and they join a small dataset that is trained from scratch.

Each series is of a kind, such as sales or weather. A kind says how often each component occurs and how large it is.
"""

from typing import NamedTuple

import numpy as np

from tempocast.models.data.calendar import DAY, Calendar
from tempocast.models.data.seasonality import SECONDS, seasons_of
from tempocast.models.data.series import Floats, Mask

Range = tuple[float, float, float]  # the share of series that have it, and its smallest and largest size
NONE: Range = (0, 1, 1)
OUTLIERS = (0.45, 0.35, 0.2)  # shares of: zeros, dips and spikes


class Kind(NamedTuple):
    """Sizes are relative to the level. Those of `walk`, `slope` and `drift` are for a year, or for 40 cycles."""

    shares: tuple[float, float, float]  # among series of weeks or longer, of days, and of less
    noise: Range
    short_memory: Range
    long_memory: Range
    walk: Range
    slope: Range
    drift: Range
    season: Range
    week: Range  # the second season, of steps under a day
    year: Range  # of steps under a week
    spikes: Range
    shocks: float  # the share with rare dips and surges that pass
    smooth: float  # the share whose season is smooth, and comes and goes
    forms: tuple[float, ...]  # shares of: multiplicative, additive, signed, cut off at zero, counts


# fmt: off
KINDS = {
    "economic": Kind((0.45, 0.05, 0.01), (0.6, 0.002, 0.09), (0.4, 0.005, 0.08), (0.3, 0.01, 0.2), (0.85, 0.004, 0.14),
                     (0.7, 0.005, 0.06), (0.85, 0.012, 0.08), (0.6, 0.01, 0.4), NONE, (0.4, 0.02, 0.2),
                     NONE, 0.35, 0.1, (0.8, 0.15, 0.05, 0, 0)),
    "market":   Kind((0.06, 0.12, 0.04), (0.1, 0.001, 0.01), (0.15, 0.005, 0.05), (0.3, 0.03, 0.3), (1, 0.04, 0.4),
                     (0.15, 0.01, 0.1), (0.4, 0.01, 0.1), NONE, NONE, NONE,
                     NONE, 0.05, 0, (0.8, 0.1, 0.1, 0, 0)),
    "sales":    Kind((0.22, 0.3, 0.15), (1, 0.015, 0.4), (0.55, 0.02, 0.25), (0.4, 0.02, 0.25), (0.65, 0.02, 0.3),
                     (0.3, 0.02, 0.15), (0.5, 0.02, 0.15), (0.8, 0.03, 0.6), (0.8, 0.04, 0.5), (0.6, 0.03, 0.4),
                     (0.25, 0.2, 1.3), 0.5, 0.1, (0.75, 0.1, 0, 0.03, 0.12)),
    "counts":   Kind((0.11, 0.13, 0.05), (0.6, 0.1, 0.9), (0.25, 0.1, 0.5), (0.35, 0.1, 0.8), (0.45, 0.1, 0.8),
                     (0.25, 0.05, 0.5), (0.35, 0.05, 0.5), (0.35, 0.1, 0.8), (0.5, 0.1, 0.5), (0.25, 0.1, 0.6),
                     (0.1, 0.5, 2), 0.1, 0.1, (0, 0, 0, 0, 1)),
    "weather":  Kind((0.06, 0.24, 0.33), (0.55, 0.004, 0.15), (1, 0.08, 0.8), (0.45, 0.04, 0.35), (0.25, 0.02, 0.3),
                     NONE, (0.1, 0.005, 0.05), (0.85, 0.04, 0.7), (0.15, 0.02, 0.2), (0.85, 0.1, 0.9),
                     (0.05, 0.3, 1.5), 0.1, 0.9, (0.3, 0.3, 0.28, 0.12, 0)),
    "load":     Kind((0.04, 0.1, 0.36), (0.85, 0.003, 0.15), (0.8, 0.008, 0.25), (0.55, 0.01, 0.25), (0.55, 0.02, 0.4),
                     (0.2, 0.02, 0.2), (0.3, 0.01, 0.15), (1, 0.06, 0.9), (0.75, 0.03, 0.4), (0.6, 0.03, 0.35),
                     (0.2, 0.2, 1.2), 0.55, 0.3, (0.6, 0.25, 0.07, 0.08, 0)),
    "anything": Kind((0.06, 0.06, 0.06), (0.7, 0.001, 0.5), (0.5, 0.005, 0.5), (0.4, 0.01, 0.5), (0.4, 0.005, 0.5),
                     (0.3, 0.005, 0.2), (0.5, 0.01, 0.4), (0.6, 0.01, 0.8), (0.5, 0.01, 0.5), (0.4, 0.02, 0.6),
                     (0.1, 0.2, 1.5), 0.3, 0.4, (0.4, 0.3, 0.2, 0.05, 0.05)),
}
# fmt: on


def generate(
    random: np.random.Generator, calendar: Calendar, seasons: tuple[int, ...], count: int, length: int
) -> Floats:
    """(series, time), with gaps. They have the calendar's usual seasons, and these."""
    return _Generator(random, calendar, seasons, count, length).values()


class _Generator:
    def __init__(
        self, random: np.random.Generator, calendar: Calendar, seasons: tuple[int, ...], count: int, length: int
    ) -> None:
        self.random, self.count, self.length, self.time = random, count, length, np.arange(length)
        self.step, self.year = calendar.step_seconds, SECONDS["year"] / calendar.step_seconds
        self.periods = [
            period for period in seasons or seasons_of(calendar) if abs(period / self.year - 1) > 0.01 or period < 60
        ]
        self.cycle = min(max(self.periods[0], 4), 48) if self.periods else 2
        self.unit = min(self.year, 40 * self.cycle)
        shares = np.array([kind.shares[(self.step < 7 * DAY) + (self.step < DAY)] for kind in KINDS.values()])
        self.kinds = random.choice(len(KINDS), count, p=shares / shares.sum())

    def values(self) -> Floats:
        signal = self._trend() + self._noise()
        season, form = self._seasons(), (self._of_kind("forms").cumsum(1) < self._uniform()).sum(1, keepdims=True)
        signal = signal + season - signal[:, -1:] * 0.5
        # A season that is added to a growing level keeps its size, where one that multiplies it grows.
        growing = np.exp((signal - season * (added := self._chance(0.2))).clip(-8, 8)) + season * added
        counts = self.random.poisson(growing.clip(0, 1e3) * self._sizes(0.03, 30))
        counts = counts * np.where(self._chance(0.25), np.ceil(self.random.gamma(2, 2, counts.shape)), 1)
        cut = (signal + self._uniform(-1, 1) * signal.std(1, keepdims=True)).clip(0)
        additive = signal + 1 - np.minimum(signal.min(1, keepdims=True) + 0.7, 0)
        y = np.choose(form.clip(max=4), [growing, additive, signal + self.random.normal(size=form.shape), cut, counts])
        return self._observed(y * self._shocks() * self._outliers())

    def _trend(self) -> Floats:
        volatility = np.exp(self._autoregress(2, 30) * self._sizes(0.1, 0.6, 0.5))
        steps = self._innovations() * volatility * self._component("walk") / self.unit**0.5
        slope = self._autoregress(0.3 * self.unit / self.cycle, 8 * self.unit / self.cycle)
        kinks = (self.random.normal(size=slope.shape) * self._events(0.15 / self.unit)).cumsum(1)
        steps += np.where(self._chance(0.25), kinks, slope) * self._component("slope") / self.unit
        drift = self._component("drift") * np.where(self._chance(0.8), 1, -1) / self.unit
        # Growth compounds, or it fades as linear growth does.
        steps += drift / (1 + np.abs(drift) * self.time * self._sizes(0.3, 3, 0.45))
        jumps = self._innovations() * self._events(self._sizes(0.05, 0.6) / self.unit) * self._sizes(0.03, 0.5, 0.25)
        return np.asarray((steps + jumps).cumsum(1))

    def _noise(self) -> Floats:
        volatility = np.exp(self._autoregress(1, 20) * self._sizes(0.1, 0.6, 0.4))
        cycle = 24 * 3600 / self.step if self.step < DAY else 1 + 2 * (self.step < 7 * DAY) + 2 * (self.step > 20 * DAY)
        short = self._autoregress(0.2 * cycle / self.cycle, 2.5 * cycle / self.cycle, smooth=0.5)
        noise = (self._innovations() * self._component("noise") + short * self._component("short_memory")) * volatility
        noise += self._autoregress(1.5, 30, smooth=0.3) * self._component("long_memory")
        spikes = self._events(self._sizes(0.01, 0.25)) * self.random.gamma(3, 1 / 3, noise.shape)
        return np.asarray(noise + spikes * self._component("spikes"))

    def _seasons(self) -> Floats:
        smooth, total = self._chance(self._of_kind("smooth")), np.zeros((self.count, self.length))
        if self.periods:
            size = self._component("season") * np.where(smooth & (self.step >= DAY) & (self.periods[0] < 8), 0.1, 1)
            total += self._profile(self.periods[0], smooth) * size
            # Each cycle has a shape of its own too, as a day has with its weather.
            total += (
                self._profile(self.periods[0], smooth)
                * size
                * self._autoregress(0.3, 30)
                * self._sizes(0.1, 0.7, 0.1 + 0.5 * (self.step < DAY))
            )
            total *= np.exp(self._autoregress(0.7, 8) * self._sizes(0.05, 0.5, np.where(smooth, 0.8, 0.2)))
        for period in self.periods[1:]:
            total += self._week(period, total) * self._component("week")
        if 60 <= self.year < 20_000:
            angle = 2 * np.pi * (self.time / self.year + self._uniform())
            wave = np.cos(angle) + sum(
                np.cos(order * angle + self._uniform(0, 7)) * self._uniform() ** 2 / order * np.where(smooth, 0.3, 1.5)
                for order in (2, 3, 4)
            )
            # Some days are the same each year, as the weeks before Christmas are.
            days = self.random.normal(size=(self.count, 366)) * (self.random.random((self.count, 366)) < 0.04)
            dated = np.take_along_axis(days, (angle / (2 * np.pi) % 1 * 365).astype(int), axis=1) * 2
            total += (wave + dated * (self._chance(0.35) & ~smooth)) * self._component("year")
        return total

    def _profile(self, period: int, smooth: Mask) -> Floats:
        """Of deviation one. It changes a little from cycle to cycle."""
        cycles, orders = self.length // period + 2, np.arange(period // 2 + 1).clip(1)
        changes = self.random.normal(size=(self.count, cycles, len(orders), 2)) @ [1, 1j]
        changes[:, 1:] *= self._sizes(0.01, 0.25, 0.7)[..., None] * min(1, 6 / cycles**0.5)
        decay = np.where(smooth, self._uniform(1.3, 3), self._uniform(0, 1.2) + 0.5 * (period > 12))
        changes *= (orders**-decay)[:, None]
        changes[..., 0] = 0
        shapes = np.fft.irfft(changes.cumsum(1), period)
        shapes /= shapes.std(axis=(1, 2), keepdims=True)
        peak = (np.arange(period) == self.random.integers(period, size=(self.count, 1))) * self._sizes(1, 6, 0.3)
        shapes += (peak * ~smooth * np.sign(self._uniform(-0.3, 1)))[:, None]
        profile = shapes.reshape(self.count, -1)[:, : self.length]
        return np.asarray((profile - profile.mean(1, keepdims=True)) / shapes.std(axis=(1, 2))[:, None])

    def _week(self, period: int, daily: Floats) -> Floats:
        """Days differ in level, and two of them in shape."""
        first = self.periods[0]
        if period % first or period // first > 7:
            return self._profile(period, self._chance(0.5))
        day = (self.time // first + self.random.integers(7, size=(self.count, 1))) % (period // first)
        levels = np.take_along_axis(self.random.normal(size=(self.count, 7)), day, axis=1) * self._uniform(0, 0.7)
        other = self._profile(first, self._chance(0.5)) * self._uniform() - 2 * daily * self._uniform()
        return np.asarray(levels + (day >= 5) * (self.random.normal(-0.5, 1, (self.count, 1)) + other))

    def _shocks(self) -> Floats:
        """A factor: dips and surges that last from one step to most of a cycle, and end at once or fade."""
        factor = np.ones((self.count, self.length))
        has = self._chance(self._of_kind("shocks"))[:, 0]
        number = self.random.poisson(
            has * self._sizes(0.02, 0.2)[:, 0] * self.length / self.cycle * min(1, 24 / self.cycle)
        )
        for row in np.repeat(np.arange(self.count), number).tolist():
            start, length = self.random.integers(self.length), int((0.7 * self.cycle + 1) ** self.random.random())
            size = self.random.choice([-1, -1, 1]) * 0.08 * 12 ** self.random.random()
            size = -6 * self.random.random() if self.random.random() < 0.15 else size  # a closure
            fading = self.random.random() < 0.3
            shape = np.exp(-np.arange(3 * length) / length) if fading else np.ones(length)
            factor[row, start : start + len(shape)] *= np.exp(size * shape)[: self.length - start]
        return factor

    def _outliers(self) -> Floats:
        """A factor: stock-outs, part periods and wrong entries, so rare that the first in a series is the usual one."""
        rate = self._sizes(0.7, 3, np.where(np.isin(self.kinds, [2, 3]), 0.6, 0.25)[:, None]) / self.length
        factor = np.ones((self.count, self.length))
        for row, start in np.argwhere(self._events(rate)).tolist():
            size = self.random.choice([0, self.random.uniform(0.05, 0.8), 1.2 * 3 ** self.random.random()], p=OUTLIERS)
            factor[row, start : start + self.random.geometric(0.8 if size else 0.6)] = size
        return factor

    def _observed(self, y: Floats) -> Floats:
        """As records have them: ended, closed at times, rounded, stuck, and with gaps."""
        ends = self._chance(np.where(np.isin(self.kinds, [2, 3]), 0.06, 0.004)[:, None])
        y = np.where(ends & (self.time > self.length - self._uniform() ** 2 * self.length * 0.7), 0, y)
        if self.periods:
            phase = (self.time / self.periods[0] + self._uniform()) % 1
            y = np.where(self._chance(0.04) & (y.min(1, keepdims=True) >= 0) & (phase < self._uniform(0.1, 0.55)), 0, y)
        unit = y.std(1, keepdims=True) * self._sizes(0.02, 0.7) + 1e-12
        y = np.where(self._chance(0.1), np.round(y / unit) * unit, y)
        changes = ~self._chance(0.025) | self._events(self._sizes(0.01, 0.4))
        y = np.take_along_axis(y, np.maximum.accumulate(self.time * changes, axis=1), axis=1)
        outages = np.maximum.accumulate(np.where(self._events(0.01 / self.cycle**0.5), self.time, -(10**9)), axis=1)
        blank = self._events(self._sizes(0.003, 0.2, 0.12)) | (
            self.time - outages < self._sizes(1, 4 * self.cycle, 0.08)
        )
        blank[:, 0] = False
        return np.where(blank, np.nan, y)

    def _of_kind(self, field: str) -> Floats:
        values = np.array([getattr(kind, field) for kind in KINDS.values()], float)[self.kinds]
        return values.reshape(self.count, -1)

    def _component(self, field: str) -> Floats:
        share, low, high = self._of_kind(field).T[..., None]
        return self._sizes(low, high, share)

    def _sizes(self, low: float | Floats, high: float | Floats, share: float | Floats = 1.0) -> Floats:
        """(series, 1), even on a log scale for a share of the series and zero for the others."""
        return np.asarray(low * (high / low) ** self._uniform() * self._chance(share))

    def _uniform(self, low: float = 0.0, high: float = 1.0) -> Floats:
        return self.random.uniform(low, high, (self.count, 1))

    def _chance(self, share: float | Floats) -> Mask:
        return np.asarray(self._uniform() < share)

    def _events(self, rate: float | Floats) -> Mask:
        return np.asarray(self.random.random((self.count, self.length), np.float32) < rate)

    def _innovations(self) -> Floats:
        """Normal, or with a share of three times the deviation, which gives heavy tails."""
        normal = self.random.standard_normal((self.count, self.length), np.float32)
        return np.asarray(normal * (1 + 2 * self._events(self._sizes(0.005, 0.08, 0.6))), np.float64)

    def _autoregress(self, shortest: float, longest: float, smooth: float = 0.0) -> Floats:
        """Of deviation one, with a memory of so many cycles. A smooth one has passed the filter twice."""
        memory = self._sizes(shortest, longest) * self.cycle
        size = 1 << int(np.ceil(np.log2(2 * self.length)))
        delay = np.exp(-2j * np.pi * np.fft.rfftfreq(size))
        response = 1 / (1 - np.exp(-1 / memory) * delay)
        if smooth:
            response /= 1 - np.exp(-1 / (memory * self._uniform(0.02, 0.5))) * self._chance(smooth) * delay
        response /= np.sqrt((np.abs(response) ** 2).mean(1, keepdims=True))
        white = np.fft.rfft(self.random.standard_normal((self.count, size)))
        return np.fft.irfft(white * response)[:, : self.length]
