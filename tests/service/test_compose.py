"""docker-compose.yml's own commands, settings and health checks, run as plain processes on 127.0.0.1."""

import os
import re
import secrets
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import backing
import httpx
import yaml

TEXT = (Path(__file__).parents[2] / "docker-compose.yml").read_text()


def test_no_service_runs_as_root_or_has_a_default_secret():
    users = {str(each["user"]).partition(":")[0] for each in yaml.safe_load(TEXT)["services"].values()}
    assert not users & {"root", "0"}
    secret_uses = re.findall(r"\$\{\w+_(?:PASSWORD|KEY)(..)", TEXT)
    assert set(secret_uses) == {":?"}


def test_its_commands_bring_up_a_service_that_trains_and_serves(daemons, tempocast, sales, eventually, tmp_path):
    (postgres, redis), key, port = daemons, secrets.token_hex(24), backing.free_port()
    values = {"POSTGRES_PASSWORD": postgres.password, "REDIS_PASSWORD": redis.password, "TEMPOCAST_FIRST_KEY": key}
    with ExitStack() as stack:
        places = {
            "database:5432/tempocast": stack.enter_context(postgres.database()).partition("@")[2],
            "broker:6379/0": f"127.0.0.1:{redis.port}/0",
            "5432": str(postgres.port),
            "6379": str(redis.port),
            "8000": str(port),
            "/tmp/": f"{tmp_path}/",
            "$$": "$",
        }
        text = re.sub("|".join(map(re.escape, places)), lambda found: places[found[0]], TEXT)
        text = re.sub(r"\$\{\w+:-([^}]*)}", r"\1", text)
        services = yaml.safe_load(re.sub(r"\$\{(\w+):\?[^}]*}", lambda found: values[found[1]], text))["services"]

        def options(name):
            path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
            return {"env": {"PATH": path, "OMP_NUM_THREADS": "1"} | services[name]["environment"], "cwd": tmp_path}

        def is_healthy(name):
            form, *words = services[name]["healthcheck"]["test"]
            return not subprocess.run(words, shell=form == "CMD-SHELL", capture_output=True, **options(name)).returncode

        assert [is_healthy(name) for name in ("database", "broker", "api", "worker")] == [True, True, False, False]
        assert tempocast(*services["migrate"]["command"], **options("migrate")).returncode == 0
        for name in ("api", "worker"):
            command = [tempocast.command, *services[name]["command"]]
            stack.callback(stack.enter_context(subprocess.Popen(command, **options(name))).terminate)
        eventually(lambda: is_healthy("api") and is_healthy("worker"))

        api = stack.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False))
        assert api.get("/metrics").status_code == 401
        api.headers["Authorization"] = f"Bearer {key}"
        api.put("/v1/datasets/shop", content=sales().to_csv(index=False))
        api.put("/v1/models/shop?wait=100", json={"dataset": "shop", "horizon": 2, "quality": "fast", "channels": 4})
        assert len(api.get("/v1/models/shop/forecast").json()["forecast"]) == 6
    assert [path.name for path in tmp_path.iterdir()] == ["heartbeat"]  # no process needs a disk
