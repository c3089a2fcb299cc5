"""Describing, exporting and deleting datasets."""

from collections.abc import Container, Generator, Sequence
from datetime import datetime

import pyarrow as pa
from pydantic import Field
from sqlalchemy import Connection

from tempocast.service import export
from tempocast.service.errors import ConflictError, NotFoundError, quoted
from tempocast.service.forecasting import loaders
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.datasets import id_columns, preconditions
from tempocast.service.forecasting.datasets.preconditions import Conditional
from tempocast.service.forecasting.schemas import Page, Paging, View, page
from tempocast.service.store import catalog, datasets, generations, jobs, models
from tempocast.service.store.catalog import SeriesEntry
from tempocast.service.store.rows import DatasetRow


class Dataset(View):
    name: str
    freq: str
    timezone: str | None
    id_columns: list[str] = Field(description="Those of its file, by which totals can be split.")
    covariates: dict[str, str] = Field(description="Each is a number or a category.")
    series: int
    values: int = Field(description="Values of the target.")
    first: str
    last: str | None = Field(description="The time of the last value of the target.")
    revision: int = Field(description="Goes up with every write that changes something.")
    etag: str = Field(description="Names this state of the data, for If-Match. Also a header.")
    models: list[str]
    created_at: datetime
    updated_at: datetime


class DeleteOptions(Conditional):
    force: bool = Field(False, description="Delete its models too.")


class SeriesSummary(View):
    unique_id: str
    first: str
    last: str | None
    values: int


def _label(dataset: DatasetRow, position: int | None) -> str | None:
    return None if position is None else loaders.schema(dataset).calendar.labels([position])[0]


def _view(connection: Connection, dataset: DatasetRow) -> Dataset:
    schema, totals = loaders.schema(dataset), catalog.totals(connection, dataset.generation_id)
    described = {
        "freq": schema.calendar.freq,
        "timezone": schema.calendar.timezone,
        "id_columns": list(id_columns.columns(connection, dataset, [])),
        "covariates": {c.name: "number" if c.categories is None else "category" for c in schema.columns},
        "values": totals.points,
        "first": _label(dataset, totals.start),
        "last": _label(dataset, totals.origin),
        "etag": preconditions.etag(dataset),
        "models": [model.name for model in models.using(connection, dataset.id)],
    }
    return Dataset.model_validate(dataset._asdict() | described)


def get(context: Context, name: str) -> Dataset:
    with context.database.read() as connection:
        return _view(connection, datasets.get(connection, name))


def listing(context: Context, paging: Paging) -> Page[Dataset]:
    with context.database.read() as connection:
        return page(connection, datasets.LISTING, paging, lambda dataset: _view(connection, dataset))


def list_series(context: Context, name: str, paging: Paging, search: str | None) -> tuple[str, Page[SeriesSummary]]:
    """With the dataset's ETag."""

    def view(entry: SeriesEntry) -> SeriesSummary:
        times = {"first": _label(dataset, entry.start), "last": _label(dataset, entry.origin)}
        return SeriesSummary.model_validate({"unique_id": entry.name, "values": entry.points} | times)

    with context.database.read() as connection:
        dataset = datasets.get(connection, name)
        return preconditions.etag(dataset), page(
            connection, catalog.listing(dataset.generation_id, search), paging, view
        )


def split_ids(asked: Sequence[str], known: Container[str]) -> list[str]:
    """`a,b` means two series, unless it is the id of one."""
    return list(dict.fromkeys(part for name in asked for part in ([name] if name in known else name.split(","))))


def pick(connection: Connection, dataset: DatasetRow, asked: Sequence[str]) -> tuple[list[SeriesEntry], list[str]]:
    """The series asked for, or all of them; and the ids that the dataset does not have."""
    if not asked:
        return catalog.entries(connection, dataset.generation_id), []
    candidates = {*asked, *(part for name in asked for part in name.split(","))}
    found = catalog.named(connection, dataset.generation_id, list(candidates))
    names = split_ids(asked, found)
    if found.keys().isdisjoint(names):
        raise no_such_series(dataset, names)
    return [found[name] for name in names if name in found], [name for name in names if name not in found]


def no_such_series(dataset: DatasetRow, names: Sequence[str]) -> NotFoundError:
    return NotFoundError(
        f"Dataset {dataset.name!r} has no series {quoted(names)}. GET /v1/datasets/{dataset.name}/series lists them."
    )


def observations(
    context: Context, name: str, asked: Sequence[str], headers: dict[str, str]
) -> Generator[pa.Table, None, None]:
    """The rows in at least one block, all from one snapshot.

    Before the first block, any error is raised, and the snapshot's ETag is put in `headers`.
    """
    with context.database.read() as connection:
        dataset = datasets.get(connection, name)
        headers["ETag"] = preconditions.etag(dataset)
        entries, unknown = pick(connection, dataset, asked)
        if unknown:
            raise no_such_series(dataset, unknown)
        schema = loaders.schema(dataset)
        series = ((entry.name, rows) for entry, rows in loaders.whole(connection, dataset, entries))
        yield from export.observations(schema.calendar, schema.columns, series)


def delete(context: Context, name: str, options: DeleteOptions) -> None:
    with context.database.write() as connection:
        dataset = datasets.get(connection, name, lock=True)
        preconditions.check(name, dataset, options.if_match)
        users = models.using(connection, dataset.id)
        if users and not options.force:
            names = [model.name for model in users]
            raise ConflictError(
                f"Dataset {name!r} is used by the models {quoted(names)}. Delete them first, or add ?force=true to "
                "delete them with it.",
                models=names,
            )
        models.stop_serving_from(connection, dataset.id)  # a model that has moved on to another dataset stays
        jobs.fail_all_on(connection, name, error=f"Dataset {name!r} was deleted.")
        datasets.remove(connection, dataset.id)
        generations.discard(connection, dataset.generation_id)
