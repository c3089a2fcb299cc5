"""API keys and read-only links. Only their digests are stored."""

from sqlalchemy import Connection, bindparam, delete, exists, insert, literal_column, select, update

from tempocast.service.store.database import Now
from tempocast.service.store.query import Query
from tempocast.service.store.rows import AuthContext, KeyScope, LinkScope, TokenRow
from tempocast.service.store.tables import IS_SERVING, datasets, models, tokens, versions

_is_key = tokens.c.model_id.is_(None)
_keys_are_on = exists().where(_is_key)  # revoked ones count, so that revoking the last key opens nothing
_given = tokens.alias("given")
_tokens = Query.of(TokenRow, tokens).order_by(tokens.c.id)

# One row, whether or not the parameters `digest` and `name` match a token and a model.
AUTH_CONTEXT = Query.of(
    AuthContext,
    _given,
    select(literal_column("1").label("one"))
    .subquery()
    .outerjoin(_given, (_given.c.digest == bindparam("digest")) & _given.c.revoked_at.is_(None))
    .outerjoin(models, models.c.name == bindparam("name"))
    .outerjoin(versions, IS_SERVING)
    .outerjoin(datasets, datasets.c.id == versions.c.dataset_id),
    keys_are_on=_keys_are_on,
    linked_model_id=_given.c.model_id,
    model_id=models.c.id,
    model_revision=models.c.revision,
    dataset_revision=datasets.c.revision,
)


def add(
    connection: Connection, *, digest: str, name: str, scope: KeyScope | LinkScope, model_id: int | None = None
) -> TokenRow:
    row = {"digest": digest, "name": name, "scope": scope, "model_id": model_id}
    connection.execute(insert(tokens).values(row))
    return _tokens.where(tokens.c.digest == digest).one(connection)


def keys(connection: Connection) -> list[TokenRow]:
    return _tokens.where(_is_key).all(connection)


def revoke_key(connection: Connection, name: str) -> bool:
    which = _is_key & (tokens.c.name == name) & tokens.c.revoked_at.is_(None)
    return connection.execute(update(tokens).where(which).values(revoked_at=Now())).rowcount > 0


def remove_keys(connection: Connection) -> None:
    connection.execute(delete(tokens).where(_is_key))


def links(model_id: int) -> Query[TokenRow]:
    return _tokens.where(tokens.c.model_id == model_id)


def remove_link(connection: Connection, model_id: int, link_id: int) -> bool:
    return connection.execute(delete(tokens).filter_by(model_id=model_id, id=link_id)).rowcount > 0
