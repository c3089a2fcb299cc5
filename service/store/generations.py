"""Generations, which let a large upload be written and removed in short transactions.

A generation is the series and values of one upload, with the appends to it. One that neither a dataset nor
its undo log points at is garbage, unless an upload under way still holds it.
"""

from sqlalchemy import Connection, and_, delete, exists, insert, select, tuple_, update

from tempocast.service.store.database import Now
from tempocast.service.store.tables import chunks, datasets, generations, writes

HOLD_SECONDS = 600
CHUNKS_PER_DELETE = 2000

_is_garbage = and_(
    generations.c.held_until < Now(),
    *(~exists().where(table.c.generation_id == generations.c.id) for table in (datasets, writes)),
)


def add(connection: Connection) -> int:
    statement = insert(generations).values(held_until=Now() + HOLD_SECONDS).returning(generations.c.id)
    return int(connection.execute(statement).scalar_one())


def hold(connection: Connection, generation_id: int) -> bool:
    """False once the hold has run out, since part of the generation may then be gone."""
    held = (generations.c.id == generation_id) & (generations.c.held_until >= Now())
    return connection.execute(update(generations).where(held).values(held_until=Now() + HOLD_SECONDS)).rowcount > 0


def discard(connection: Connection, generation_id: int) -> None:
    connection.execute(update(generations).where(generations.c.id == generation_id).values(held_until=0))


def collect_some(connection: Connection) -> bool:
    """Removes a piece of a generation that nothing uses. False when there is none."""
    garbage = select(generations.c.id).where(_is_garbage).limit(1).with_for_update(skip_locked=True)
    generation_id = connection.scalar(garbage)
    if generation_id is None:
        return False
    piece = select(*chunks.primary_key).where(chunks.c.generation_id == generation_id).limit(CHUNKS_PER_DELETE)
    if not connection.execute(delete(chunks).where(tuple_(*chunks.primary_key).in_(piece))).rowcount:
        connection.execute(delete(generations).where(generations.c.id == generation_id))
    return True
