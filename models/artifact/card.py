"""All that is stored with a model's weights, as JSON."""

from typing import Literal

from pydantic import BaseModel, Field

from tempocast.models.config import ModelConfig


class Errors(BaseModel):
    sql: float = Field(description="Scaled quantile loss over the nine deciles; lower is better.")
    mase: float = Field(description="Absolute error of the median, over the series' seasonal-naive error in training.")
    coverage: float = Field(description="Share of values inside the 80% interval.")


class Scores(Errors):
    """Errors on the latest rows, made before the model had trained on them."""

    seasonal_naive: Errors
    series: int
    windows: int

    @property
    def relative_sql(self) -> float | None:
        return self.sql / self.seasonal_naive.sql if self.seasonal_naive.sql else None


class TrainingStats(BaseModel):
    device: str
    steps: int
    seconds: float
    peak_bytes: int = Field(
        description="Tensors at the height of a step: pooled rows, weights, optimiser, activations."
    )
    series: int
    points: int
    through: int = Field(description="The calendar position of the last value trained on.")


class GateResult(BaseModel):
    """Whether a model may replace the one that served when it was trained."""

    accepted: bool
    reason: str
    sql: float | None = None
    rival_sql: float | None = None
    windows: int = 0


class ModelCard(BaseModel):
    format: Literal[1] = 1
    blueprint: ModelConfig
    moments: list[tuple[float, float]] = Field(description="Mean and deviation of each encoded covariate.")
    widening: float = Field(1.0, description="Calibration: the factor on each quantile's distance from the median.")
    scores: Scores | None = None
    verdict: GateResult | None = None
    notes: list[str] = []
    training: TrainingStats | None = None
