"""Changing a dataset's series in place, with a patch in the undo log that changes them back.

A patch holds the earlier entries of a block of series, a bit for each cell of their windows, and the earlier values
of the cells that changed. So its size follows the write, and not the dataset.
"""

import zlib
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from pydantic_core import from_json, to_json
from sqlalchemy import Connection

from tempocast.models.data.series import Floats
from tempocast.service.forecasting import loaders
from tempocast.service.forecasting.datasets import diff
from tempocast.service.forecasting.datasets.diff import Changes
from tempocast.service.ingest.schema import DatasetSchema
from tempocast.service.ingest.table.codes import Mask
from tempocast.service.store import catalog, chunks, datasets, writes
from tempocast.service.store.catalog import SeriesEntry
from tempocast.service.store.chunks import Span
from tempocast.service.store.rows import DatasetRow, WriteKind
from tempocast.service.store.writes import PatchRow

SourceIds = Mapping[int, str | None]  # by series number


class Edit(NamedTuple):
    """A change to a block of series. An entry without length stands for a series that does not exist.

    Each window covers whole slots as far as the series goes, before and after. The windows lie end to end in `cells`.
    """

    old: list[SeriesEntry]
    new: list[SeriesEntry]
    windows: list[tuple[int, int]]
    cells: Floats  # (row, 1 + covariate), as they will be
    differs: Mask  # like `cells`
    overwritten: Floats  # the earlier values where they differ


class Journal:
    """One write to a dataset that was read under its lock."""

    def __init__(self, connection: Connection, dataset: DatasetRow) -> None:
        self._connection, self._dataset = connection, dataset
        self._parts = self._bytes = 0
        self._series, self._periods = dataset.series, dataset.periods

    def apply(self, edit: Edit, source_ids: SourceIds) -> None:
        """`source_ids` are those of the series that the edit adds or removes."""
        if not edit.old:
            return
        # This is stored, so a change to it needs a migration. Names are needed only to bring a series back.
        entries = [
            (e.number, e.start, e.stop, e.origin, e.points, e.partial, e.tail, low, high, e.last_append)
            for e, (low, high) in zip(edit.old, edit.windows, strict=True)
        ]
        removed = {e.number: (e.name, source_ids[e.number]) for e in edit.new if e.start == e.stop}
        parts = to_json([entries, removed], bytes_mode="hex"), np.packbits(edit.differs).tobytes()
        patch = PatchRow(*(zlib.compress(part, 1) for part in (*parts, edit.overwritten.astype("<f8").tobytes())))
        writes.add_patch(self._connection, self._dataset, self._parts, patch)
        _store(self._connection, self._dataset.generation_id, edit, source_ids)
        self._parts, self._bytes = self._parts + 1, self._bytes + sum(map(len, patch))
        for entries_of, sign in ((edit.old, -1), (edit.new, 1)):
            lengths = [entry.stop - entry.start for entry in entries_of]
            self._series += sign * (len(lengths) - lengths.count(0))
            self._periods += sign * sum(lengths)

    def commit(self, kind: WriteKind, changes: Changes, schema: DatasetSchema, values_received: int = 0) -> DatasetRow:
        """The dataset as it is now. A write that has changed nothing leaves no trace."""
        if not self._parts:
            return self._dataset
        values = {"schema_json": schema.model_dump_json(), "series": self._series, "periods": self._periods}
        values["appends"] = self._dataset.appends + (kind == "append")
        writes.add(self._connection, self._dataset, kind=kind, bytes=self._bytes, **dict(changes))
        values_received += self._dataset.values_received
        return datasets.revise(self._connection, self._dataset, values_received=values_received, **values)


def revert(connection: Connection, dataset: DatasetRow, patch: PatchRow) -> None:
    """The series get the dataset's next revision, since caches may hold what was computed from the undone write."""
    entries, removed = from_json(zlib.decompress(patch.entries))
    stored, revision = (
        catalog.numbered(connection, dataset.generation_id, [e[0] for e in entries]),
        dataset.revision + 1,
    )
    now, earlier, spans = [], [], []
    for number, start, stop, origin, points, partial, tail, low, high, *last_append in entries:  # not before 0006
        now.append(stored.get(number) or SeriesEntry(number, removed[str(number)][0], start, start, None, 0, 0, 0))
        rest = revision, revision, partial, tail and bytes.fromhex(tail)
        earlier.append(
            SeriesEntry(number, now[-1].name, start, stop, origin, points, *rest, *last_append or [dataset.appends])
        )
        spans.append(Span(number, low, high))
    cells = diff.stacked(loaders.rows(connection, dataset, spans))
    bits = np.unpackbits(np.frombuffer(zlib.decompress(patch.mask), np.uint8), count=cells.size)
    differs = bits.view(bool).reshape(cells.shape)
    overwritten, cells[differs] = cells[differs], np.frombuffer(zlib.decompress(patch.cells), "<f8")
    edit = Edit(now, earlier, [(span.start, span.stop) for span in spans], cells, differs, overwritten)
    _store(connection, dataset.generation_id, edit, {int(number): ids for number, (_, ids) in removed.items()})


def _store(connection: Connection, generation_id: int, edit: Edit, source_ids: SourceIds) -> None:
    added, changed, removed, shrunk, pieces, row = [], [], [], [], [], 0
    for old, new, (low, high) in zip(edit.old, edit.new, edit.windows, strict=True):
        if new.start == new.stop:
            removed.append(new.number)
        elif old.start == old.stop:
            added.append((new, source_ids[new.number]))
        else:
            changed.append(new)
        if new.start > old.start or new.stop < old.stop:
            shrunk.append((Span(old.number, old.start, old.stop), Span(new.number, new.start, new.stop)))
        if (first := max(low, new.start)) < (after := min(high, new.stop)):
            pieces.append((new.number, first, edit.cells[row + first - low : row + after - low]))
        row += high - low
    catalog.remove(connection, generation_id, removed)
    catalog.add(connection, generation_id, added)
    catalog.change(connection, generation_id, changed)
    chunks.trim(connection, generation_id, shrunk)
    chunks.write(connection, generation_id, pieces)
