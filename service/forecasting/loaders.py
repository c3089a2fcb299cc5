"""Loading a stored dataset or version as the library's objects."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np
from sqlalchemy import Connection

from tempocast.models.artifact.formats import read_card
from tempocast.models.card import ModelCard
from tempocast.models.data.series import Series
from tempocast.models.data.stats import DatasetStats
from tempocast.models.errors import FoundationError, ModelError
from tempocast.models.forecaster import Forecaster
from tempocast.service.batching import blocks
from tempocast.service.errors import ConflictError
from tempocast.service.forecasting.context import Context
from tempocast.service.ingest.result import Upload
from tempocast.service.ingest.schema import DatasetSchema
from tempocast.service.store import catalog, chunks, versions
from tempocast.service.store.catalog import SeriesEntry
from tempocast.service.store.chunks import Span
from tempocast.service.store.rows import DatasetRow, VersionRow

_parse_schema = lru_cache(maxsize=256)(DatasetSchema.model_validate_json)


def schema(dataset: DatasetRow) -> DatasetSchema:
    return _parse_schema(dataset.schema_json)


def rows(connection: Connection, dataset: DatasetRow, spans: list[Span]) -> list[Series]:
    return chunks.read(connection, dataset.generation_id, spans, covariates=len(schema(dataset).columns))


def named(series: Series, name: str) -> Series:
    return Series(series.start, series.y, series.covariates, name)


def whole(
    connection: Connection, dataset: DatasetRow, entries: Iterable[SeriesEntry]
) -> Iterator[tuple[SeriesEntry, Series]]:
    """Every row of each series, read a block at a time."""
    width = 1 + len(schema(dataset).columns)
    for block in blocks(entries, lambda entry: (entry.stop - entry.start) * width):
        spans = [Span(entry.number, entry.start, entry.stop) for entry in block]
        for entry, series in zip(block, rows(connection, dataset, spans), strict=True):
            yield entry, named(series, entry.name)


def without_partial_period(series: Series, partial: int | None) -> Series:
    """The series without the sum of a partial last period, which would look like a drop."""
    if partial is None or not series.start <= partial < series.stop:
        return series
    y = series.y.copy()
    y[partial - series.start] = np.nan
    return Series(series.start, y, series.covariates, series.name)


def training_series(connection: Connection, dataset: DatasetRow) -> dict[str, Series]:
    """Every series by id, as training takes it."""
    loaded = whole(connection, dataset, catalog.entries(connection, dataset.generation_id))
    return {entry.name: without_partial_period(series, entry.partial) for entry, series in loaded}


def uploaded_series(upload: Upload) -> dict[str, Series]:
    """The same for rows that are not stored."""
    return {name: without_partial_period(named(series, name), upload.partial) for name, series, _ in upload}


def stats(connection: Connection, dataset: DatasetRow) -> DatasetStats:
    """As training will find them. Rows are read only where blanks at a series' start could hide its length."""
    totals, longest = catalog.totals(connection, dataset.generation_id), 0
    if totals.origin is None:
        raise ModelError(f"Dataset {dataset.name!r} has no values of y to learn from. Append some first.")
    for entry, rows in catalog.longest_first(connection, dataset.generation_id):
        if rows <= longest:
            break
        if entry.points < rows:
            ((_, series),) = whole(connection, dataset, [entry])
            rows = len(series.until(entry.start + rows - 1).trimmed().y)
        longest = max(longest, rows)
    return DatasetStats(series=dataset.series, longest=longest, points=totals.points)


def card(context: Context, connection: Connection, version: VersionRow) -> ModelCard:
    found = context.cards.get(version.id)
    if found is None:
        text = versions.card(connection, version.id)
        found = read_card(text, version.settings["defaults"])
        context.cards.put(version.id, found, 10 * len(text))  # objects are larger than their JSON
    return found


def mismatch(card: ModelCard, dataset: DatasetRow) -> str | None:
    """Why a version cannot forecast from the dataset as it is now, if it cannot."""
    return card.signature.mismatch(schema(dataset).calendar, schema(dataset).columns)


def forecaster(context: Context, connection: Connection, version: VersionRow) -> Forecaster:
    found = context.forecasters.get(version.id)
    if found is None:
        from tempocast.models.artifact import io  # brings torch, which stored forecasts do not need

        weights = versions.weights(connection, version.id)
        try:
            found = io.load(weights, card(context, connection, version))
        except FoundationError as error:
            raise ConflictError(f"Version {version.number} cannot forecast here. {error}") from error
        context.forecasters.put(version.id, found, 2 * len(weights))  # serving keeps derived copies
    return found
