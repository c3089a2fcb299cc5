"""Finding the holidays that matter to a panel, one by one, and fitting their effects."""

from typing import NamedTuple

import numpy as np

from tempocast.models.config import ModelConfig
from tempocast.models.data import holidays
from tempocast.models.data.calendar import DAY, Calendar
from tempocast.models.data.holidays import AUTO, COMMON, EVERY, MAJOR, MOVING, HolidayTerm
from tempocast.models.data.seasonality import local_times, seasons_of
from tempocast.models.data.series import Floats, Integers
from tempocast.models.effects.grid import HighPass, deviations, linked
from tempocast.models.effects.layout import HOLIDAY_TERMS

# Standard errors that a term needs: among all common holidays, among a region's, and beside one that has been admitted.
FOUND, NAMED, NEIGHBOUR = 4.0, 2.7, 2.7
SEEN_ONCE = 3.5  # for a holiday that has come only once, and is a major one or the region's
WITHOUT_BEST_YEAR = 0.55  # the share of that evidence that must be left, so that one shock makes no holiday
WEEKLY = 0.88  # the most variation that may be left without the days of the week, if those are to count
FURTHEST = 9  # days from a holiday
POOLING = 1.0  # occurrences that the pooled effect counts for, in a series' own


class HolidayFit(NamedTuple):
    terms: list[HolidayTerm]
    values: Floats  # (1 + series, term), pooled first


def fit(config: ModelConfig, y: Floats, positions: Integers, *, is_multiplicative: bool) -> HolidayFit:
    """`y` is (series, time)."""
    calendar = config.calendar
    # One year's evidence counts only where the calendar is seen to matter: by a region, or by the days of the week.
    trusts_once = config.holidays != AUTO or _follows_weekdays(calendar, y[:, -3000:], is_multiplicative)
    if calendar.subdaily:
        calendar, y, positions = Calendar("D"), *_daily_means(calendar, y, positions)
    is_daily = calendar.step_seconds < 2 * DAY
    residuals, high_pass = linked(y, seasons_of(calendar), 21 if is_daily else 8, is_multiplicative=is_multiplicative)
    scales = deviations(residuals, high_pass)
    mean, overall = _panel_mean(residuals / scales, high_pass)
    search = _Search(config.holiday_source, calendar, positions, mean, overall, trusts_once=trusts_once)
    search.run(_candidates(config.holiday_source, calendar, positions, is_daily=is_daily), grows=is_daily)
    if not search.admitted:
        return HolidayFit([], np.zeros((1 + len(y), 0)))
    indicators = holidays.shares(calendar, config.holiday_source, tuple(search.admitted), positions)
    design = high_pass(np.broadcast_to(indicators, (len(y), *indicators.shape))) * np.isfinite(scales)[..., None]
    grams, products = design.transpose(0, 2, 1) @ design, np.einsum("stp,st->sp", design, residuals)
    # Factors are alike from series to series, and added effects are alike in each one's own deviations.
    units = np.ones_like(scales) if is_multiplicative else np.where(np.isfinite(scales), scales, 0)
    weights, identity = (
        (np.min(scales) / scales) ** 2 if is_multiplicative else np.isfinite(scales),
        np.eye(grams.shape[1]),
    )
    products = products * search.shrinkage() / np.where(units > 0, units, 1)
    pooled = np.linalg.solve(
        (grams * weights[..., None]).sum(axis=0) + 1e-3 * identity, (products * weights).sum(axis=0)
    )
    own = pooled + np.linalg.solve(grams + POOLING * identity, (products - grams @ pooled)[..., None])[..., 0]
    # An added effect can serve series that have no coefficients of their own only if it is that of the smallest.
    return HolidayFit(search.admitted, np.vstack([pooled * np.quantile(units, 0.1), own * units]))


def _panel_mean(residuals: Floats, high_pass: HighPass) -> tuple[Floats, HighPass]:
    """Series share their good and bad days, so the evidence is that of their mean. No few of them can move it far."""
    counts = high_pass.mask.sum(axis=0)
    if len(residuals) > 3:
        residuals = residuals.clip(*np.quantile(residuals, [0.15, 0.85], axis=0, method="nearest"))
    mean = (residuals * high_pass.mask).sum(axis=0) / np.sqrt(counts.clip(1) * max(counts.max(), 1))
    return mean, HighPass((counts > 0)[None], high_pass.window, high_pass.period)


def _follows_weekdays(calendar: Calendar, y: Floats, is_multiplicative: bool) -> bool:
    week = round(7 * DAY / calendar.step_seconds)
    if week not in (seasons := seasons_of(calendar)):
        return False
    shorter = seasons[: seasons.index(week)]
    left, before = (
        np.abs(linked(y, each, 3 * week, is_multiplicative=is_multiplicative)[0]).sum(axis=1)
        for each in ([*shorter, week], shorter)
    )
    return bool(np.median(left / (before + 1e-300)) < WEEKLY)


def _daily_means(calendar: Calendar, y: Floats, positions: Integers) -> tuple[Floats, Integers]:
    days = np.maximum.accumulate(local_times(calendar, positions).astype("datetime64[D]").astype(np.int64))
    distinct, starts = np.unique(days, return_index=True)
    sums, counts = (np.add.reduceat(each, starts, axis=1, dtype=float) for each in (np.nan_to_num(y), ~np.isnan(y)))
    is_whole = counts >= np.maximum(0.8 * np.median(counts, axis=1, keepdims=True), 1)
    return np.where(is_whole, sums / counts.clip(1), np.nan), distinct


def _candidates(source: str, calendar: Calendar, positions: Integers, *, is_daily: bool) -> list[HolidayTerm]:
    if source == AUTO:
        names = list(COMMON if is_daily else MOVING if calendar.step_seconds > 20 * DAY else MOVING | MAJOR)
    else:
        years = holidays.years_of(calendar, int(positions[0]), int(positions[-1]))
        names = list(dict.fromkeys(name for year in years for name in holidays.by_name(source, year)))
    spans = [(0, 0)] if is_daily else [(0, 0), (-7, -1), (1, 7)]
    return [HolidayTerm(name, *span) for name in names for span in spans]


class _Search:
    """Forward selection: the term with the most evidence enters, and the rest are tested on what it leaves."""

    def __init__(
        self, source: str, calendar: Calendar, positions: Integers, y: Floats, high_pass: HighPass, *, trusts_once: bool
    ) -> None:
        self.trusts_once = trusts_once
        self.source, self.calendar, self.positions, self.y, self.high_pass = source, calendar, positions, y, high_pass
        # Years turn in July, so that the days around New Year fall in one.
        years = (local_times(calendar, positions).astype("datetime64[M]").astype(np.int64) + 6) // 12
        self.year_starts = np.unique(years, return_index=True)[1]
        self.terms: list[HolidayTerm] = []
        self.admitted: list[HolidayTerm] = []
        self.columns, self.needed, self.years = np.zeros((len(y), 0)), np.zeros(0), np.zeros(0)
        self.basis = np.zeros((len(y), 0))
        self.strengths: list[float] = []

    def run(self, candidates: list[HolidayTerm], *, grows: bool) -> None:
        self._offer(candidates, FOUND if self.source == AUTO else NAMED)
        while len(self.admitted) < HOLIDAY_TERMS and self.terms and (best := self._best()) is not None:
            term, column = self.terms[best], self.columns[:, best]
            unit = column / np.linalg.norm(column)
            self.admitted.append(term)
            self.basis = np.column_stack([self.basis, unit])
            self.y, self.columns = self.y - unit * (unit @ self.y), self.columns - np.outer(unit, unit @ self.columns)
            if grows and abs(term.first) < (1 if term.name == EVERY else FURTHEST):
                days = (term.first - 1, term.first + 1)
                self._offer([HolidayTerm(term.name, day, day) for day in days], NEIGHBOUR)

    def shrinkage(self) -> Floats:
        """An effect that only just passed is likely to have been overestimated."""
        return 1 - 3 / np.square(self.strengths)

    def _offer(self, terms: list[HolidayTerm], needed: float) -> None:
        if not (terms := [term for term in terms if term not in self.terms]):
            return
        raw = holidays.indicators(self.calendar, self.source, tuple(terms), self.positions)
        columns = self.high_pass(raw[None])[0]
        years = (np.add.reduceat(raw * self.high_pass.mask.T, self.year_starts) > 0).sum(axis=0)
        once = [
            SEEN_ONCE if self.trusts_once and (self.source != AUTO or term.name in MAJOR) else np.inf for term in terms
        ]
        self.terms += terms
        self.columns = np.column_stack([self.columns, columns - self.basis @ (self.basis.T @ columns)])
        self.needed = np.append(self.needed, np.where(years > 1, needed, once))
        self.years = np.append(self.years, years)

    def _best(self) -> int | None:
        seen = np.abs(self.y[self.high_pass.mask[0]])
        if len(seen) < 20 + 2 * len(self.admitted) or not seen.any():
            return None
        deviation = max(1.25 * seen.mean(), 1e-3 * seen.max())
        products, squares = (
            np.add.reduceat(self.columns * each, self.year_starts) for each in (self.y[:, None], self.columns)
        )
        strength = products.sum(axis=0) / np.sqrt(squares.sum(axis=0) + 1e-9) / deviation
        others = (products.sum(axis=0) - products) / np.sqrt((squares.sum(axis=0) - squares).clip(0) + 1e-9) / deviation
        is_steady = (self.years < 2) | ((others * np.sign(strength)).min(axis=0) > WITHOUT_BEST_YEAR * self.needed)
        passes = (np.abs(strength) > self.needed) & is_steady & (squares.sum(axis=0) > 0.2)
        if not passes.any():
            return None
        best = int(np.argmax(np.abs(strength) * passes))
        self.strengths.append(float(strength[best]))
        return best
