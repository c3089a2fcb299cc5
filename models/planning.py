"""From a user's settings and the data's extent to a blueprint."""

from dataclasses import dataclass

from tempocast.models.blueprint import STAGES, Blueprint
from tempocast.models.calendar import Calendar
from tempocast.models.covariates import MOST_CATEGORIES
from tempocast.models.errors import ModelError
from tempocast.models.seasons import default_cycles, default_seasons
from tempocast.models.series import Column
from tempocast.models.settings import ModelSettings


@dataclass(frozen=True)
class Extent:
    series: int = 1
    longest: int = 10**9  # steps; by default, long enough for every season
    points: int = 10**9


def plan(
    settings: ModelSettings, calendar: Calendar, columns: tuple[Column, ...] = (), extent: Extent | None = None
) -> Blueprint:
    longest = (extent or Extent()).longest
    architecture = "tcn" if settings.architecture == "auto" else settings.architecture
    stages = STAGES[architecture]
    known = tuple(dict.fromkeys(settings.known))
    seasons = default_seasons(calendar, longest) if settings.seasons is None else tuple(sorted(set(settings.seasons)))
    return Blueprint(
        architecture=architecture,
        horizon=settings.horizon,
        calendar=calendar,
        columns=_ordered(columns, known),
        known=known,
        seasons=seasons,
        cycles=default_cycles(calendar, longest),
        kernel_size=(settings.kernel_size or 2) if "tcn" in stages else None,
        levels=(settings.levels or _default_levels(len(stages), longest)) if "tcn" in stages else None,
        channels=settings.channels or 32,
        head_width=64,
        members=3 if settings.quality == "best" else 1,
        dropout=0.1 if settings.dropout is None else settings.dropout,
        floor=settings.floor,
        cap=settings.cap,
    )


def _default_levels(stages: int, longest: int) -> int:
    """63 steps for a TCN alone and 7 beside a recurrent layer, but not beyond the history."""
    return max(min(5 if stages == 1 else 2, longest.bit_length() - 2), 2)


def _ordered(columns: tuple[Column, ...], known: tuple[str, ...]) -> tuple[Column, ...]:
    by_name = {
        column.name: Column(column.name, column.categories and column.categories[:MOST_CATEGORIES])
        for column in columns
    }
    if absent := [name for name in known if name not in by_name]:
        choices = f"choose from {list(by_name)}" if by_name else "it has no covariate columns"
        raise ModelError(f"`known` names {absent}, which the dataset does not have: {choices}")
    return (*[by_name.pop(name) for name in known], *by_name.values())
