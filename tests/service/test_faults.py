"""The quick form of bench/faults.py, and a disk that fills up."""

import re
import shutil
import subprocess
from contextlib import suppress
from itertools import count
from unittest import mock

import faults
import pytest

from tempocast.service.forecasting import worker
from tempocast.service.store import disk_reserve


@pytest.mark.parametrize("kind", ["embedded", "postgresql"])
def test_nothing_is_lost_or_stale_when_each_part_is_killed_once(request, kind):
    if kind == "postgresql":
        request.getfixturevalue("installed")
    result = faults.run(kind, rounds=1)
    assert result["violations"] == []
    traffic = result["traffic"]
    assert all(traffic[name] for name in ("appends", "forecasts", "jobs ended", "requests struck by a fault"))


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_refuses_writes_loses_nothing_and_needs_no_restart(small_disk, own_server, sales):
    own_server.environment["TEMPOCAST_DATA"] = str(small_disk)
    api, more = own_server.start(workers=0), sales(days=3000).to_csv(index=False)
    api.upload("shop", sales())
    rows = api.rows("shop")
    (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free))
    for method, path in (("PUT", "/v1/datasets/shop"), ("POST", "/v1/datasets/shop/observations")):
        assert "disk is full" in api.refused(503, method, f"{path}?force=true", content=more)["detail"]
        assert api.rows("shop") == rows
    (small_disk / "filler").unlink()
    api.ok("PUT", "/v1/datasets/shop", content=more)
    assert len(api.rows("shop")) == 3 * 3008


@pytest.mark.parametrize("filled_by", ["the database", "another program", "both"])
def test_a_deletion_makes_room_on_a_full_disk(small_disk, own_server, sales, eventually, filled_by):
    own_server.environment["TEMPOCAST_DATA"] = str(small_disk)
    api, file = own_server.start(), sales(days=3000).to_csv(index=False)
    api.upload("large", sales(ids=list("abcdefghijklmnop"), days=3000))
    api.upload("shop", sales())
    rows = api.rows("shop")

    def upload_until_refused():
        name = next(f"d{n}" for n in count() if not api.put(f"/v1/datasets/d{n}", content=file).is_success)
        assert "disk is full" in api.refused(503, "PUT", f"/v1/datasets/{name}", content=file)["detail"]

    if filled_by != "another program":
        upload_until_refused()
    if filled_by != "the database":
        with suppress(OSError):
            (small_disk / "filler").write_bytes(bytes(2**24))
        upload_until_refused()
        api.refused(503, "DELETE", "/v1/datasets/large/series?series=a,b,c,d,e,f,g,h,i,j,k,l")
        assert shutil.disk_usage(small_disk).free == 0  # the reserve is kept for a deletion that frees something
    api.ok("DELETE", "/v1/datasets/large")
    eventually(lambda: api.put("/v1/datasets/new", content=file).is_success, 30)  # once the worker has removed its rows
    assert (len(api.rows("new")), api.rows("shop")) == (3 * 3008, rows)


def test_a_shorter_undo_log_makes_room_on_a_full_disk(small_disk, own_server, sales, eventually):
    own_server.environment["TEMPOCAST_DATA"] = str(small_disk)
    api, files = own_server.start(workers=0), (sales(days=9000, seed=seed).to_csv(index=False) for seed in count())
    file = next(file for file in files if not api.put("/v1/datasets/d", content=file).is_success)
    assert "disk is full" in api.refused(503, "PUT", "/v1/datasets/d", content=file)["detail"]
    own_server.environment["TEMPOCAST_UNDO_DAYS"] = "1e-8"
    own_server.add_workers(1)
    eventually(lambda: api.put("/v1/datasets/d", content=file).is_success, 30)


def test_the_size_of_the_database_counts_its_log(own_server, sales):
    api = own_server.start(workers=0)
    api.upload("shop", sales(days=3000))
    files = [(own_server.folder / "data" / name).stat().st_size for name in ("tempocast.db", "tempocast.db-wal")]
    assert all(files)
    assert float(re.search(r"^tempocast_database_bytes (.+)", api.get("/metrics").text, re.M)[1]) == sum(files)


def test_a_training_whose_version_finds_no_room_fails_with_that_reason(own_server, sales, brief_trainings):
    own_server.environment["TEMPOCAST_MAX_ATTEMPTS"] = "1"
    api = own_server.start(workers=0)
    api.upload("shop", sales(ids=["a"], days=20))
    job, context = api.start_training("shop", channels=8), own_server.context()
    with context.database.engine.connect() as connection:
        connection.exec_driver_sql("VACUUM")  # migrations may leave free pages, in which the version would fit
    with mock.patch.object(disk_reserve, "MOST_PAGES", 1):  # SQLite then lets the file grow no further
        worker.drain(context)
    assert (api.job(job)["status"], "disk is full" in api.job(job)["error"]) == ("failed", True)
    assert api.ok("GET", "/v1/models/shop/versions")["total"] == 0
