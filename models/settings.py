"""What a user can choose about a model."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ByteSize, ConfigDict, Field, FiniteFloat, model_validator

Backbone = Literal["tcn", "lstm", "gru", "rnn", "hybrid", "lstm-tcn"]
Architecture = Literal[Backbone, "auto"]
Quality = Literal["fast", "standard", "best"]
Device = Literal["auto", "cpu", "cuda"]
Season = Annotated[int, Field(ge=2, le=20_000)]
Budget = Annotated[ByteSize, Field(gt=0, le=2**40)]
MOST_LEVELS = 12


class ModelSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    horizon: int = Field(ge=1, le=10_000, description="Steps to forecast.")
    architecture: Architecture = Field("tcn", description="`hybrid` is a TCN, then an LSTM; `auto` picks one.")
    known: tuple[str, ...] = Field((), description="Columns whose future values are known, such as a price.")
    quality: Quality = Field("standard", description="Trades training time for accuracy.")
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
