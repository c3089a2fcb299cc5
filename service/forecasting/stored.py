"""A stored dataset or version, as the library's objects."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from tempocast.models.card import Card
from tempocast.models.series import Series
from tempocast.service.forecasting import cells
from tempocast.service.forecasting.context import Context
from tempocast.service.ingest.layout import Layout
from tempocast.service.store import catalog, chunks, versions
from tempocast.service.store.catalog import Entry
from tempocast.service.store.chunks import Span
from tempocast.service.store.database import Record

if TYPE_CHECKING:
    from tempocast.models.forecaster import Forecaster

_parse_layout = lru_cache(maxsize=256)(Layout.model_validate_json)


def layout(dataset: Record) -> Layout:
    return _parse_layout(dataset.layout)


def rows(connection: Connection, dataset: Record, spans: list[Span]) -> list[Series]:
    return chunks.read(connection, dataset.generation_id, spans, covariates=len(layout(dataset).columns))


def whole(connection: Connection, dataset: Record, entries: Iterable[Entry]) -> Iterator[tuple[Entry, Series]]:
    """Every row of each series, read a block at a time."""
    width = 1 + len(layout(dataset).columns)
    for block in chunks.blocks(entries, lambda entry: (entry.stop - entry.start) * width):
        spans = [Span(entry.number, entry.start, entry.stop) for entry in block]
        yield from zip(block, rows(connection, dataset, spans), strict=True)


def learnable(connection: Connection, dataset: Record) -> dict[str, Series]:
    """Every series by id, as training takes it."""
    loaded = whole(connection, dataset, catalog.entries(connection, dataset.generation_id))
    return {entry.name: cells.finished(series, layout(dataset)) for entry, series in loaded}


def card(context: Context, connection: Connection, version: Record) -> Card:
    found = context.cards.get(version.id)
    if found is None:
        text = versions.card(connection, version.id)
        found = Card.model_validate_json(text)
        context.cards.put(version.id, found, 10 * len(text))  # objects are larger than their JSON
    return found


def forecaster(context: Context, connection: Connection, version: Record) -> "Forecaster":
    found = context.forecasters.get(version.id)
    if found is None:
        from tempocast.models import artifact  # brings torch, which stored forecasts do not need

        weights = versions.weights(connection, version.id)
        found = artifact.load(weights, card(context, connection, version))
        context.forecasters.put(version.id, found, 2 * len(weights))  # serving keeps derived copies
    return found
