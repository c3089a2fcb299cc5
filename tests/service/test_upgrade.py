"""What each release stored gives the same answers today. tests/upgrade/freeze.py made the files."""

import json
import re
import shutil
import tarfile
import textwrap
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import MetaData, select
from sqlalchemy.exc import SQLAlchemyError

from tempocast.migrations.versions import plain_names
from tempocast.service.errors import ConflictError
from tempocast.service.forecasting.admin import backups
from tempocast.service.store import ids, migrate
from tempocast.service.store.database import Database

RELEASES = sorted((Path(__file__).parents[1] / "upgrade" / "releases").glob("*.tar.xz"))
# Networks compute in float32, whose last digits depend on the CPU. The values are mostly between 10 and 100.
TOLERANCE = {"rel": 1e-5, "abs": 2e-4}
# Answers that were wrong in a release, and that the changelog says are corrected: patterns of a URL and a field's path.
CORRECTED = [
    r"/v1/models/rates/accuracy\S*\.(mase|sql)",  # they were scaled by this model's `seasons: []`
    r"/v1/models/\w+/accuracy\S*\.(naive_\w+|relative_sql)",  # they were null
    # This pinned model showed the settings of a held version.
    r"/v1/models(/shop|\.items\[4\])\.(architecture|quality|seed|defaults)",
]


@pytest.fixture(scope="session", params=RELEASES, ids=lambda path: path.name.removesuffix(".tar.xz"))
def frozen(request, tmp_path_factory):
    """The folder of one release's files."""
    folder = tmp_path_factory.mktemp("frozen")
    with tarfile.open(request.param) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def answers(frozen):
    return json.loads((frozen / "answers.json").read_text())


@pytest.fixture
def old_server(frozen, own_server):
    """Not yet started, on the database as the release left it."""
    if url := own_server.environment.get("TEMPOCAST_DATABASE_URL"):
        with psycopg.connect(url) as connection:
            connection.execute((frozen / "postgresql.sql").read_bytes())
    else:
        (own_server.folder / "data").mkdir()
        shutil.copy(frozen / "tempocast.db", own_server.folder / "data")
    return own_server


def differences(was, now, path):
    """Every recorded field must have its value still. New fields are allowed."""
    if isinstance(was, dict) and isinstance(now, dict):
        for name, value in was.items():
            if not any(re.fullmatch(pattern, f"{path}.{name}") for pattern in CORRECTED):
                yield from differences(value, now.get(name, "(no such field)"), f"{path}.{name}")
    elif isinstance(was, list) and isinstance(now, list) and len(was) == len(now):
        for index, pair in enumerate(zip(was, now, strict=True)):
            yield from differences(*pair, f"{path}[{index}]")
    elif was != now and not (isinstance(was, float) and now == pytest.approx(was, **TOLERANCE)):
        yield f"{path} was {was!r:.200}, and is {now!r:.200}"


def start(server, answers):
    """Without a worker, which would fire schedules and prune by age once the files are old enough."""
    api = server.start(workers=0)
    api.headers["Authorization"] = f"Bearer {answers['key']}"
    return api


def assert_same_answers(api, exchanges):
    found = {}
    for exchange in exchanges:
        url = exchange["request"]["url"]
        if changed := list(differences(exchange["answer"], api.ok(**exchange["request"]), url)):
            found[url] = changed[:3]
    assert not found, json.dumps(found, indent=2)


def test_a_database_of_an_earlier_release_gives_the_same_answers_and_goes_on(old_server, answers):
    embedded = "TEMPOCAST_DATABASE_URL" not in old_server.environment
    recorded = answers["original" if embedded else "restored"]
    api = start(old_server, answers)
    assert_same_answers(api, recorded["stored"])
    shop = api.ok("GET", "/v1/models/shop")
    for shown, number in (shop, 1), (shop["pending"], 3):
        assert api.ok("GET", f"/v1/models/shop/versions/{number}")["settings"].items() <= shown.items()
    assert_same_answers(api, recorded["repeated"])  # its idempotency key is remembered
    if embedded:  # the PostgreSQL database came from a restore, which counts as a change of the data
        assert "Neither data nor settings" in api.ok("POST", "/v1/models/rates/schedule/run")["reason"]

    api.refused(401, "GET", "/v1/models", headers={"Authorization": f"Bearer {answers['revoked_key']}"})
    (link,) = (each for each in recorded["stored"] if "token=" in each["request"]["url"])
    with type(api)(base_url=api.base_url, trust_env=False) as keyless:
        keyless.refused(401, "GET", "/v1/models")
        assert_same_answers(keyless, [link])

    # Every series gets a row, so that no stored forecast holds and every version has to compute.
    assert_same_answers(api, recorded["appended"])

    # A scheduled run also makes the old version forecast, for the comparison with the new one.
    job = api.ok("POST", "/v1/models/orders/schedule/run")["job"]
    retraining = api.ok("POST", "/v1/models/shop/train")
    old_server.add_workers(1)
    assert api.finish(retraining)["version"] == 4
    api.finish({"id": job})
    assert api.ok("GET", "/v1/models/orders/runs")["items"][0]["verdict"]["reason"]
    assert api.finish(api.ok("POST", "/v1/models/orders/train"))
    orders = api.ok("GET", "/v1/models/orders")
    versions = api.ok("GET", "/v1/models/orders/versions")["items"]
    assert {each["blueprint"]["holidays"] for each in versions} == {orders["holidays"]} == {None}  # not today's "auto"
    assert orders["pending"] is None
    assert len(api.forecast("shop", version=4)["forecast"]) == 3 * 7
    assert api.forecast("shop")["version"] == 1  # still pinned
    assert "Traceback" not in old_server.log.read_text()


def test_a_backup_of_an_earlier_release_restores(frozen, answers, own_server, tempocast):
    before = (frozen / "backup.db").read_bytes()
    result = tempocast("restore", frozen / "backup.db", env=own_server.environment)
    assert result.returncode == 0, result.stderr
    assert (frozen / "backup.db").read_bytes() == before
    api = start(own_server, answers)
    for exchanges in answers["restored"].values():
        assert_same_answers(api, exchanges)


def contents(database):
    """Each table's rows, whatever its revision."""
    tables = MetaData()
    with database.read() as connection:
        tables.reflect(connection)
        found = {name: connection.execute(select(table)).all() for name, table in tables.tables.items()}
    return {name: sorted(map(repr, rows)) for name, rows in found.items()}


def row_counts(database):
    return {name: len(rows) for name, rows in contents(database).items()}


@pytest.fixture
def old_database(old_server):
    return old_server.context().database


@pytest.fixture
def add_migration(monkeypatch, tmp_path):
    """Gives the history one more migration, as a later release would."""

    def add(body):
        head, options, folder = migrate._head(), migrate._options, tmp_path / "versions"
        folder.mkdir()
        lines = ["import sqlalchemy as sa", "from alembic import op", f"revision, down_revision = 'later', {head!r}"]
        (folder / "later.py").write_text("\n".join([*lines, "def upgrade():", textwrap.indent(body, "    ")]))

        def with_folder(**attributes):
            config = options(**attributes)
            config.set_main_option("path_separator", "newline")
            config.set_main_option("version_locations", f"tempocast.migrations:versions\n{folder}")
            return config

        monkeypatch.setattr(migrate, "_options", with_folder)

    return add


# On SQLite, this copies and drops a table to which most others refer.
ALTER_MODELS = """
with op.batch_alter_table("models", table_kwargs={"sqlite_autoincrement": True}) as table:
    table.alter_column("name", nullable=True)
"""


def test_the_migrations_keep_every_row(old_database):
    before = row_counts(old_database)
    assert [name for name, count in before.items() if not count] in ([], ["workers"])
    old_database.migrate()
    renamed = {plain_names.TABLES.get(name, name): count for name, count in before.items()}
    assert renamed.items() <= row_counts(old_database).items()


def test_a_migration_that_alters_a_table_loses_no_rows_and_frees_no_ids(old_database, add_migration):
    old_database.migrate()
    with old_database.write() as connection:
        ids.set_last(connection, "models", 5_000_000)  # as if the newest models had been deleted
    before = contents(old_database)
    add_migration(ALTER_MODELS)
    old_database.migrate()
    assert contents(old_database) == before | {migrate.TABLE: ["('later',)"]}
    with old_database.write() as connection:
        assert ids.last(connection, "models") == 5_000_000
        connection.exec_driver_sql("DELETE FROM models")
    assert row_counts(old_database)["artifacts"] == 0  # deletes cascade again


@pytest.mark.parametrize(
    ("statement", "message"),
    [("SELECT missing FROM models", "missing"), ("UPDATE runs SET model_id = -1", "fk_runs_model_id|rows of runs")],
)
def test_a_migration_that_fails_undoes_the_earlier_ones_too(old_database, add_migration, statement, message):
    before = contents(old_database)
    add_migration(f"{ALTER_MODELS}\nop.create_table('new', sa.Column('id', sa.Integer))\nop.execute({statement!r})")
    with pytest.raises(SQLAlchemyError, match=message):
        old_database.migrate()
    assert contents(old_database) == before


def test_a_backup_before_the_upgrade_keeps_the_revision(frozen, old_database, tmp_path):
    """So the earlier release can restore it. Neither a backup nor a refused restore migrates the database."""
    before = contents(old_database)
    backups.write(old_database, tmp_path / "backup.db")
    with pytest.raises(ConflictError, match="holds data already"):
        backups.restore(old_database, tmp_path / "backup.db")
    assert contents(old_database) == before
    made = contents(Database(f"sqlite:///{tmp_path / 'backup.db'}"))
    assert made == before | {"workers": []}
    if old_database.embedded:
        assert made == contents(Database(f"sqlite:///{shutil.copy(frozen / 'backup.db', tmp_path / 'release.db')}"))


def test_what_a_later_release_stored_is_refused(old_database, add_migration, monkeypatch, tmp_path):
    add_migration("pass")
    old_database.migrate()
    backups.write(old_database, tmp_path / "later.db")
    monkeypatch.undo()
    empty = Database(f"sqlite:///{tmp_path / 'empty.db'}")
    attempts = [
        old_database.migrate,
        lambda: backups.write(old_database, tmp_path / "again.db"),
        lambda: backups.restore(empty, tmp_path / "later.db"),
    ]
    for attempt in attempts:
        with pytest.raises((ConflictError, SQLAlchemyError), match="of a later release"):
            attempt()
    assert contents(empty) == {}
