"""What a comparison trains, and its results as a table. The server and the command line share both."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import BaseModel, ByteSize, ConfigDict, Field

from tempocast.models.card import ModelCard
from tempocast.models.data.stats import DatasetStats
from tempocast.models.errors import ModelError
from tempocast.models.evaluation import comparison
from tempocast.models.evaluation.comparison import Basis, ComparisonEntry
from tempocast.models.evaluation.split import shortest_history
from tempocast.models.settings import BackboneName, Foundation, ModelSettings
from tempocast.service.ingest.schema import DatasetSchema


class ComparisonSpec(BaseModel):
    model_config = ConfigDict(extra="forbid")

    architectures: tuple[BackboneName, ...] = Field(("tcn", "lstm", "gru", "hybrid"), min_length=1, max_length=6)
    basis: Basis = Field("state", description="What is equal: bytes of state, total bytes, or parameters.")
    sizes: tuple[Annotated[ByteSize, Field(gt=0, le=2**40)], ...] = Field(
        (), max_length=8, description='Bytes, "4KB", or numbers of parameters. The default is three usual sizes.'
    )
    seeds: int = Field(3, ge=1, le=10, description="Trainings of each entry, with seeds that count up from `seed`.")


class LeaderboardRow(BaseModel):
    """An entry, over those of its trials that have succeeded. The results are null until one has."""

    entry: int
    architecture: BackboneName
    size: int = Field(description="What it was allowed, in the unit of the basis.")
    used: int = Field(description="What it takes, in the same unit.")
    trials: int
    pareto: bool = Field(False, description="No other entry is as small and as good, and better in one of the two.")
    sql: float | None = Field(None, description="Scaled quantile loss on held-out rows, the mean over seeds.")
    sql_spread: float | None = Field(None, description="Its standard deviation over seeds.")
    relative_sql: float | None = Field(None, description="`sql` over seasonal naive's.")
    mase: float | None = None
    coverage: float | None = None
    receptive_field: int | None = None
    state_bytes: int | None = None
    weights_bytes: int | None = None
    total_bytes: int | None = None
    parameters: int | None = None
    training_seconds: float | None = None
    training_peak_bytes: int | None = None
    channels: int | None
    levels: int | None
    foundation: Foundation | None = Field(description="The foundation model that is mixed with the network.")


def entries(
    settings: ModelSettings, spec: ComparisonSpec, schema: DatasetSchema, stats: DatasetStats
) -> list[ComparisonEntry]:
    if settings.architecture != "tcn":
        raise ModelError("A comparison takes `architectures` in place of `architecture`.")
    if stats.longest < (needed := shortest_history(settings.horizon)):
        raise ModelError(
            f"A comparison holds out rows, which takes series of {needed} steps, and the longest has "
            f"{stats.longest}. Shorten the horizon."
        )
    sizes = [int(size) for size in spec.sizes]
    return comparison.entries(settings, spec.architectures, spec.basis, sizes, schema.calendar, schema.columns, stats)


def trials(entry: ComparisonEntry, spec: ComparisonSpec) -> list[ModelSettings]:
    seeds = ((entry.settings.seed + offset) % 2**32 for offset in range(spec.seeds))
    return [entry.settings.model_copy(update={"seed": seed}) for seed in seeds]


def table(
    entries: Sequence[ComparisonEntry], cards: Sequence[Sequence[ModelCard]], series: int
) -> list[LeaderboardRow]:
    rows = []
    for number, (entry, own) in enumerate(zip(entries, cards, strict=True), 1):
        results = dict(comparison.result(own)) | dict(own[0].memory(series)) if own else {}
        shape = dict(entry.settings) | dict(entry)
        rows.append(LeaderboardRow.model_validate(shape | results | {"entry": number, "trials": len(own)}))
    scored = [(row, (row.used, row.sql)) for row in rows if row.sql is not None]
    for (row, _), is_on_front in zip(scored, comparison.pareto_front([point for _, point in scored]), strict=True):
        row.pareto = is_on_front
    return rows
