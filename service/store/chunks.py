"""The values of series, in columnar chunks. Slot i of a series holds its positions [i * SLOT, (i + 1) * SLOT)."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, bindparam, delete, select

from tempocast.models.data.series import Floats, Integers, Series
from tempocast.service.batching import batches
from tempocast.service.store.database import upsert
from tempocast.service.store.tables import chunks

Piece = tuple[int, int, Floats]  # a series' number, a start and a (time, column) grid

SLOT = 250  # an append rewrites a slot. Just under a power of two, so that chunks and their keys fill whole pages


class Span(NamedTuple):
    number: int
    start: int
    stop: int


_read = select(chunks.c.number, chunks.c.start, chunks.c.length, chunks.c.cells).where(
    chunks.c.generation_id == bindparam("generation_id"),
    chunks.c.number.in_(bindparam("numbers", expanding=True)),
    chunks.c.slot.between(bindparam("first"), bindparam("last")),
)


def whole_slots(start: Integers, stop: Integers) -> tuple[Integers, Integers]:
    return start // SLOT * SLOT, -(-stop // SLOT) * SLOT


def read(connection: Connection, generation_id: int, spans: Sequence[Span], *, covariates: int) -> list[Series]:
    """The rows of each span, with NaN where nothing is stored. A series may have only one span."""
    grids = {span.number: (span.start, np.full((1 + covariates, span.stop - span.start), np.nan)) for span in spans}
    by_slots = defaultdict(list)
    for span in spans:
        if span.start < span.stop:
            by_slots[span.start // SLOT, (span.stop - 1) // SLOT].append(span.number)
    for (first, last), numbers in by_slots.items():
        for some in batches(numbers):
            where = {"generation_id": generation_id, "numbers": some, "first": first, "last": last}
            for number, start, length, cells in connection.execute(_read, where):
                grid_start, grid = grids[number]
                chunk = np.frombuffer(cells, "<f8").reshape(-1, length)  # lacks the columns that came after it
                shift = start - grid_start
                low, high = max(shift, 0), min(shift + length, grid.shape[1])
                if low < high:
                    grid[: len(chunk), low:high] = chunk[:, low - shift : high - shift]
    return [Series(start, grid[0], grid[1:].T) for start, grid in grids.values()]


def write(connection: Connection, generation_id: int, pieces: Iterable[Piece]) -> None:
    """A piece must hold all rows of the slots it touches."""
    rows = []
    for number, start, grid in pieces:
        for slot in range(start // SLOT, (start + len(grid) - 1) // SLOT + 1):
            first = max(slot * SLOT, start)
            chunk = grid[first - start : (slot + 1) * SLOT - start].astype("<f8", copy=False)
            rows.append((generation_id, number, slot, first, len(chunk), chunk.tobytes("F")))
    # Unfilled chunks are those that appends rewrite. Side by side, they take a fraction of the pages.
    rows.sort(key=lambda row: row[4] < SLOT)
    upsert(connection, chunks, ("generation_id", "number", "slot", "start", "length", "cells"), rows)


def trim(connection: Connection, generation_id: int, spans: Iterable[tuple[Span, Span]]) -> None:
    """Deletes the slots that a series' old span touches, and its new one does not."""
    by_slots = defaultdict(list)
    for old, new in spans:
        if old.start < old.stop:
            first, last = old.start // SLOT, (old.stop - 1) // SLOT
            kept = (new.start // SLOT, (new.stop - 1) // SLOT) if new.start < new.stop else (last + 1, last)
            for low, high in ((first, kept[0] - 1), (kept[1] + 1, last)):
                if low <= high:
                    by_slots[low, high].append(old.number)
    own = delete(chunks).filter_by(generation_id=generation_id)
    for slots, numbers in by_slots.items():
        for some in batches(numbers):
            connection.execute(own.where(chunks.c.number.in_(some), chunks.c.slot.between(*slots)))
