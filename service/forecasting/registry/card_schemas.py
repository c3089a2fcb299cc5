"""What the API shows of a model card. These names are fixed, whatever the card's stored format."""

from typing import Literal, Self

from pydantic import BaseModel, Field

from tempocast.models.card import GateResult, ModelCard
from tempocast.models.data.calendar import Calendar
from tempocast.models.data.seasonality import Cycle
from tempocast.models.data.series import Column
from tempocast.models.settings import BackboneName
from tempocast.service.forecasting.schemas import View


class Blueprint(BaseModel):
    """The settings as training resolved them."""

    architecture: BackboneName
    horizon: int
    calendar: Calendar
    columns: tuple[Column, ...]
    known: tuple[str, ...]
    holidays: str | None
    events: dict[str, tuple[str, ...]]
    exclude: tuple[str, ...]
    seasons: tuple[int, ...]
    cycles: tuple[Cycle, ...]
    kernel_size: int | None
    levels: int | None
    channels: int
    head_width: int
    members: int = Field(description="Networks whose forecasts are averaged.")
    dropout: float
    floor: float | Literal["auto", "none"]
    cap: float | None


class BaselineScores(View):
    sql: float = Field(description="Scaled quantile loss over the nine deciles; lower is better.")
    mase: float = Field(description="Absolute error of the median, over the series' seasonal-naive error in training.")
    coverage: float = Field(description="Share of values inside the 80% interval.")


class HeldOutScores(BaselineScores):
    """Errors on the latest rows, made before the model had trained on them."""

    seasonal_naive: BaselineScores
    series: int
    windows: int


class TrainingSummary(View):
    device: str
    steps: int
    seconds: float
    peak_bytes: int = Field(description="Tensors at the height of a step: features, weights, optimiser, activations.")
    series: int
    points: int
    through: int = Field(description="The calendar position of the last value trained on.")


class Verdict(BaseModel):
    """Whether a version may replace the one that served when it was trained."""

    accepted: bool
    reason: str
    sql: float | None = None
    rival_sql: float | None = Field(None, description="The `sql` of the version that was serving.")
    windows: int = 0

    @classmethod
    def of(cls, result: GateResult) -> Self:
        return cls.model_validate(dict(result) | {"rival_sql": result.incumbent_sql})


class CardSummary(BaseModel):
    format: int = Field(description="The model format that it is stored in.")
    blueprint: Blueprint
    moments: list[tuple[float, float]] = Field(description="Mean and deviation of each encoded covariate.")
    widening: float = Field(description="Calibration: the factor on each quantile's distance from the median.")
    scores: HeldOutScores | None
    verdict: Verdict | None
    notes: list[str]
    training: TrainingSummary | None


def summarise(card: ModelCard) -> CardSummary:
    renamed = {
        "blueprint": dict(card.config) | {"members": card.config.ensemble_size},
        "widening": card.interval_scale,
        "verdict": card.gate_result and Verdict.of(card.gate_result),
        "notes": [note.text for note in card.notes],
    }
    return CardSummary.model_validate(dict(card) | renamed)
