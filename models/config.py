"""The shape of a model, fixed before training. Every size in the library follows from it."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from tempocast.models.data.calendar import Calendar
from tempocast.models.data.seasonality import HARMONICS, Cycle
from tempocast.models.data.series import Column
from tempocast.models.settings import BackboneName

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


class ModelConfig(BaseModel):
    model_config = ConfigDict(frozen=True)

    architecture: BackboneName
    horizon: int
    calendar: Calendar
    columns: tuple[Column, ...]  # the known ones first
    known: tuple[str, ...]
    holidays: str | None
    events: dict[str, tuple[str, ...]]
    exclude: tuple[str, ...]
    seasons: tuple[int, ...]
    cycles: tuple[Cycle, ...]
    kernel_size: int | None  # this and `levels` are None without convolutions
    levels: int | None
    channels: int
    head_width: int
    members: int  # networks whose forecasts are averaged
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
    def known_columns(self) -> tuple[Column, ...]:
        return self.columns[: len(self.known)]

    @property
    def occasion_width(self) -> int:
        return 3 * (bool(self.holidays) + len(self.events))

    @property
    def covariate_width(self) -> int:
        """Inputs in all: those of holidays and events, then of the known columns, then of the others."""
        return self.occasion_width + sum(map(encoded_width, self.columns))

    @property
    def known_width(self) -> int:
        return self.occasion_width + sum(map(encoded_width, self.known_columns))

    @property
    def calendar_width(self) -> int:
        return sum(2 * HARMONICS[cycle] for cycle in self.cycles)

    @property
    def pace(self) -> int:
        """The number of steps that the smoothers' speeds are counted in."""
        return min(max(self.seasons[0], 6), 48) if self.seasons else 8
