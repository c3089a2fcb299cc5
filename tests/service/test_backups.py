"""Backup and restore, from and to each set-up."""

import stat

import pandas as pd
import pytest
from sqlalchemy import select

from tempocast.service.store.database import Database
from tempocast.service.store.tables import metadata


def contents(database):
    """Less the revisions, which a restore moves on."""
    with database.read() as connection:
        rows = {table.name: connection.execute(select(table)).mappings().all() for table in metadata.sorted_tables}
    blank = {"revision": None, "dataset_revision": None}
    return {name: sorted(repr({**row, **blank}) for row in found) for name, found in rows.items()}


@pytest.fixture
def backup(server, shop, sales, tempocast, tmp_path):
    """With a series that ended years ago, and that a restore must not retire."""
    old = sales(ids=["old"])
    server.api.append(shop, old.assign(ds=old.ds.str.replace("2024", "2020")), force=True)
    result = tempocast("backup", tmp_path / "a backup?.db", env=server.environment)
    assert result.returncode == 0, result.stderr
    return tmp_path / "a backup?.db"


def test_a_backup_of_a_running_server_restores_to_one_that_serves_the_same(api, shop, backup, own_server, tempocast):
    assert [(path, stat.S_IMODE(path.stat().st_mode)) for path in backup.parent.iterdir()] == [(backup, 0o600)]
    later = api.start_training(shop + "-later", dataset=shop)
    api.ok("DELETE", f"/v1/models/{shop}-later")
    assert tempocast("restore", backup, env=own_server.environment).returncode == 0

    restored = own_server.start(workers=0)
    assert restored.rows(shop) == api.rows(shop)
    pd.testing.assert_frame_equal(*(pd.DataFrame(each.forecast(shop)["forecast"]) for each in (restored, api)))
    assert restored.ok("POST", f"/v1/models/{shop}/train")["id"] > later["id"]

    again = tempocast("restore", backup, env=own_server.environment)
    assert (again.returncode, "holds data already" in again.stderr) == (1, True)


def test_a_move_to_postgresql_keeps_every_row(backup, daemons, tempocast, server):
    """From the file that a stopped embedded server leaves, which is what a backup is."""
    with daemons[0].database() as url:
        result = tempocast("restore", backup, env=server.environment | {"TEMPOCAST_DATABASE_URL": url})
        assert result.returncode == 0, result.stderr
        moved = contents(Database(url))
    assert moved == contents(Database(f"sqlite:///{backup.rename(backup.with_name('plain.db'))}"))
    assert all(moved[name] for name in ("chunks", "artifacts", "jobs"))


def test_mistakes_get_a_message_and_change_nothing(tempocast, tmp_path):
    (tmp_path / "sales.csv").write_text("ds,y\n" * 100)
    mistakes = {
        ("backup", "sales.csv"): "exists",
        ("backup", "new.db"): "--data",
        ("restore", "sales.csv"): "not a database",
    }
    for command, mention in mistakes.items():
        result = tempocast(*command, cwd=tmp_path, env={})
        assert (result.returncode, mention in result.stderr) == (1, True), result.stderr
    assert (tmp_path / "sales.csv").read_text() == "ds,y\n" * 100
    assert not (tmp_path / "new.db").exists()
