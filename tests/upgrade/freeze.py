"""Freezes a release: fills a database through its HTTP API and commands, and records the answers that it then gives.

    python tests/upgrade/freeze.py PATH/TO/THAT/RELEASE/.venv/bin/tempocast NAME

It writes releases/NAME.tar.xz, which tests/service/test_upgrade.py opens with today's code. That holds:

    tempocast.db      the SQLite database, as the stopped server left it
    backup.db         what `tempocast backup` made of it
    postgresql.sql    a dump of the PostgreSQL database into which the release restored that backup
    answers.json      an API key, and requests with their answers, from the `original` and the `restored` database
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic, sleep

import data
import httpx

sys.path.append(str(Path(__file__).parents[2] / "bench"))
import backing

WAIT = {"wait": 300}
ADDED = {
    "method": "POST",
    "url": "/v1/datasets/orders/observations?mode=add&idempotency_key=late-order&decimal=point",
    "content": "ds,store,item,units\n2024-05-07,north,mug,3\n",
}


class Release:
    """The commands of the release, on one database."""

    def __init__(self, command, folder, **settings):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("TEMPOCAST_")}
        self.command, self.environment = command, inherited | {"TEMPOCAST_DATA": str(folder)} | settings

    def run(self, *arguments):
        return subprocess.check_output([self.command, *arguments], env=self.environment, text=True).strip()

    @contextmanager
    def serve(self, key, *, workers):
        port = backing.free_port()
        command = [self.command, "serve", "--port", str(port), "--workers", str(workers)]
        options = {"headers": {"Authorization": f"Bearer {key}"}, "timeout": 400, "trust_env": False}
        with (
            subprocess.Popen(command, env=self.environment) as process,
            httpx.Client(base_url=f"http://127.0.0.1:{port}", **options) as api,
        ):
            try:
                wait_for(lambda: api.get("/health").is_success)
                yield api
            finally:
                process.terminate()


def wait_for(condition):
    deadline = monotonic() + backing.PATIENCE
    while monotonic() < deadline:
        with suppress(httpx.ConnectError):
            if condition():
                return
        sleep(0.2)
    raise TimeoutError


def call(api, method, url, **request):
    response = api.request(method, url, **request)
    assert response.is_success, f"{method} {url}: {response.text}"
    return response.json()


def finish(api, method, url, body):
    job = call(api, method, url, json=body, params=WAIT)
    assert job["status"] == "succeeded", job
    return job


def fill(api, files):
    """Gives the URLs that could not be guessed."""
    for name, parts in files.items():
        call(api, "PUT", f"/v1/datasets/{name}", content=parts[0], params=data.UPLOAD_OPTIONS.get(name))
    for name, settings in data.MODELS:
        finish(api, "PUT", f"/v1/models/{name}", data.SMALL | settings)
    call(api, "PUT", "/v1/models/shop/pin", json={"version": 1})
    for step in range(1, data.APPENDS):
        for name, parts in files.items():
            call(api, "POST", f"/v1/datasets/{name}/observations", content=parts[step])
            call(api, "GET", f"/v1/models/{name}/forecast")  # which issues it
    call(api, **ADDED)

    call(api, "PUT", "/v1/models/orders/schedule", json={"after_rows": 1000})
    call(api, "PUT", "/v1/models/rates/schedule", json={"cron": "0 3 1 1 *", "timezone": "Asia/Tokyo"})
    assert call(api, "POST", "/v1/models/rates/schedule/run", params=WAIT)["verdict"]
    backtest = finish(api, "POST", "/v1/models/power/backtests", {"windows": 2})["id"]
    design = {"architectures": ["tcn", "gru"], "basis": "parameters", "sizes": [4000], "seeds": 1}
    settings = {"dataset": "balance", "horizon": 3, "quality": "fast"}
    comparison = finish(api, "POST", "/v1/comparisons", settings | design)["id"]
    link = call(api, "POST", "/v1/models/shop/links", json={"name": "Budget", "history": True})["token"]
    sleep(3)  # forecasts are logged a moment after they are served
    backtests = [f"/v1/backtests/{backtest}{part}" for part in ("", "/series", "/forecast")]
    return [*backtests, f"/v1/comparisons/{comparison}", f"/v1/models/shop/table?token={link}&format=json"]


def record(api, files, urls):
    """The requests in the order in which the test repeats them, each with its answer."""
    urls = [*urls, *(f"/v1/{kind}" for kind in ("datasets", "models", "jobs", "schedules", "comparisons"))]
    urls += ["/v1/models/shop/links", "/v1/models/rates/schedule", "/v1/models/rates/runs"]
    urls += ["/v1/models/power/backtests", "/v1/models/shop/future", "/v1/models/orders/totals?by=store"]
    forecasts = []
    for name in files:  # each dataset has a model of its name
        urls += [f"/v1/datasets/{name}{part}" for part in ("", "/series", "/observations")]
        urls += [f"/v1/models/{name}{part}" for part in ("", "/versions", "/issued", "/accuracy", "/accuracy/series")]
        numbers = [each["version"] for each in call(api, "GET", f"/v1/models/{name}/versions")["items"]]
        urls += [f"/v1/models/{name}/versions/{number}" for number in numbers]
        forecasts += [f"/v1/models/{name}/forecast{query}" for query in ("", *(f"?version={n}" for n in numbers))]
    forecasts.append("/v1/models/shop/forecast?quantiles=0.01,0.33,0.99")

    def get(urls):
        return [{"method": "GET", "url": url} for url in urls]

    def post(url, content=None):
        return {"method": "POST", "url": url, "content": content}

    changes = json.dumps({"changes": [{"column": "display", "set": "door"}, {"column": "price", "multiply": 0.9}]})
    stages = {
        "stored": get(urls + forecasts),
        "repeated": [ADDED],
        "appended": [
            *(post(f"/v1/datasets/{name}/observations", parts[-1]) for name, parts in files.items()),
            *get(forecasts),
            post("/v1/models/shop/scenario", changes),
        ],
    }
    return {stage: [{"request": r, "answer": call(api, **r)} for r in requests] for stage, requests in stages.items()}


def dump(url):
    """Plain SQL, without psql's own commands and the settings that only some versions of PostgreSQL have."""
    command = [backing.program("pg_dump"), "--rows-per-insert=100", "--no-owner", "--no-privileges", url]
    left_out = r"(?m)^(--|\\(un)?restrict |SET (?!client_encoding|standard_conforming_strings)).*\n"
    return re.sub(left_out, "", subprocess.check_output(command, encoding="utf-8"))


def freeze(command, folder):
    frozen, files = folder / "frozen", data.datasets()
    frozen.mkdir()
    embedded = Release(command, folder / "data")
    key = embedded.run("keys", "create", "operator", "--scope", "admin")
    revoked = embedded.run("keys", "create", "former")
    embedded.run("keys", "revoke", "former")
    with embedded.serve(key, workers=1) as api:
        urls = fill(api, files)
    embedded.run("backup", frozen / "backup.db")
    shutil.copy(folder / "data" / "tempocast.db", frozen)

    answers = {"key": key, "revoked_key": revoked}
    with embedded.serve(key, workers=0) as api:
        answers["original"] = record(api, files, urls)
    with backing.Postgres() as postgres, postgres.database() as url:
        shared = Release(command, folder / "shared", TEMPOCAST_DATABASE_URL=url)
        shared.run("restore", frozen / "backup.db")
        (frozen / "postgresql.sql").write_text(dump(url), encoding="utf-8")
        with shared.serve(key, workers=0) as api:
            answers["restored"] = record(api, files, urls)
    (frozen / "answers.json").write_text(json.dumps(answers))
    return sorted(frozen.iterdir())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", help="the release's `tempocast`")
    parser.add_argument("name", help="the release's version or commit")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        paths = freeze(arguments.command, Path(folder))
        with tarfile.open(Path(__file__).with_name("releases") / f"{arguments.name}.tar.xz", "x:xz") as archive:
            for path in paths:
                archive.add(path, path.name)


if __name__ == "__main__":
    main()
