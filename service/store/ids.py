"""The counter from which a table takes its ids."""

from sqlalchemy import Connection, text


def last(connection: Connection, name: str) -> int:
    """The highest id that the table has given out, also to a row that has since been deleted."""
    if connection.dialect.name == "sqlite":
        query = "SELECT seq FROM sqlite_sequence WHERE name = :name"
    else:
        query = "SELECT pg_sequence_last_value(pg_get_serial_sequence(:name, 'id'))"
    return int(connection.scalar(text(query), {"name": name}) or 0)


def set_last(connection: Connection, name: str, value: int) -> None:
    values = {"name": name, "last": value}
    if connection.dialect.name == "sqlite":
        connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), values)
        connection.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :last)"), values)
    elif value:
        connection.execute(text("SELECT setval(pg_get_serial_sequence(:name, 'id'), :last)"), values)
