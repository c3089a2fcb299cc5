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


def test_series_get_their_datasets_partial_period_and_keys_their_generation(database):
    database.migrate("0001")
    with database.write() as connection:
        connection.exec_driver_sql("INSERT INTO generations VALUES (7, 0, 100)")
        connection.exec_driver_sql("""INSERT INTO datasets VALUES (1, 'd', 7, 1, '{"unfinished":5}', 0, 0, 0, 0, 0)""")
        for number, stop in enumerate([6, 5]):
            connection.exec_driver_sql(
                f"INSERT INTO series VALUES (7, {number}, '{stop}', 0, {stop}, 4, 5, 1, 0, NULL)"
            )
        connection.exec_driver_sql("INSERT INTO receipts VALUES (1, 'replaced', 'x', 99), (1, 'live', 'y', 101)")
    database.migrate()
    with database.read() as connection:
        assert connection.exec_driver_sql("SELECT partial FROM series ORDER BY number").all() == [(5,), (None,)]
        assert connection.exec_driver_sql("SELECT generation_id, key FROM idempotency_keys").all() == [(7, "live")]


def test_series_have_missed_as_many_appends_as_they_had_missed_writes(database):
    database.migrate("0001")
    with database.write() as connection:
        connection.exec_driver_sql("INSERT INTO generations VALUES (7, 0, 100)")
        connection.exec_driver_sql("INSERT INTO datasets VALUES (1, 'd', 7, 15, '{}', 0, 0, 0, 0, 0)")
        connection.exec_driver_sql("INSERT INTO series VALUES (7, 0, 'a', 0, 5, 4, 5, 3, 0, NULL)")
    database.migrate()
    with database.read() as connection:
        assert connection.exec_driver_sql("SELECT appends - last_append FROM datasets, series").all() == [(12,)]


def test_an_idempotency_key_has_the_digest_that_the_first_release_stored():
    texts = "time id target covariates ignore freq timezone missing sheet separator encoding"
    others = {"aggregate": "sum", "fill": "gap", "date_order": "dmy", "decimal": "point", "header": 0, "mode": "add"}
    options = append.AppendOptions(**dict.fromkeys(texts.split(), "é"), **others)
    assert append._digest(b"rows", options) == "9fe394f2d7785c086e0aee7e6177d1fcc993ce84cad9919f2939787c23e78e94"


def test_a_models_untrained_and_rolled_back_settings_give_way_to_its_current_versions(database):
    """Each model has the versions 1 to 3, whose horizon is their number, and a row that has moved on from them."""
    states = {1: (2, None), 2: (1, 2), 3: (3, None), 4: (None, None)}  # id -> serving, and the one that would
    database.migrate("0003")
    old = sa.MetaData()
    with database.write() as connection:
        old.reflect(connection)

        def add(table, **values):
            required = (each for each in old.tables[table].columns if not each.nullable and not each.primary_key)
            blanks = {each.name: each.type.python_type() for each in required if each.name not in values}
            connection.execute(old.tables[table].insert().values(blanks | values))

        for number in (1, 2):
            add("generations", id=number)
            add("datasets", id=number, name=f"d{number}", generation_id=number, values_received=10 * number)
        for model, (serving, pending) in states.items():
            definition = {"dataset_id": 2, "settings": {"horizon": 9}, "values_at_training": 20}
            add("models", id=model, name=str(model), serving=serving, pending_version=pending, **definition)
            for number in (1, 2, 3):
                add("versions", model_id=model, dataset_id=1, number=number, settings={"horizon": number})
            arguments = {"dataset": "d1", "settings": {"horizon": 3}}
            add("jobs", model_id=model, kind="train", trigger="schedule", status="queued", arguments=arguments)
    database.migrate()
    models, versions, jobs = (metadata.tables[name].c for name in ("models", "versions", "jobs"))
    with database.read() as connection:
        rows = sa.select(
            models.pinned, models.dataset_id, models.settings["horizon"].as_integer(), models.values_at_training
        )
        expected = [(False, 1, 2, 10), (True, 1, 2, 10), (False, 1, 3, 10), (False, 2, 9, 20)]
        assert connection.execute(rows.order_by(models.id)).all() == expected
        rolled_back = sa.select(versions.model_id, versions.number).where(versions.rolled_back)
        assert sorted(connection.execute(rolled_back)) == [(1, 3), (2, 3)]
        assert sorted(connection.scalars(sa.select(jobs.model_id).where(jobs.status == "cancelled"))) == [1, 2]
