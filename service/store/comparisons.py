from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, delete, insert, select

from tempocast.service.errors import NotFoundError
from tempocast.service.store import jobs
from tempocast.service.store.database import Query, Record
from tempocast.service.store.job_tables import comparisons
from tempocast.service.store.job_tables import jobs as job_rows
from tempocast.service.store.tables import datasets

_comparisons = select(comparisons, datasets.c.name.label("dataset"), datasets.c.series).join_from(comparisons, datasets)


def add(connection: Connection, dataset_id: int, *, design: dict[str, Any], entries: list[dict[str, Any]]) -> int:
    row = {"dataset_id": dataset_id, "design": design, "entries": entries}
    return int(connection.execute(insert(comparisons).values(row).returning(comparisons.c.id)).scalar_one())


def get(connection: Connection, comparison_id: int) -> Record:
    found = connection.execute(_comparisons.where(comparisons.c.id == comparison_id)).first()
    if found is None:
        raise NotFoundError(f"There is no comparison {comparison_id}. GET /v1/comparisons lists them.")
    return found


def listing(dataset: str | None) -> Query:
    query = _comparisons.order_by(comparisons.c.id.desc())
    return query.where(datasets.c.name == dataset) if dataset else query


def trials(connection: Connection, comparison_id: int) -> Sequence[Record]:
    return connection.execute(jobs.WITH_RESULTS.where(job_rows.c.comparison_id == comparison_id)).all()


def remove(connection: Connection, comparison_id: int) -> None:
    connection.execute(delete(comparisons).where(comparisons.c.id == comparison_id))
