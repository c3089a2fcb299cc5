"""Id columns: those that identify a series in the user's file, such as store and product."""

from collections.abc import Collection, Sequence

import numpy as np
from pydantic_core import from_json
from sqlalchemy import Connection

from tempocast.models.data.series import ID
from tempocast.service.batching import batches
from tempocast.service.forecasting import loaders
from tempocast.service.store import catalog
from tempocast.service.store.catalog import SeriesEntry
from tempocast.service.store.chunks import Span
from tempocast.service.store.rows import DatasetRow

MEASURE = "measure"  # which of several targets a series is


def columns(connection: Connection, dataset: DatasetRow, entries: Sequence[SeriesEntry]) -> dict[str, list[str | None]]:
    """Each column's value for each entry. A series that came with only its `unique_id` has none."""
    roles = loaders.schema(dataset).roles
    texts = catalog.source_ids(connection, dataset.generation_id, [entry.number for entry in entries])
    rows = [from_json(texts[entry.number] or "{}") for entry in entries]
    found = {name: [row.get(name) for row in rows] for name in roles.id if name != ID}
    if has_measures(dataset):
        targets = sorted(roles.target, key=len, reverse=True)
        measures = [next(filter(entry.name.endswith, targets), None) for entry in entries]
        found[unique_name(MEASURE, found)] = measures
    return found


def latest(
    connection: Connection, dataset: DatasetRow, entries: Sequence[SeriesEntry], covariate: str
) -> list[str | None]:
    """Each entry's last value of a covariate that describes it, such as the region of a store."""
    place, column = next(each for each in enumerate(loaders.schema(dataset).columns) if each[1].name == covariate)
    values: dict[int, float] = {}
    for some in batches(entries):
        ends = loaders.rows(connection, dataset, [Span(entry.number, entry.stop - 1, entry.stop) for entry in some])
        values |= {entry.number: end.covariates[0, place] for entry, end in zip(some, ends, strict=True)}
    for entry, rows in loaders.whole(connection, dataset, [each for each in entries if np.isnan(values[each.number])]):
        given = rows.covariates[:, place]  # appends often leave such a column out
        values[entry.number] = (
            given[np.where(np.isnan(given), 0, np.arange(len(given))).max()] if len(given) else np.nan
        )
    return [
        None if np.isnan(value) else column.categories[int(value)] if column.categories else f"{value:.15g}"
        for value in values.values()
    ]


def has_measures(dataset: DatasetRow) -> bool:
    """Whether the file had several targets for each id, so that a series is one target of one id."""
    roles = loaders.schema(dataset).roles
    return bool(roles.id) and len(roles.target) > 1


def unique_name(name: str, taken: Collection[str]) -> str:
    return unique_name(f"{name} (id)", taken) if name in taken else name
