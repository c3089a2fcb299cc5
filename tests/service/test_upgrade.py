"""What each release stored gives the same answers today. tests/upgrade/freeze.py made the files."""

import json
import shutil
import tarfile
from pathlib import Path

import psycopg
import pytest

RELEASES = sorted((Path(__file__).parents[1] / "upgrade" / "releases").glob("*.tar.xz"))
# Networks compute in float32, whose last digits depend on the CPU. The values are mostly between 10 and 100.
TOLERANCE = {"rel": 1e-5, "abs": 2e-4}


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


def differences(was, now, path=""):
    """Every recorded field must have its value still. New fields are allowed."""
    if isinstance(was, dict) and isinstance(now, dict):
        for name, value in was.items():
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
        if changed := list(differences(exchange["answer"], api.ok(**exchange["request"]))):
            found[exchange["request"]["url"]] = changed[:3]
    assert not found, json.dumps(found, indent=2)


def test_a_database_of_an_earlier_release_gives_the_same_answers_and_goes_on(old_server, answers):
    embedded = "TEMPOCAST_DATABASE_URL" not in old_server.environment
    recorded = answers["original" if embedded else "restored"]
    api = start(old_server, answers)
    assert_same_answers(api, recorded["stored"])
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
