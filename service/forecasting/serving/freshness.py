"""Which writes a forecast depends on. Cached states, stored forecasts, ETags and the forecast log all ask here."""

from typing import NamedTuple

from sqlalchemy import Connection

from tempocast.service.store import catalog
from tempocast.service.store.catalog import SeriesEntry
from tempocast.service.store.rows import DatasetRow


class LastWrites(NamedTuple):
    """Revisions of the dataset. What was computed from a series is valid for as long as its revision stands."""

    forecast: int  # of the last write that could change the forecast
    state: int  # of the last write that could change rows which a state has already taken in


def last_writes(entry: SeriesEntry) -> LastWrites:
    """A model reads only the series' own rows."""
    return LastWrites(forecast=entry.revision, state=entry.corrected)


def changed_since(connection: Connection, dataset: DatasetRow, revision: int) -> list[SeriesEntry]:
    """The series whose `last_writes().forecast` is later than a revision."""
    return catalog.changed(connection, dataset.generation_id, since=revision)
