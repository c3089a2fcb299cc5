"""API keys and read-only links. Only their digests are stored."""

from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, delete, exists, insert, literal_column, select, update

from tempocast.service.store.database import Now, Query, Record
from tempocast.service.store.tables import IS_SERVING, datasets, models, tokens, versions

_is_key = tokens.c.model_id.is_(None)
_keys_are_on = exists().where(_is_key)  # revoked ones count, so that revoking the last key opens nothing
_given = tokens.alias("given")

# All that a request needs before routing, as one row: see `access.Standing`.
STANDING = select(
    _keys_are_on, _given.c.scope, _given.c.model_id, models.c.id, models.c.revision, datasets.c.revision
).select_from(
    select(literal_column("1").label("one"))
    .subquery()
    .outerjoin(_given, (_given.c.digest == bindparam("digest")) & _given.c.revoked_at.is_(None))
    .outerjoin(models, models.c.name == bindparam("name"))
    .outerjoin(versions, IS_SERVING)
    .outerjoin(datasets, datasets.c.id == versions.c.dataset_id)
)


def add(connection: Connection, *, digest: str, name: str, scope: str, model_id: int | None = None) -> Record:
    row = {"digest": digest, "name": name, "scope": scope, "model_id": model_id}
    return connection.execute(insert(tokens).values(row).returning(tokens)).one()


def keys(connection: Connection) -> Sequence[Record]:
    return connection.execute(select(tokens).where(_is_key).order_by(tokens.c.id)).all()


def revoke_key(connection: Connection, name: str) -> bool:
    which = _is_key & (tokens.c.name == name) & tokens.c.revoked_at.is_(None)
    return connection.execute(update(tokens).where(which).values(revoked_at=Now())).rowcount > 0


def remove_keys(connection: Connection) -> None:
    connection.execute(delete(tokens).where(_is_key))


def links(model_id: int) -> Query:
    return select(tokens).where(tokens.c.model_id == model_id).order_by(tokens.c.id)


def remove_link(connection: Connection, model_id: int, link_id: int) -> bool:
    return connection.execute(delete(tokens).filter_by(model_id=model_id, id=link_id)).rowcount > 0
