"""The model card: all that is stored with a model's weights, as JSON.

A change to these fields, or to what a stored model computes from them, is a new format: see `artifact.formats`.
"""

from typing import Final, Literal

from pydantic import BaseModel

from tempocast.models.config import ModelConfig
from tempocast.models.data.holidays import HolidayTerm
from tempocast.models.signature import Signature
from tempocast.models.sizing import memory

FORMAT: Final = 2
SHORT_HISTORIES = (1, 2, 4, 8, 16, 32)  # values seen, at which intervals have a calibration of their own


class Errors(BaseModel):
    sql: float  # scaled quantile loss
    mase: float
    coverage: float  # of the 80% interval


class Scores(Errors):
    """Errors on held-out rows, beside those of the baseline."""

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
    peak_bytes: int
    series: int
    points: int
    through: int  # the calendar position of the last value trained on


class GateResult(BaseModel):
    """Whether a model may replace the incumbent, which is the one that served when it was trained."""

    accepted: bool
    reason: str
    sql: float | None = None
    incumbent_sql: float | None = None
    windows: int = 0


class Note(BaseModel):
    topic: Literal["scores", "bounds", "inputs", "receptive_field"]
    text: str


class ModelCard(BaseModel):
    format: int = FORMAT  # the card of an earlier format is a subclass, with sizes of its own
    config: ModelConfig
    moments: list[tuple[float, float]]  # mean and deviation of each encoded covariate
    holiday_terms: list[HolidayTerm] = []  # in the order of their coefficients
    series: list[str] = []  # the ids that fill the config's `series_slots`
    member_weights: list[float] = [1.0]
    interval_scale: float = 1.0  # from calibration: the factor on each quantile's distance from the median
    short_scales: list[float] = [1.0] * len(SHORT_HISTORIES)  # a further factor, for each of SHORT_HISTORIES
    scores: Scores | None = None
    gate_result: GateResult | None = None
    notes: list[Note] = []
    training: TrainingStats | None = None

    @property
    def signature(self) -> Signature:
        return self.config

    @property
    def read_columns(self) -> set[str]:
        """The columns that the network reads. A deviation of zero keeps the others from it."""
        pairs = zip(self.config.encoded_places, self.moments, strict=True)
        return {self.config.columns[place].name for place, (_, deviation) in pairs if deviation}

    @property
    def parameters(self) -> int:
        return memory.parameters(self.config)

    def memory(self, series: int) -> memory.Memory:
        return memory.report(self.config, series)
