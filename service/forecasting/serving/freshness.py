"""Which writes a forecast depends on. Cached states, stored forecasts, ETags and the forecast log all ask here."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection

from tempocast.models.signature import Signature
from tempocast.service.store import catalog
from tempocast.service.store.catalog import SeriesEntry
from tempocast.service.store.rows import DatasetRow


class LastWrites(NamedTuple):
    """What was computed from a series is valid for as long as these stay the same."""

    forecast: int  # the dataset's revision at the last write that could change the forecast
    state: tuple[int, ...]  # changes with any write to rows that a state has already taken in


class Freshness:
    """A forecast depends on its series' own rows, and on those of the model's leaders."""

    def __init__(self, signature: Signature, dataset: DatasetRow, entries: Mapping[str, SeriesEntry]) -> None:
        """`entries` holds at least those of the leaders that the dataset has."""
        self._dataset = dataset
        self.leaders = [entries[name] for name in signature.leaders if name in entries]
        # Nothing records when a series was removed, so then any write may have been that one.
        is_whole = len(self.leaders) == len(signature.leaders)
        self._revision = max((each.revision for each in self.leaders), default=0) if is_whole else dataset.revision
        self._corrections = tuple(part for each in self.leaders for part in (each.number, each.corrected))

    def last_writes(self, entry: SeriesEntry) -> LastWrites:
        return LastWrites(max(entry.revision, self._revision), (entry.number, entry.corrected, *self._corrections))

    def is_settled(self, position: int) -> bool:
        """Whether a state that has come so far may be kept. A leader that is behind has rows yet to come."""
        return all(each.origin is not None and each.origin >= position for each in self.leaders)

    def changed_since(self, connection: Connection, revision: int) -> list[SeriesEntry]:
        """The series whose `last_writes().forecast` is later than a revision."""
        return catalog.changed(connection, self._dataset.generation_id, since=revision * (self._revision <= revision))
