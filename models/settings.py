"""What a user can choose about a model."""

import re
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ByteSize, ConfigDict, Field, FiniteFloat, model_validator

BackboneName = Literal["tcn", "lstm", "gru", "rnn", "hybrid", "lstm-tcn"]
Architecture = Literal[BackboneName, "auto"]
Quality = Literal["instant", "fast", "standard", "best"]
Foundation = Literal["chronos-2"]
Device = Literal["auto", "cpu", "cuda"]
Season = Annotated[int, Field(ge=2, le=20_000)]
Budget = Annotated[ByteSize, Field(gt=0, le=2**40)]
MOST_LEVELS = 12
DATES = re.compile(r"(\d{4}-\d\d-\d\d)(?:/(\d{4}-\d\d-\d\d))?")


def date_range(text: str) -> tuple[date, date]:
    """The first and last day of "2020-03-01/2020-05-31", or of a single date."""
    found = DATES.fullmatch(text)
    if not found or found[1] > (found[2] or found[1]):
        raise ValueError(f"{text!r} is not a date or a range of dates, such as 2020-03-01/2020-05-31")
    return date.fromisoformat(found[1]), date.fromisoformat(found[2] or found[1])


def _dates(text: str) -> str:
    date_range(text)
    return text


Dates = Annotated[str, AfterValidator(_dates)]
DatesOrColumn = Annotated[str, AfterValidator(lambda text: _dates(text) if DATES.match(text) else text)]


class ModelSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    horizon: int = Field(ge=1, le=10_000, description="Steps to forecast.")
    architecture: Architecture = Field("tcn", description="`hybrid` is a TCN, then an LSTM; `auto` picks one.")
    known: tuple[str, ...] = Field((), description="Columns whose future values are known, such as a price.")
    defaults: dict[str, FiniteFloat | str] = Field(
        {}, description='What stands in for a known column\'s missing future: a value, or "last".'
    )
    holidays: str | None = Field(
        "auto", max_length=40, description='"auto" finds them in the data. Or a country or region, "US-CA", or "none".'
    )
    events: dict[str, Annotated[tuple[Dates, ...], Field(min_length=1, max_length=1000)]] = Field(
        {}, max_length=16, description='Learn your own events, past and coming: {"fair": ["2026-05-01/2026-05-03"]}.'
    )
    exclude: tuple[DatesOrColumn, ...] = Field(
        (), max_length=1000, description="Treat as gaps: dates, ranges such as 2020-03-01/2020-05-31, or flag columns."
    )
    quality: Quality = Field(
        "standard", description="Trades training time for accuracy. `instant` takes a pretrained network as it is."
    )
    foundation: Foundation | None = Field(
        None, description="Mixes in this pretrained model of 478 MB. It needs the `foundation` extra."
    )
    seed: int = Field(0, ge=0, lt=2**32)
    device: Device = Field("auto", description="Where to train. Any model serves on the CPU.")
    memory_budget: Budget | None = Field(None, description='Bounds weights + one state + peak: bytes, or "64KB".')
    state_budget: Budget | None = Field(None, description="Bounds the bytes that one series keeps.")
    kernel_size: int | None = Field(None, ge=2, le=16, description="Taps of each convolution.")
    levels: int | None = Field(None, ge=1, le=MOST_LEVELS, description="Residual blocks; block i has dilation 2^i.")
    channels: int | None = Field(None, ge=1, le=512, description="Width of the backbone.")
    head_width: int | None = Field(None, ge=1, le=512, description="Width of the layers that make each step ahead.")
    dropout: float | None = Field(None, ge=0, le=0.9)
    seasons: tuple[Season, ...] | None = Field(None, max_length=4, description="Seasonal periods in steps; [] is none.")
    floor: FiniteFloat | Literal["auto", "none"] = Field(
        "auto", description="Lowest forecast. `auto` is zero for a series that has never been negative."
    )
    cap: FiniteFloat | None = Field(None, description="Highest forecast.")

    @model_validator(mode="after")
    def _floor_is_below_cap(self) -> Self:
        if self.cap is not None and not isinstance(self.floor, str) and self.floor >= self.cap:
            raise ValueError(f"floor ({self.floor}) must be below cap ({self.cap})")
        return self
