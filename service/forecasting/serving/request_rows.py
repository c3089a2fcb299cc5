"""Reading and checking the rows that come with a request: a `history`, or the `future` of known columns."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection

from tempocast.models.data.series import Floats, Series
from tempocast.models.signature import Signature
from tempocast.service.batching import batches
from tempocast.service.errors import ServiceError, quoted
from tempocast.service.forecasting import loaders
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.serving.predict import ResolvedQuery
from tempocast.service.forecasting.serving.predictor import Predictor
from tempocast.service.ingest.options import ReadOptions
from tempocast.service.ingest.pipeline import read_json
from tempocast.service.store import catalog

Rows = list[Any] | dict[str, Any]


def read(context: Context, predictor: Predictor, part: str, rows: Rows) -> dict[str, tuple[Series, int | None]]:
    """Each series as the model takes it, and its last value's position, which `exclude` does not move."""
    # These rows stand alone, so they say nothing of where the dataset's rows end.
    schema = loaders.schema(predictor.dataset).model_copy(update={"covered": None, "unfinished": None})
    try:
        upload = read_json(rows, ReadOptions(), context.settings.limits, schema)
    except ServiceError as error:
        raise ServiceError(f"In `{part}`: {error}", **error.facts) from error
    given = loaders.uploaded_series(upload)
    start, stop = (
        min((one.start for one in given.values()), default=0),
        max((one.stop for one in given.values()), default=0),
    )
    others = predictor.leader_rows(start, stop) | given  # a leader that the request lacks is taken as stored
    return {
        name: (predictor.signature.align(one, upload.schema.columns, others), one.origin) for name, one in given.items()
    }


def read_future(context: Context, predictor: Predictor, rows: Rows | None) -> dict[str, Series]:
    if not rows:
        return {}
    if not predictor.signature.known:
        raise ServiceError(
            f"Model {predictor.model!r} has no known columns, so `future` would change nothing. Set `known`."
        )
    return {name: series for name, (series, _) in read(context, predictor, "future", rows).items()}


def check_ids(names: Iterable[str], known: Collection[str], source: str) -> None:
    if unknown := [name for name in names if name not in known]:
        raise ServiceError(f"The request changes the future of {quoted(unknown)}, but {source} has no such series.")


def check_stored_ids(connection: Connection, predictor: Predictor, names: Sequence[str]) -> None:
    check_ids(names, catalog.named(connection, predictor.dataset.generation_id, names), "the dataset")


def check_future(signature: Signature, given: Mapping[str, Series], bases: Iterable[tuple[str, int, Floats]]) -> None:
    """Rows at other times would pass for a change without effect, and a mistyped category for one with an effect.

    `bases` holds, for each given series that is forecast, its id, its origin and its future without `given`.
    """
    columns, has_values = signature.known_columns, []
    spare = np.array([np.nan if column.categories is None else len(column.categories) for column in columns])
    for name, origin, base in bases:
        values = given[name].window(origin + 1, origin + 1 + len(base)).covariates[:, : len(columns)]
        has_values.append(not np.isnan(values).all())
        if (
            unseen := ((values == spare) & (base[:, : len(columns)] != spare)).any(axis=0)
        ).any():  # a template shows the stored ones
            column = columns[unseen.argmax()]
            raise ServiceError(
                f"In `future`, series {name!r} has a {column.name!r} that the model has never seen. "
                f"It knows {quoted(list(column.categories or ()), 30)}."
            )
    if has_values and not any(has_values):
        raise ServiceError(
            f"`future` has no value of {quoted(list(signature.known))} within the horizon. Start from the template."
        )


def check_stored_future(resolved: ResolvedQuery, given: Mapping[str, Series]) -> None:
    predictor, requests = resolved.predictor, resolved.requests
    bases = (
        (request.entry.name, request.origin, base[: resolved.horizon])
        for some in batches([request for request in requests if request.entry.name in given])
        for request, base in zip(some, predictor.futures(some, {}), strict=True)
    )
    check_future(predictor.signature, given, bases)
