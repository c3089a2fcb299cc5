"""A real `tempocast serve`, with its real worker, and a client that speaks HTTP to it."""

import os
import re
import signal
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest import mock

import backing
import cluster
import httpx
import numpy as np
import pandas as pd
import pytest

from tempocast.service.forecasting.context import Context
from tempocast.service.settings import Settings

COMMAND = str(Path(sys.executable).with_name("tempocast"))
PATIENCE = 120


def eventually(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


class Api(httpx.Client):
    """Shorthands for the steps that tests share. Each asserts that its step worked."""

    eventually = staticmethod(eventually)

    def ok(self, method, url, **request):
        response = self.request(method, url, **request)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def refused(self, status, method, url, **request):
        response = self.request(method, url, **request)
        assert response.status_code == status, response.text
        assert response.headers["content-type"] == "application/problem+json"
        assert response.json()["status"] == status
        return response.json()

    def upload(self, name, frame, **params):
        return self.ok("PUT", f"/v1/datasets/{name}", content=frame.to_csv(index=False), params=params)

    def append(self, name, rows, **params):
        body = {"content": rows.to_csv(index=False)} if isinstance(rows, pd.DataFrame) else {"json": rows}
        return self.ok("POST", f"/v1/datasets/{name}/observations", params=params, **body)

    def rows(self, name, **params):
        return self.ok("GET", f"/v1/datasets/{name}/observations", params=params)

    def start_training(self, name, **settings):
        return self.ok("PUT", f"/v1/models/{name}", json={"dataset": name, "horizon": 4, "quality": "fast"} | settings)

    def start_long_training(self, name, **settings):
        """One that runs for minutes, and has read its data by the time this returns."""
        job = self.start_training(name, quality="best", architecture="lstm", channels=128, **settings)
        eventually(lambda: self.job(job)["progress"] > 0)
        return job

    def job(self, job, wait=0):
        return self.ok("GET", f"/v1/jobs/{job['id']}", params={"wait": wait})

    def finish(self, job):
        job = self.job(job, wait=PATIENCE)
        assert job["status"] == "succeeded", job
        return job

    def train(self, name, **settings):
        return self.finish(self.start_training(name, **settings))

    def forecast(self, name, **params):
        return self.ok("GET", f"/v1/models/{name}/forecast", params=params)

    def assert_forecast_is_current(self, model, dataset=None, **params):
        """What the caches serve equals a replay of the exported rows, which touches none of them."""
        served = self.forecast(model, **params)
        history = {"history": self.rows(dataset or model)}
        replayed = self.ok("POST", f"/v1/models/{model}/forecast", json=history, params=params)
        tables = (pd.DataFrame(answer["forecast"]) for answer in (served, replayed))
        pd.testing.assert_frame_equal(*tables, check_dtype=False, rtol=1e-4, atol=1e-4)
        assert (served["skipped"], served["shortened"]) == (replayed["skipped"], replayed["shortened"])
        return served


class Server:
    """The real commands, forked from a process that has done their imports, which saves seconds at each start."""

    def __init__(self, folder, environment):
        self.folder, self.log = folder, folder / "server.log"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("TEMPOCAST_")}
        self.environment = inherited | {"TEMPOCAST_DATA": str(folder / "data")} | environment
        self.chronos = folder / "chronos"  # absent until a test fills it, so that none downloads the real weights
        self.environment["TEMPOCAST_FOUNDATION_FOLDER"] = str(self.chronos)
        self.processes, self.brief = [], True

    def start(self, workers=1):
        self.log.write_text("")
        self.processes = [cluster.fork(["serve", "--port", "0", "--workers", "0"], self.environment, self.log)]
        self._connect(self.processes[0].is_alive)
        self.add_workers(workers)
        return self.api

    def add_workers(self, workers):
        ready = self.log.read_text().count(" is ready") + workers
        self.processes += [
            cluster.fork(["worker"], self.environment, self.log, brief=self.brief) for _ in range(workers)
        ]
        eventually(lambda: self.log.read_text().count(" is ready") == ready)  # and handles signals

    def _connect(self, is_alive):
        eventually(lambda: "Serving" in self.log.read_text() or not is_alive())
        assert is_alive(), self.log.read_text()
        url = re.search(r"Serving (\S+),", self.log.read_text())[1]
        self.api = Api(base_url=url, timeout=2 * PATIENCE, trust_env=False)
        self.api.ok("GET", "/health")

    def stop(self):
        for process in self.processes:
            process.terminate()
        for process in self.processes:
            process.join(PATIENCE)
        assert [process.exitcode for process in self.processes if process.exitcode != 0] == [], self.log.read_text()

    def context(self):
        """For running use cases in the test's process, on this server's database."""
        with mock.patch.dict(os.environ, self.environment, clear=True):
            return Context(Settings())


class Spawned(Server):
    """`tempocast serve` as a user starts it, with the workers that it keeps alive."""

    def start(self, workers=1):
        with self.log.open("w") as log:
            command = [COMMAND, "serve", "--port", "0", "--workers", str(workers)]
            self.processes = [subprocess.Popen(command, env=self.environment, stdout=log, stderr=log)]
        self._connect(lambda: self.processes[0].poll() is None)
        return self.api

    def stop(self, how=signal.SIGTERM):
        for process in self.processes:
            process.send_signal(how)
            return process.wait(PATIENCE)
        return None

    def workers(self):
        """The process ids of all that it has started."""
        return [int(pid) for pid in re.findall(r"Started worker (\d+)", self.log.read_text())]


@pytest.fixture(scope="session")
def installed():
    if missing := backing.missing():
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"needs PostgreSQL and Redis, and {', '.join(missing)} cannot be found")


@pytest.fixture(scope="session")
def daemons(installed):
    """This session's own PostgreSQL and Redis."""
    with backing.Postgres() as postgres, backing.Redis() as redis:
        yield postgres, redis


def embedded(_):
    return lambda: nullcontext({})


def postgresql(request):
    postgres, redis = request.getfixturevalue("daemons")
    unused = list(range(1, 16))  # Redis numbers its databases

    @contextmanager
    def fresh():
        number = unused.pop()
        with postgres.database() as url:
            yield {"TEMPOCAST_DATABASE_URL": url, "TEMPOCAST_BROKER_URL": redis.url(number)}
        unused.insert(0, number)

    return fresh


SETUPS = {"embedded": embedded, "postgresql": postgresql, "thorough": embedded}
# The modules about the store and jobs run on both databases. Trainings are brief, except for the modules that are not
# named here: those are about what a model has learned.
ON_BOTH = {
    *("append_guards", "leads", "undo"),
    *("auth", "backups", "datasets", "forecasts", "migrations", "refusals", "stalled", "state"),
    *(
        "jobs",
        "leases",
        "models",
        "observability",
        "accuracy",
        "short_futures",
        "pending",
        "retraining",
        "store",
        "upgrade",
    ),
}
RUNS_ON = dict.fromkeys(ON_BOTH, ("embedded", "postgresql")) | {
    "fuzzing": ["postgresql"],  # which refuses more values than SQLite
    **{module: ["embedded"] for module in ("client", "docs", "examples", "faults", "page", "processes", "sizing")},
    "foundation": ["embedded"],
    "outside_services": ["embedded"],
    "time_zones": ["embedded"],
    "undeclared": ["embedded"],
}


def pytest_configure(config):
    config.addinivalue_line("markers", "thorough: trains in full, although the rest of its module trains briefly")


def pytest_generate_tests(metafunc):
    if "setup" in metafunc.fixturenames:
        module = metafunc.definition.path.stem.removeprefix("test_")
        is_marked = metafunc.definition.get_closest_marker("thorough")
        setups = ["thorough"] if is_marked else RUNS_ON.get(module, ["thorough"])
        metafunc.parametrize("setup", setups, indirect=True, scope="session")


@pytest.fixture(scope="session")
def setup(request):
    """Makes an empty database and broker, and gives the environment that points at them."""
    make = SETUPS[request.param](request)
    make.brief = request.param != "thorough"
    return make


@contextmanager
def _server(kind, setup, folder, **settings):
    with setup() as environment:
        server = kind(folder, environment | {f"TEMPOCAST_{name.upper()}": str(v) for name, v in settings.items()})
        server.brief = setup.brief
        try:
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def server(setup, tmp_path_factory):
    settings = {"limits__max_upload_bytes": 8_000_000, "limits__max_series": 500, "allowed_hosts": "forecasts.test"}
    with _server(Server, setup, tmp_path_factory.mktemp("server"), **settings) as server:
        server.start()
        yield server
        assert "Traceback" not in server.log.read_text()


@pytest.fixture(scope="session")
def api(server):
    return server.api


@pytest.fixture
def own_server(setup, tmp_path):
    """Not yet started."""
    with _server(Server, setup, tmp_path, max_attempts=2, max_queued_jobs=3) as server:
        yield server


@pytest.fixture
def spawned(setup, tmp_path):
    """Not yet started, and free to be killed."""
    with _server(Spawned, setup, tmp_path, lease_seconds=2, max_attempts=2, max_queued_jobs=3) as server:
        yield server


@pytest.fixture(scope="session")
def tempocast():
    def run(*arguments, **options):
        return subprocess.run(
            [COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=PATIENCE, **options
        )

    run.command = COMMAND
    return run


@pytest.fixture(name="eventually", scope="session")
def _eventually():
    return eventually


@pytest.fixture
def brief_trainings():
    """For jobs that run in the test's own process."""
    with cluster.brief_trainings():
        yield


@pytest.fixture
def name():
    return f"t{uuid.uuid4().hex[:10]}"


@pytest.fixture(scope="session")
def sales():
    """Daily sales from 2024-01-01, with promotions that are known for `ahead` days past the last sale."""

    def make(ids=("a", "b", "c"), days=60, ahead=8, seed=0):
        random, frames = np.random.default_rng(seed), []
        for level, unique_id in enumerate(ids, 1):
            step = np.arange(days + ahead)
            promo = (random.random(len(step)) < 0.3).astype(int)
            y = level * (50 + 10 * np.sin(2 * np.pi * step / 7) + 25 * promo + random.normal(size=len(step)))
            ds = pd.date_range("2024-01-01", periods=len(step)).strftime("%Y-%m-%d")
            columns = {"unique_id": unique_id, "ds": ds, "y": np.where(step < days, y.round(2), np.nan), "promo": promo}
            frames.append(pd.DataFrame(columns))
        return pd.concat(frames, ignore_index=True)

    return make


@pytest.fixture(scope="session")
def _shop_model(api, sales):
    api.upload("shop", sales())
    api.train("shop", known=["promo"])


@pytest.fixture
def shop(api, sales, _shop_model):
    """The name of a trained model and of its dataset, which holds `sales()` again: last sale on 2024-02-29."""
    api.upload("shop", sales(), force=True)
    return "shop"
