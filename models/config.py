"""A model's config: its inputs and its shape, fixed before training. Every size in the library follows from it."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from tempocast.models.data.calendar import DAY, Calendar
from tempocast.models.data.holidays import NONE
from tempocast.models.data.seasonality import HARMONICS, SECONDS, Cycle
from tempocast.models.data.series import Column
from tempocast.models.settings import BackboneName, Foundation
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
PRETRAINED: tuple[BackboneName, ...] = ("tcn", "lstm", "hybrid")
# The default shape, which the pretrained networks have.
KERNEL_SIZE, CHANNELS, HEAD_WIDTH = 2, 32, 96
DEFAULT_LEVELS: dict[BackboneName, int] = {"tcn": 4, "hybrid": 2, "lstm-tcn": 2}


def receptive_field(kernel_size: int, levels: int) -> int:
    """1 + 2(k-1)Σd, for two convolutions at each of the dilations 1, 2, 4, ..."""
    return 1 + 2 * (kernel_size - 1) * ((1 << levels) - 1)


def encoded_width(column: Column) -> int:
    return 1 if column.categories is None else len(column.categories)


class SmoothingConfig(BaseModel):
    """The smoothers' constants. Each model stores its own, so new defaults change no trained one."""

    model_config = ConfigDict(frozen=True)

    base_period: int  # the steps that spans are counted in
    year: float  # the steps of the yearly wave; zero without one
    level_rates: tuple[float, float, float, float, float] = (1.0, 0.5, 0.2, 0.06, 0.02)
    profile_rates: tuple[float, float, float, float] = (1.0, 0.4, 0.08, 0.2)
    mean_spans: tuple[float, float, float, float, float] = (0.5, 1.5, 6.0, 24.0, 200.0)
    trend_spans: tuple[float, float, float] = (1.0, 4.0, 30.0)
    growth_spans: tuple[float, float] = (2.0, 30.0)
    warm_up: int = 8  # values seen before any can be an outlier
    outlier_factors: tuple[float, float] = (10.0, 3.0)  # on the largest deviation so far, and on the location
    clip: float = 2.5  # times the usual error: the most that one value teaches a profile

    @classmethod
    def suited_to(cls, calendar: Calendar, seasons: tuple[int, ...]) -> Self:
        year = SECONDS["year"] / calendar.step_seconds
        has_wave = seasons and 11 < year < 9000  # from months to hours
        return cls(base_period=min(max(seasons[0], 6), 48) if seasons else 8, year=year if has_wave else 0.0)


class FoundationConfig(BaseModel):
    """The foundation model's part in a forecast. Training fills in the last three fields."""

    model_config = ConfigDict(frozen=True)

    name: Foundation
    context: int  # the latest steps that it reads
    parameters: int
    width: int  # of a token
    hidden_width: int  # of the feed-forward layers
    digest: str = ""  # of its files, which are not stored with the model
    columns: tuple[str, ...] = ()  # the covariates that it reads
    weight: float = 0.0  # its share of the mix


class ModelConfig(Signature):
    architecture: BackboneName
    holidays: str | None  # "auto", a region, or none
    events: dict[str, tuple[str, ...]]
    seasons: tuple[int, ...]
    cycles: tuple[Cycle, ...]
    smoothing: SmoothingConfig = SmoothingConfig(base_period=8, year=0)
    kernel_size: int | None  # this and `levels` are None without convolutions
    levels: int | None
    channels: int
    head_width: int
    ensemble_size: int  # networks whose forecasts are averaged
    series_slots: int = 0  # the series of a small panel, which the model tells apart by their ids
    dropout: float
    floor: float | Literal["auto", "none"]
    cap: float | None
    foundation: FoundationConfig | None = None

    @property
    def cell(self) -> Cell | None:
        return next((stage for stage in STAGES[self.architecture] if stage != "tcn"), None)

    @property
    def receptive_field(self) -> int | None:
        return receptive_field(self.kernel_size, self.levels) if self.kernel_size and self.levels else None

    @property
    def is_pretrained(self) -> bool:
        """Whether a pretrained network has this shape."""
        shape = self.kernel_size or KERNEL_SIZE, self.levels, self.channels, self.head_width
        default = KERNEL_SIZE, DEFAULT_LEVELS.get(self.architecture), CHANNELS, HEAD_WIDTH
        return self.architecture in PRETRAINED and shape == default and len(self.seasons) <= 2

    @property
    def holiday_source(self) -> str:
        return self.holidays or NONE

    @property
    def has_holidays(self) -> bool:
        return self.holiday_source != NONE and self.calendar.step_seconds < 32 * DAY

    @property
    def event_width(self) -> int:
        return 3 * len(self.events)

    @property
    def effect_width(self) -> int:
        """The inputs that come from the effects: their sum, then the flags of holidays and events."""
        flags = self.has_holidays + self.event_width
        return flags + bool(flags or self.columns)

    @property
    def covariate_width(self) -> int:
        """Inputs in all: those from the effects, then of the known columns, then of the others."""
        return self.effect_width + sum(map(encoded_width, self.columns))

    @property
    def encoded_places(self) -> list[int]:
        """For each encoded input, the place of its column."""
        return [place for place, column in enumerate(self.columns) for _ in range(encoded_width(column))]

    @property
    def known_width(self) -> int:
        return self.effect_width + sum(map(encoded_width, self.known_columns))

    @property
    def calendar_width(self) -> int:
        return sum(2 * HARMONICS[cycle] for cycle in self.cycles)
