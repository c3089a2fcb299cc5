"""What a user should know about a trained model, in plain words."""

from collections.abc import Iterable, Iterator

import numpy as np

from tempocast.models.card import ModelCard, Note
from tempocast.models.config import ModelConfig
from tempocast.models.data import holidays
from tempocast.models.effects.apply import Effects
from tempocast.models.effects.layout import value_widths
from tempocast.models.encoding import is_static
from tempocast.models.evaluation.split import shortest_history
from tempocast.models.training.prepare import TrainingData

MOST_NAMES = 12


def notes(card: ModelCard, effects: Effects, data: TrainingData) -> list[Note]:
    inputs = (*_on_columns(card, effects, data), *_on_lags(effects), *_on_holidays(effects, data))
    return [
        *(Note(topic="scores", text=text) for text in _on_scores(card)),
        *(Note(topic="bounds", text=text) for text in _on_bounds(card.config)),
        *(Note(topic="inputs", text=text) for text in inputs),
        *(Note(topic="receptive_field", text=text) for text in _on_receptive_field(card.config, data.stats.longest)),
        *_on_foundation(card.config),
    ]


def _listed(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = len(distinct) - MOST_NAMES
    return ", ".join(distinct[:MOST_NAMES]) + (f" and {more} more" if more > 0 else "")


def _on_scores(card: ModelCard) -> Iterator[str]:
    if card.scores is None:
        yield (
            f"There are no scores: holding rows out needs series of {shortest_history(card.config.horizon)} steps or "
            "more, whose values vary. The intervals are not calibrated on this data."
        )
    elif card.scores.sql > card.scores.seasonal_naive.sql:
        yield "On the held-out rows this model did worse than repeating the last season."


def _on_bounds(config: ModelConfig) -> Iterator[str]:
    if config.floor == "auto":
        yield "A series that has never been negative is forecast at zero or above; `floor` overrides this."


def _on_columns(card: ModelCard, effects: Effects, data: TrainingData) -> Iterator[str]:
    config, rows = card.config, effects.coefficients["rows"]
    is_read = card.read_columns
    values = np.split(rows["values"], np.cumsum(value_widths(config)), axis=1)
    lagged = set(rows["lag_sources"]["column"][rows["lags"] != 0].tolist())
    how = "multiply" if effects.is_multiplicative else "add to"
    groups: dict[str, list[str]] = {}
    for place, column in enumerate(config.columns):
        is_known = place < len(config.known)
        if is_known and values[place].any():
            text = f"These known columns have fitted effects, which {how} the forecast"
        elif place in lagged:
            continue
        elif is_static(data.series, place):
            unvaried = "These columns never varied beside the target, so they have no effect"
            text = "These columns are taken as attributes of their series" if column.name in is_read else unvaried
        elif is_known:
            text = "These known columns showed no clear effect, so they change the forecast little or not at all"
        elif column.name in is_read:
            text = "These past covariates move with the target, and a trained network reads them"
        else:
            text = "These past covariates showed no link to the target, and are left out"
        groups.setdefault(text, []).append(column.name)
    yield from (f"{text}: {_listed(names)}." for text, names in groups.items())
    by_event = np.abs(rows["events"]).sum(axis=0).reshape(-1, 3).sum(axis=1)
    if faint := [name for name, has_effect in zip(config.events, by_event, strict=True) if not has_effect]:
        yield f"These events showed no clear effect: {_listed(faint)}."


def _on_lags(effects: Effects) -> Iterator[str]:
    config, rows = effects.config, effects.coefficients["rows"]
    pairs = []
    for row, slot in np.argwhere(rows["lags"]).tolist():
        place, lag = (int(rows["lag_sources"][row, slot][field]) for field in ("column", "lag"))
        name = [*(column.name for column in config.columns), *config.leaders][place]
        relation = f"follows {name} by {config.calendar.span(lag)}" if lag else f"moves with {name}"
        if place >= len(config.columns):
            pairs.append(f"{effects.series[row - 1]} {relation}")
        elif row == 0 and name in config.leads:
            yield f"The target {relation}, whose values run {config.calendar.span(config.leads[name])} past its own."
        elif row == 0:
            yield f"The target {relation}."
    if pairs:
        yield f"Some series are forecast from others: {_listed(pairs)}."


def _on_holidays(effects: Effects, data: TrainingData) -> Iterator[str]:
    config = effects.config
    if effects.holiday_terms:
        yield f"These holidays have fitted effects: {_listed(term.name for term in effects.holiday_terms)}."
    if config.holidays in (None, holidays.AUTO, holidays.NONE):
        return
    if not effects.holiday_terms:
        yield f"No holiday of {config.holidays} showed a clear effect."
    years = holidays.years_of(config.calendar, min(one.start for one in data.series), data.through + config.horizon)
    if uncovered := [year for year in years if not holidays.dates_of(config.holiday_source, holidays.EVERY, year)]:
        yield (
            f"The holidays of {config.holidays} are not known for {_listed(map(str, uncovered))}, so none "
            "is used there. `events` takes dates of your own."
        )


def _on_receptive_field(config: ModelConfig, longest: int) -> Iterator[str]:
    if config.is_pretrained or not (field := config.receptive_field):  # the default shape is no choice of the user's
        return
    if missed := [season for season in config.seasons if season > field]:
        carrier = "the smoothers and the recurrent state" if config.cell else "only the smoothers"
        yield f"The receptive field ({field} steps) is shorter than the season of {missed[0]}: {carrier} carry it."
    if field > longest:
        yield (
            f"The receptive field ({field} steps) is longer than the history ({longest}): "
            "fewer `levels` would save memory."
        )


def _on_foundation(config: ModelConfig) -> Iterator[Note]:
    if foundation := config.foundation:
        name, weight = foundation.name.capitalize(), foundation.weight
        text = (
            f"The forecast is a mix: {name} has a weight of {weight:.0%}, and the {config.architecture} has "
            f"{1 - weight:.0%}. {name} reads up to {foundation.context} past steps of the target"
        )
        text += f" and of these columns: {_listed(foundation.columns)}." if foundation.columns else "."
        yield Note(topic="inputs", text=text)
        text = f"The receptive field and the lookback are those of the {config.architecture} alone, without {name}."
        yield Note(topic="receptive_field", text=text)
