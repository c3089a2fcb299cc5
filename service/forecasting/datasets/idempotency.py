"""Idempotency keys: a keyed append counts once, for as long as its rows are stored."""

from collections.abc import Collection

import numpy as np
from sqlalchemy import Connection

from tempocast.models.data.series import Integers
from tempocast.service.errors import ConflictError
from tempocast.service.store import idempotency_keys
from tempocast.service.store.idempotency_keys import KeyRow
from tempocast.service.store.rows import DatasetRow


def was_applied(earlier: KeyRow | None, digest: str, *, adds: bool) -> bool:
    if earlier is None or earlier.spans == b"":
        return False
    if earlier.digest != digest:
        raise ConflictError(
            f"The idempotency key {earlier.key!r} was used for other rows. Give each batch a key of its own."
        )
    if adds and not earlier.intact:
        raise ConflictError(
            f"Some of the rows that came with the idempotency key {earlier.key!r} have been removed, and adding all "
            "again would count the others twice. Send only the removed rows, with a new key."
        )
    return earlier.intact


def record(connection: Connection, dataset: DatasetRow, key: str, digest: str, spans: Integers) -> None:
    """`dataset` is as the append left it. Each span is a series' number, and the start and stop of its rows."""
    row = KeyRow(key, dataset.revision, digest, True, spans.astype("<i8").tobytes() or None)
    idempotency_keys.add(connection, dataset.generation_id, [row])


def note_removal(connection: Connection, dataset: DatasetRow, numbers: Collection[int], removed: range) -> None:
    """Ends the keys whose rows are all gone, and marks those that lost some. `dataset` is as the removal left it."""
    affected = set(numbers)
    for some in idempotency_keys.current(connection, dataset.generation_id):
        later = []
        for row in some:
            spans = np.frombuffer(row.spans or b"", "<i8").reshape(-1, 3).copy()
            start, stop = spans[:, 1], spans[:, 2]
            hit = np.array([number in affected for number in spans[:, 0].tolist()], bool)
            hit &= (start < removed.stop) & (stop > removed.start)
            if hit.any() or (row.spans is None and row.intact):
                head, tail = hit & (start >= removed.start), hit & (stop <= removed.stop)
                start[head], stop[tail] = removed.stop, removed.start
                left = None if row.spans is None else spans[start < stop].tobytes()
                later.append(KeyRow(row.key, dataset.revision, row.digest, False, left))
        idempotency_keys.add(connection, dataset.generation_id, later)
