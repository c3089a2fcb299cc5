"""A stored dataset or version, as the library's objects."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from tempocast.models.artifact.card import ModelCard
from tempocast.models.data.series import Series
from tempocast.service.batching import blocks
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.datasets import diff
from tempocast.service.ingest.schema import DatasetSchema
from tempocast.service.store import catalog, chunks, versions
from tempocast.service.store.catalog import SeriesEntry
from tempocast.service.store.chunks import Span
from tempocast.service.store.rows import DatasetRow, VersionRow

if TYPE_CHECKING:
    from tempocast.models.forecaster import Forecaster

_parse_schema = lru_cache(maxsize=256)(DatasetSchema.model_validate_json)


def schema(dataset: DatasetRow) -> DatasetSchema:
    return _parse_schema(dataset.schema_json)


def rows(connection: Connection, dataset: DatasetRow, spans: list[Span]) -> list[Series]:
    return chunks.read(connection, dataset.generation_id, spans, covariates=len(schema(dataset).columns))


def whole(
    connection: Connection, dataset: DatasetRow, entries: Iterable[SeriesEntry]
) -> Iterator[tuple[SeriesEntry, Series]]:
    """Every row of each series, read a block at a time."""
    width = 1 + len(schema(dataset).columns)
    for block in blocks(entries, lambda entry: (entry.stop - entry.start) * width):
        spans = [Span(entry.number, entry.start, entry.stop) for entry in block]
        yield from zip(block, rows(connection, dataset, spans), strict=True)


def training_series(connection: Connection, dataset: DatasetRow) -> dict[str, Series]:
    """Every series by id, as training takes it."""
    loaded = whole(connection, dataset, catalog.entries(connection, dataset.generation_id))
    return {entry.name: diff.finished(series, schema(dataset)) for entry, series in loaded}


def card(context: Context, connection: Connection, version: VersionRow) -> ModelCard:
    found = context.cards.get(version.id)
    if found is None:
        text = versions.card(connection, version.id)
        found = ModelCard.model_validate_json(text)
        context.cards.put(version.id, found, 10 * len(text))  # objects are larger than their JSON
    return found


def forecaster(context: Context, connection: Connection, version: VersionRow) -> "Forecaster":
    found = context.forecasters.get(version.id)
    if found is None:
        from tempocast.models.artifact import io  # brings torch, which stored forecasts do not need

        weights = versions.weights(connection, version.id)
        found = io.load(weights, card(context, connection, version))
        context.forecasters.put(version.id, found, 2 * len(weights))  # serving keeps derived copies
    return found
