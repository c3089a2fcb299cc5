"""Starting, stopping and dying."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import backing
import httpx


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def test_data_models_and_queued_jobs_survive_restarts(spawned, sales, tempocast):
    server = spawned
    api = server.start(workers=0)
    api.upload("kept", sales(days=30))
    queued = [api.start_training("kept") for _ in range(3)]
    assert api.post("/v1/models/kept/train").headers["retry-after"]
    api.ok("DELETE", f"/v1/jobs/{queued[1]['id']}")
    api.ok("DELETE", f"/v1/jobs/{queued[2]['id']}")
    server.stop(signal.SIGKILL)
    (server.folder / "data" / "broker.db").unlink(missing_ok=True)  # jobs are rows, and need no message

    api = server.start()
    api.finish(queued[0])
    rows, forecast = api.rows("kept"), api.forecast("kept")
    interrupted = api.start_long_training("kept")
    with httpx.Client(base_url=api.base_url, timeout=60, trust_env=False) as other, ThreadPoolExecutor() as pool:
        waiting = pool.submit(other.post, "/v1/models/kept/train?wait=50")
        api.eventually(lambda: api.ok("GET", "/v1/jobs?status=queued")["total"])
        assert server.stop(signal.SIGINT) == 0
        assert waiting.result().json()["status"] == "queued"
    assert not any(map(is_alive, server.workers()))
    (server.folder / "data" / "tempocast.db-wal").unlink(missing_ok=True)  # as when only tempocast.db is copied

    api = server.start(workers=0)
    assert (api.rows("kept"), api.forecast("kept")) == (rows, forecast)
    assert (api.job(interrupted)["status"], api.job(interrupted)["attempts"]) == ("queued", 0)
    with subprocess.Popen([tempocast.command, "worker"], env=server.environment) as worker:
        try:
            api.eventually(lambda: api.job(interrupted)["status"] == "running")
        finally:
            worker.terminate()
    assert worker.returncode == 0


def test_a_dead_worker_is_replaced_and_a_job_that_keeps_killing_it_fails(spawned, sales):
    api = spawned.start()
    api.upload("heavy", sales())
    job = api.start_training("heavy", quality="best", channels=256)
    for attempt in (1, 2):
        api.eventually(lambda attempt=attempt: api.job(job)["attempts"] == attempt)
        os.kill(spawned.workers()[-1], signal.SIGKILL)
    job = api.job(job, wait=100)
    assert job["status"] == "failed"
    assert "worker died" in job["error"]

    spawned.stop(signal.SIGKILL)
    api.eventually(lambda: not any(map(is_alive, spawned.workers())), seconds=15)


def test_jobs_run_while_the_broker_is_down_and_its_password_is_not_logged(own_server, sales, installed):
    with backing.Redis() as redis:
        own_server.environment["TEMPOCAST_BROKER_URL"] = redis.url()
        redis.kill()
        api = own_server.start()
        api.upload("shop", sales(ids=["a"], days=20))
        api.train("shop", channels=4)
        own_server.stop()
    assert "Cannot connect to redis://" in own_server.log.read_text()
    assert redis.password not in own_server.log.read_text()


def test_serve_refuses_an_address_other_than_loopback(tempocast, tmp_path):
    result = tempocast("serve", "--host", "0.0.0.0", "--data", tmp_path / "data")
    assert result.returncode == 1
    assert "keys" in result.stderr


def test_serve_says_when_its_port_is_taken(api, tempocast, tmp_path):
    result = tempocast("serve", "--port", api.base_url.port, "--data", tmp_path)
    assert result.returncode == 1
    assert "--port" in result.stderr
