"""Queries on comparisons, and on the jobs that are their trials."""

from typing import Any

from sqlalchemy import Connection, delete, insert

from tempocast.service.store.errors import MissingRowError
from tempocast.service.store.jobs import WAITING_FOR
from tempocast.service.store.query import Query
from tempocast.service.store.rows import ComparisonRow, TrialRow
from tempocast.service.store.tables import comparisons, datasets, jobs

_comparisons = Query.of(
    ComparisonRow, comparisons, comparisons.join(datasets), dataset=datasets.c.name, series=datasets.c.series
)
_trials = Query.of(TrialRow, jobs, waiting_for=WAITING_FOR).order_by(jobs.c.id)


def add(connection: Connection, dataset_id: int, *, spec: dict[str, Any], entries: list[dict[str, Any]]) -> int:
    row = {"dataset_id": dataset_id, "spec": spec, "entries": entries}
    return int(connection.execute(insert(comparisons).values(row).returning(comparisons.c.id)).scalar_one())


def get(connection: Connection, comparison_id: int) -> ComparisonRow:
    found = _comparisons.where(comparisons.c.id == comparison_id).first(connection)
    if found is None:
        raise MissingRowError("comparison", comparison_id)
    return found


def listing(dataset: str | None) -> Query[ComparisonRow]:
    query = _comparisons.order_by(comparisons.c.id.desc())
    return query.where(datasets.c.name == dataset) if dataset else query


def trials(connection: Connection, comparison_id: int) -> list[TrialRow]:
    return _trials.where(jobs.c.comparison_id == comparison_id).all(connection)


def remove(connection: Connection, comparison_id: int) -> None:
    connection.execute(delete(comparisons).where(comparisons.c.id == comparison_id))
