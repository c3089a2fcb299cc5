"""Fitting all effects of a panel: known columns and events first, then holidays, then lags. Evidence admits each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tempocast.models import encoding
from tempocast.models.config import ModelConfig
from tempocast.models.data import events
from tempocast.models.data.calendar import DAY
from tempocast.models.data.series import Floats, Integers, Series
from tempocast.models.effects import curves, holidays, lags, layout
from tempocast.models.effects.apply import Effects
from tempocast.models.effects.grid import HighPass, linked, stacked

CELLS = 60_000  # that the regression reads; holidays need whole years, and read more
HOLIDAY_CELLS = 400_000
DESIGN_CELLS = 4_000_000
MOST_LEADERS = 4
FEWEST_ROWS = 12
KNOWN = 10**6  # the lead of a known column


@dataclass(frozen=True)
class _Sample:
    """Some series over the latest positions, as (series, time)."""

    rows: Integers  # of the coefficients
    positions: Integers
    y: Floats
    covariates: Floats

    @classmethod
    def of(cls, effects: Effects, series: Sequence[Series], through: int, cells: int, wanted: int) -> "_Sample":
        """All series of a small panel, and of a large one as many as leave each the `wanted` length."""
        longest = through + 1 - min(one.start for one in series)
        if not effects.series:
            series = [one for one in series if one.stop > through + 1 - wanted] or series
            series = series[:: -(-len(series) * min(wanted, longest) // cells)]
        start = through + 1 - min(longest, max(cells // len(series), FEWEST_ROWS))
        rows = np.array([effects.row_of(one.name) for one in series])
        return cls(rows, np.arange(start, through + 1), *stacked(series, start, through + 1))

    def without(self, effects: Effects) -> tuple["_Sample", Floats]:
        """With the effects fitted so far taken out, and those effects."""
        count, length = self.y.shape
        states = effects.empty(count)
        states["row"] = self.rows
        flat = self.y.ravel(), self.covariates.reshape(count * length, -1), np.tile(self.positions, count)
        removed = effects.remove(states, *flat, np.full(count, length))
        return replace(self, y=removed.y.reshape(count, length)), removed.effect.reshape(count, length)


def fit(config: ModelConfig, series: Sequence[Series], through: int, ids: Sequence[str]) -> tuple[Effects, set[str]]:
    """From aligned series up to a position: the effects, and the past covariates that are related to the target."""
    effects = Effects.none(config, ids)
    series = [one for one in series if one.start + FEWEST_ROWS <= through + 1 and one.stop > one.start]
    if not series or not (config.effect_width or config.series_slots):
        return effects, set()
    window = layout.window(config)
    cells = min(CELLS, DESIGN_CELLS // (1 + config.covariate_width + layout.KNOTS * len(config.known)))
    sample = _Sample.of(effects, series, through, cells, 10 * window)
    lowest = np.nanmin(sample.y, axis=1, initial=np.inf)
    effects.coefficients["is_multiplicative"] = (lowest >= 0).mean() >= (1 if ids else 0.9)
    if config.known or config.events:
        _fit_columns(effects, sample, window)
    if config.has_holidays:
        year = round(366 * DAY / config.calendar.step_seconds)
        _fit_holidays(
            effects, _Sample.of(effects, series, through, min(HOLIDAY_CELLS, 12 * year * len(series)), 6 * year)
        )
    related = _fit_lags(effects, sample, window) if config.columns else set()
    if config.leaders:
        _fit_leaders(effects, sample, window)
    effect, rows = sample.without(effects)[1], effects.coefficients["rows"]
    rows["size"] = np.abs(effect).max() and np.abs(effect).max() * (effect / np.abs(effect).max()).std()
    if ids and not effects.is_multiplicative:
        rows["size"][sample.rows] = 1.25 * np.abs(effect).mean(axis=1)
    return effects, related


def find_leaders(config: ModelConfig, series: Sequence[Series], through: int, ids: Sequence[str]) -> tuple[str, ...]:
    """The few series of a small panel that most clearly move before others."""
    sample, window = _Sample.of(Effects.none(config, ids), series, through, CELLS, 0), layout.window(config)
    target, high_pass = linked(sample.y, config.seasons, window, is_multiplicative=False)
    whole = HighPass(np.atleast_2d(high_pass.mask.any(axis=0)), window=high_pass.window, period=high_pass.period)
    sources, votes = lags.Sources(sample.y.T[None], whole), Counter[str]()
    for index, own in enumerate(target):
        leads = -1 * (np.arange(len(series)) == index)
        for each in sources.leading(own[None], leads, config.horizon, layout.longest_lag(config), 1):
            votes[ids[each.source]] += 1
    return tuple(name for name, _ in votes.most_common(MOST_LEADERS))


def _store(effects: Effects, field: str, sample: _Sample, values: Floats) -> None:
    """`values` holds the pooled row first. A series that the sample lacks takes that."""
    stored = effects.coefficients["rows"][field][:, : values.shape[1]]
    stored[:] = values[0]
    if effects.series:
        stored[sample.rows] = values[-len(sample.rows) :]
        stored[0] = values[0]


def _fit_columns(effects: Effects, sample: _Sample, window: int) -> None:
    config, coefficients = effects.config, effects.coefficients
    flags = events.inputs(config.calendar, tuple(config.events.values()), sample.positions)

    def attempt(is_multiplicative: bool) -> tuple[curves.CurveFit, list[curves.Term], bool]:
        terms = []
        for place, column in enumerate(config.known_columns):
            x = sample.covariates[..., place]
            if column.categories is None:
                terms.append(curves.curve(x, may_be_log=is_multiplicative))
            else:
                terms.append(curves.Term(encoding.encode(x[..., None], (column,))))
        terms += [curves.Term(np.broadcast_to(flag[:, None], (*sample.y.shape, 1))) for flag in flags.T]
        target, high_pass = linked(sample.y, config.seasons, window, is_multiplicative=is_multiplicative)
        return curves.fit(target, terms, high_pass, by_series=bool(effects.series)), terms, is_multiplicative

    attempts = [attempt(effects.is_multiplicative)]
    # In a large panel the series' units differ, so only factors can be pooled.
    if effects.is_multiplicative and (effects.series or len(sample.y) == 1):
        attempts.append(attempt(False))
        # No factor makes sales of zeros, as for an item that sells only on promotion.
        if attempts[1][0].explained > 0.5 and np.median(sample.y[~np.isnan(sample.y)]) == 0:
            del attempts[0]
    found, terms, coefficients["is_multiplicative"] = max(attempts, key=lambda each: each[0].explained + 0.02 * each[2])
    count = len(config.known)
    for place, term in enumerate(terms[:count]):
        if term.knots is not None:
            coefficients["curves"][place] = term.knots, term.is_log
    for field, parts in {"values": found.values[:count], "events": found.values[count:]}.items():
        if parts:
            _store(effects, field, sample, np.concatenate(parts, axis=1))


def _fit_holidays(effects: Effects, sample: _Sample) -> None:
    y = sample.without(effects)[0].y
    found = holidays.fit(effects.config, y, sample.positions, is_multiplicative=effects.is_multiplicative)
    effects.holiday_terms = found.terms
    _store(effects, "holidays", sample, found.values)


def _fit_lags(effects: Effects, sample: _Sample, window: int) -> set[str]:
    config, rows = effects.config, effects.coefficients["rows"]
    y, longest = sample.without(effects)[0].y, layout.longest_lag(config)
    target, high_pass = linked(y, config.seasons, window, is_multiplicative=effects.is_multiplicative)
    owners = config.encoded_places
    sources = lags.Sources(encoding.encode(sample.covariates[..., : len(config.columns)], config.columns), high_pass)
    strengths = np.abs(sources.correlations(target, longest)[1]).max(axis=0)
    related = {config.columns[owner].name for owner, each in zip(owners, strengths, strict=True) if each > lags.RELATED}
    leads = [
        -1
        if column.categories is not None
        else KNOWN
        if column.name in config.known
        else config.leads.get(column.name, 0)
        for column in map(config.columns.__getitem__, owners)
    ]
    found = sources.leading(target, np.array(leads), config.horizon, longest, layout.lag_slots(config))
    for slot, each in enumerate(found):
        rows["lag_sources"][:, slot] = owners[each.source], each.lag, each.persistence, each.mean, each.deviation
        rows["lags"][:, slot] = each.coefficient
    return related


def _fit_leaders(effects: Effects, sample: _Sample, window: int) -> None:
    """Series by series, into the slots that its own columns have left."""
    config, first = effects.config, len(effects.config.columns)
    y = sample.without(effects)[0].y
    target, high_pass = linked(y, config.seasons, window, is_multiplicative=effects.is_multiplicative)
    for index, row in enumerate(sample.rows.tolist()):
        own, mask = effects.coefficients["rows"][row], high_pass.mask[index, None]
        sources = lags.Sources(sample.covariates[index, None, :, first:], replace(high_pass, mask=mask))
        leads = np.array([-1 * (effects.row_of(name) == row) for name in config.leaders])
        free = np.flatnonzero(own["lags"] == 0)
        found = sources.leading(target[index, None], leads, config.horizon, layout.longest_lag(config), len(free))
        for slot, each in zip(free, found, strict=False):
            own["lag_sources"][slot] = first + each.source, each.lag, each.persistence, each.mean, each.deviation
            own["lags"][slot] = each.coefficient
