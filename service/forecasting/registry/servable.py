"""What a version can forecast from its dataset: which series, how many steps, and whether anything at all."""

import numpy as np
from sqlalchemy import Connection

from tempocast.models.data.series import Floats
from tempocast.models.signature import Signature
from tempocast.service.errors import quoted
from tempocast.service.forecasting import loaders
from tempocast.service.forecasting.context import Context
from tempocast.service.store import catalog, datasets
from tempocast.service.store.catalog import SeriesEntry
from tempocast.service.store.rows import DatasetRow, VersionRow

YEAR = 366 * 86_400
FEWEST_SILENT_STEPS = 12
APPENDS_MISSED = 10  # so that series which were uploaded with different end dates are not taken for dead


def servable_steps(future: Floats) -> int:
    """The leading steps of a (step, known column) future that have every value."""
    blank = np.isnan(future)
    return int(blank.any(axis=1).argmax()) if blank.any() else len(future)


def retired_series(
    signature: Signature, dataset: DatasetRow, entries: list[SeriesEntry], steps: int | None = None
) -> set[str]:
    """The ids of those that have long been silent, or that end over `steps` before the latest."""
    silent_since = dataset.appends
    if steps is None:
        steps = max(round(YEAR / signature.calendar.step_seconds), 3 * signature.horizon, FEWEST_SILENT_STEPS)
        silent_since -= APPENDS_MISSED
    ends = [(entry, entry.origin) for entry in entries if entry.origin is not None]
    now = max((end for _, end in ends), default=0)
    return {entry.name for entry, end in ends if now - end > steps and entry.last_append <= silent_since}


def longest_gap_in_total(signature: Signature) -> int:
    """A series that is further behind has more likely ended than reported late, and a total would hide its share."""
    return max(2 * signature.horizon, FEWEST_SILENT_STEPS)


def why_not_replace(
    context: Context, connection: Connection, serving: VersionRow | None, candidate: VersionRow
) -> str | None:
    """A version that can forecast nothing never replaces one that can."""
    if serving is None or serving.id == candidate.id:
        return None
    reason = _why_no_forecast(context, connection, candidate)
    return reason if reason and not _why_no_forecast(context, connection, serving) else None


def _why_no_forecast(context: Context, connection: Connection, version: VersionRow) -> str | None:
    dataset, card = datasets.get(connection, version.dataset), loaders.card(context, connection, version)
    if reason := loaders.mismatch(card, dataset):
        return reason
    signature, entries = card.signature, catalog.entries(connection, dataset.generation_id)
    retired = retired_series(signature, dataset, entries)
    live = [entry for entry in entries if entry.origin is not None and entry.name not in retired]
    if not live:
        return "no series has a value of y to forecast from"
    if not signature.known:
        return None
    columns, lacking = loaders.schema(dataset).columns, np.zeros(len(signature.known), bool)
    for entry, rows in loaders.whole(connection, dataset, live):
        assert entry.origin is not None
        future = signature.future(signature.align(rows, columns), entry.origin)[:, : len(signature.known)]
        if servable_steps(future):
            return None
        lacking |= np.isnan(future[0])
    names = [name for name, is_lacking in zip(signature.known, lacking, strict=True) if is_lacking]
    return f"no series has future values of {quoted(names)} for its next step"
