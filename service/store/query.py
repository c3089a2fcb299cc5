"""Typed queries: a SELECT made from the fields of a NamedTuple, and read back as that type."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from sqlalchemy import ColumnElement, Connection, FromClause, Select, func, select

R = TypeVar("R", bound=NamedTuple)
Statement = Select[*tuple[Any, ...]]
Parameters = Mapping[str, object] | None


@dataclass(frozen=True, slots=True)
class Query(Generic[R]):
    row: type[R]
    statement: Statement

    @classmethod
    def of(
        cls, row: type[R], table: FromClause, joined: FromClause | None = None, /, **computed: ColumnElement[Any]
    ) -> "Query[R]":
        """Each field is the expression given for it, or else `table`'s column. A field with neither fails here."""
        assert computed.keys() <= set(row._fields), "an expression must be for a field of the row"
        columns = (computed[name].label(name) if name in computed else table.c[name] for name in row._fields)
        return cls(row, select(*columns).select_from(table if joined is None else joined))

    def where(self, *conditions: ColumnElement[bool]) -> "Query[R]":
        return Query(self.row, self.statement.where(*conditions))

    def order_by(self, *columns: ColumnElement[Any]) -> "Query[R]":
        return Query(self.row, self.statement.order_by(*columns))

    def limit(self, count: int, *, offset: int | None = None) -> "Query[R]":
        return Query(self.row, self.statement.limit(count).offset(offset))

    def locked(self) -> "Query[R]":
        """Other writers of these rows wait until the transaction ends. Rows that refer to them can still be added."""
        return Query(self.row, self.statement.with_for_update(key_share=True))

    def all(self, connection: Connection, parameters: Parameters = None) -> list[R]:
        return list(map(self.row._make, connection.execute(self.statement, parameters).all()))

    def first(self, connection: Connection, parameters: Parameters = None) -> R | None:
        found = connection.execute(self.statement, parameters).first()
        return None if found is None else self.row._make(found)

    def one(self, connection: Connection) -> R:
        return self.row._make(connection.execute(self.statement).one())

    def count(self, connection: Connection) -> int:
        rows = self.statement.order_by(None).subquery()
        return connection.execute(select(func.count()).select_from(rows)).scalar_one()
