from itertools import product

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tempocast.models.data.calendar import Calendar
from tempocast.service.forecasting.datasets import append
from tempocast.service.store.tables import metadata


def test_the_migrations_make_exactly_the_tables(server):
    database = server.context().database
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        for name, table in metadata.tables.items():  # what Alembic does not compare
            key = sa.inspect(connection).get_pk_constraint(name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()
            if database.embedded:
                sql = connection.exec_driver_sql("SELECT sql FROM sqlite_master WHERE name = ?", (name,)).scalar()
                assert ("AUTOINCREMENT" in sql) == bool(table.kwargs.get("sqlite_autoincrement"))
            else:
                keys = [sa.inspect(connection).get_pk_constraint(name), *sa.inspect(connection).get_foreign_keys(name)]
                declared = [table.primary_key, *table.foreign_key_constraints]
                assert {key["name"] for key in keys} == {key.name for key in declared}


@pytest.fixture
def database(own_server):
    """An empty one."""
    return own_server.context().database


def test_calendars_in_the_forecast_log_become_their_keys(database):
    """Each repr is as the first release wrote it."""
    text = "Calendar(freq={!r}, timezone={!r}, phase={}, time_of_day={}, day={}, workdays={!r}, second_day={})"
    freqs = ["h", "15min", "D", "B", "2W-FRI", "SMS", "QS-FEB"]
    grids = list(
        product(freqs, [None, "Asia/Tokyo", "+05:30"], [0, 1], [0, 60], [1, 15], ["1111100", "1111110"], [15, 1])
    )
    database.migrate("0001")
    with database.write() as connection:
        connection.exec_driver_sql("INSERT INTO generations VALUES (1, 0, 0)")
        connection.exec_driver_sql("INSERT INTO datasets VALUES (1, 'd', 1, 1, '{}', 0, 0, 0, 0, 0)")
        connection.exec_driver_sql("INSERT INTO models VALUES (1, 'm', 1, '{}', NULL, NULL, NULL, 0, 0, 0, 0)")
        rows = [{"id": number, "calendar": text.format(*grid)} for number, grid in enumerate(grids)]
        connection.execute(sa.text("INSERT INTO releases VALUES (:id, 1, 1, 1, 1, :calendar, 0, 0)"), rows)
    database.migrate("0002")
    with database.read() as connection:
        keys = connection.exec_driver_sql("SELECT calendar FROM releases ORDER BY id").scalars().all()
    assert keys == [Calendar(*grid).key for grid in grids]
    assert len(set(keys)) == len(grids)


def test_an_idempotency_key_has_the_digest_that_the_first_release_stored():
    texts = "time id target covariates ignore freq timezone missing sheet separator encoding"
    others = {"aggregate": "sum", "fill": "gap", "date_order": "dmy", "decimal": "point", "header": 0, "mode": "add"}
    options = append.AppendOptions(**dict.fromkeys(texts.split(), "é"), **others)
    assert append._digest(b"rows", options) == "9fe394f2d7785c086e0aee7e6177d1fcc993ce84cad9919f2939787c23e78e94"
