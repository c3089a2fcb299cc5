"""The idempotency keys of appends. They belong to a generation, so a replacement ends them.

Rows are never changed. A removal adds a later row for each key whose data it takes, and an undo deletes that again.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, exists, insert

from tempocast.service.store.database import Now
from tempocast.service.store.query import Query
from tempocast.service.store.tables import idempotency_keys as keys

KEYS_AT_ONCE = 200  # each has a span for every series that it wrote


class KeyRow(NamedTuple):
    key: str
    revision: int
    digest: str
    intact: bool
    spans: bytes | None


_keys = Query.of(KeyRow, keys)


def find(connection: Connection, generation_id: int, key: str) -> KeyRow | None:
    own = _keys.where(keys.c.generation_id == generation_id, keys.c.key == key)
    return own.order_by(keys.c.revision.desc()).first(connection)


def current(connection: Connection, generation_id: int) -> Iterator[list[KeyRow]]:
    """The latest row of every key, some at a time."""
    later = keys.alias()
    same_key = (later.c.generation_id == keys.c.generation_id) & (later.c.key == keys.c.key)
    is_outdated = exists().where(same_key, later.c.revision > keys.c.revision)
    query = _keys.where(keys.c.generation_id == generation_id, ~is_outdated).order_by(keys.c.key).limit(KEYS_AT_ONCE)
    after = ""
    while found := query.where(keys.c.key > after).all(connection):
        yield found
        after = found[-1].key


def add(connection: Connection, generation_id: int, rows: Sequence[KeyRow]) -> None:
    if rows:
        connection.execute(insert(keys), [{"generation_id": generation_id, **row._asdict()} for row in rows])


def remove_since(connection: Connection, generation_id: int, revision: int) -> None:
    connection.execute(delete(keys).where(keys.c.generation_id == generation_id, keys.c.revision >= revision))


def prune(connection: Connection, *, older_than: float) -> None:
    connection.execute(delete(keys).where(keys.c.created_at < Now() - older_than))
