"""The quick form of bench/faults.py, and a disk that fills up."""

import shutil
import subprocess

import faults
import pytest
from sqlalchemy import event

from tempocast.service.forecasting import worker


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


def test_a_training_whose_version_finds_no_room_fails_with_that_reason(own_server, sales, brief_trainings):
    own_server.environment["TEMPOCAST_MAX_ATTEMPTS"] = "1"
    api = own_server.start(workers=0)
    api.upload("shop", sales(ids=["a"], days=20))
    job, context = api.start_training("shop", channels=8), own_server.context()
    # SQLite then lets the file grow no further.
    event.listen(context.database.engine, "connect", lambda raw, _: raw.execute("PRAGMA max_page_count=1"))
    worker.drain(context)
    assert (api.job(job)["status"], "disk is full" in api.job(job)["error"]) == ("failed", True)
    assert api.ok("GET", "/v1/models/shop/versions")["total"] == 0
