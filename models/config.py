"""A model's config: its inputs and its shape, fixed before training. Every size in the library follows from it."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from tempocast.models.data.events import Event
from tempocast.models.data.seasonality import HARMONICS, Cycle
from tempocast.models.data.series import Column
from tempocast.models.settings import BackboneName
from tempocast.models.signature import Signature

Cell = Literal["lstm", "gru", "rnn"]
STAGES: dict[BackboneName, tuple[Literal["tcn", Cell], ...]] = {
    "tcn": ("tcn",),
    "lstm": ("lstm",),
    "gru": ("gru",),
    "rnn": ("rnn",),
    "hybrid": ("tcn", "lstm"),
    "lstm-tcn": ("lstm", "tcn"),
}


def receptive_field(kernel_size: int, levels: int) -> int:
    """1 + 2(k-1)Σd, for two convolutions at each of the dilations 1, 2, 4, ..."""
    return 1 + 2 * (kernel_size - 1) * ((1 << levels) - 1)


def encoded_width(column: Column) -> int:
    return 1 if column.categories is None else len(column.categories)


class SmoothingConfig(BaseModel):
    """The smoothers' constants. Each model stores its own, so new defaults change no trained one."""

    model_config = ConfigDict(frozen=True)

    base_period: int  # the steps that spans are counted in
    level_rates: tuple[float, float, float, float, float] = (1.0, 0.5, 0.2, 0.06, 0.02)
    profile_rates: tuple[float, float, float, float] = (1.0, 0.45, 0.12, 0.2)
    mean_spans: tuple[float, float, float] = (1.0, 3.0, 12.0)
    trend_spans: tuple[float, float, float] = (1.0, 4.0, 30.0)
    warm_up: int = 8  # values seen before any can be an outlier
    outlier_factors: tuple[float, float] = (10.0, 3.0)  # on the largest deviation so far, and on the location

    @classmethod
    def for_seasons(cls, seasons: tuple[int, ...]) -> Self:
        return cls(base_period=min(max(seasons[0], 6), 48) if seasons else 8)


class ModelConfig(Signature):
    architecture: BackboneName
    holidays: str | None
    events: dict[str, tuple[str, ...]]
    seasons: tuple[int, ...]
    cycles: tuple[Cycle, ...]
    smoothing: SmoothingConfig
    kernel_size: int | None  # this and `levels` are None without convolutions
    levels: int | None
    channels: int
    head_width: int
    ensemble_size: int  # networks whose forecasts are averaged
    dropout: float
    floor: float | Literal["auto", "none"]
    cap: float | None

    @property
    def cell(self) -> Cell | None:
        return next((stage for stage in STAGES[self.architecture] if stage != "tcn"), None)

    @property
    def receptive_field(self) -> int | None:
        return receptive_field(self.kernel_size, self.levels) if self.kernel_size and self.levels else None

    @property
    def all_events(self) -> tuple[Event, ...]:
        return *([self.holidays] if self.holidays else []), *self.events.values()

    @property
    def event_width(self) -> int:
        return 3 * len(self.all_events)

    @property
    def covariate_width(self) -> int:
        """Inputs in all: those of holidays and events, then of the known columns, then of the others."""
        return self.event_width + sum(map(encoded_width, self.columns))

    @property
    def known_width(self) -> int:
        return self.event_width + sum(map(encoded_width, self.known_columns))

    @property
    def calendar_width(self) -> int:
        return sum(2 * HARMONICS[cycle] for cycle in self.cycles)
