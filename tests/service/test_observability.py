"""Readiness, metrics, logs and shutdown."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy.exc import SQLAlchemyError

from tempocast.service.logs import without_passwords

FORECAST = "/v1/models/{name}/forecast"


def metric(api, name, **labels):
    families = text_string_to_metric_families(api.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples if sample.name == f"tempocast_{name}"]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def test_metrics_count_requests_by_route_and_describe_the_store(api, shop):
    before = [
        metric(api, "request_seconds_count", method="GET", route=FORECAST, status=code) for code in ("200", "404")
    ]
    for _ in range(3):  # the cached ones never reach the router
        api.forecast(shop)
    api.refused(404, "GET", "/v1/models/absent/forecast")
    api.refused(404, "GET", "/no/such/place")
    after = [metric(api, "request_seconds_count", method="GET", route=FORECAST, status=code) for code in ("200", "404")]
    assert after == [before[0] + 3, before[1] + 1]
    assert not any(text in api.get("/metrics").text for text in ("absent", "no/such"))
    assert metric(api, "datasets") == api.ok("GET", "/v1/datasets")["total"]
    assert metric(api, "jobs", status="succeeded") == api.ok("GET", "/v1/jobs?status=succeeded")["total"] > 0
    assert metric(api, "database_bytes") > 10_000


@pytest.mark.parametrize(("sent", "kept"), [("from-a-proxy.7", True), ('two "words"', False), ("x" * 65, False)])
def test_an_answer_carries_the_callers_request_id_if_it_is_plain(api, sent, kept):
    answered = api.get("/v1/datasets/absent", headers={"X-Request-Id": sent}).headers["x-request-id"]
    assert answered == sent if kept else len(answered) == 16


def test_json_logs_lead_from_a_request_to_its_job_and_hold_no_secret(own_server, sales, tempocast):
    own_server.environment |= {"TEMPOCAST_LOG_FORMAT": "json", "TEMPOCAST_LOG_REQUESTS": "true"}
    api = own_server.start()
    api.upload("logged", sales(ids=["a"], days=20))
    accepted = api.put("/v1/models/logged", json={"dataset": "logged", "horizon": 2, "quality": "fast", "channels": 4})
    job = api.finish(accepted.json())
    key = tempocast("keys", "create", "reader", "--scope", "read", env=own_server.environment).stdout.strip()
    api.ok("GET", "/v1/models/logged/forecast", headers={"Authorization": f"Bearer {key}"})
    assert api.get(f"/v1/models/{key}/forecast", params={"token": key}).is_client_error
    own_server.stop()

    text = own_server.log.read_text()
    lines = [json.loads(line) for line in text.splitlines()]
    (request,) = (line for line in lines if line.get("request") == accepted.headers["x-request-id"])
    assert (request["message"], request["status"], request["job"]) == ("PUT /v1/models/{name}", 202, job["id"])
    manual = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()
    assert f'"logger": "{request["logger"]}"' in manual
    assert any("succeeded" in line["message"] for line in lines if line.get("job") == job["id"])
    assert key not in text


@pytest.mark.parametrize(
    ("line", "logged"),
    [
        ("to redis://:hunter2@host:6379/0 failed", "to redis://:***@host:6379/0 failed"),
        ("'postgresql://me:p@ss/w:rd@host/db'", "'postgresql://me:***@host/db'"),
        ("host=db password=hunter2 user=me", "host=db password=*** user=me"),
        ("Serving http://127.0.0.1:8000, by me@host", "Serving http://127.0.0.1:8000, by me@host"),
    ],
)
def test_passwords_are_struck_from_logs(line, logged):
    assert without_passwords(line) == logged


def test_a_stopping_server_finishes_the_upload_that_it_has_begun(own_server, sales):
    api = own_server.start(workers=0)
    assert api.ok("GET", "/ready") == {"status": "ready"}
    csv, begun, go_on = sales().to_csv(index=False).encode(), threading.Event(), threading.Event()

    def body():
        yield csv[:100]
        begun.set()
        go_on.wait(30)
        yield csv[100:]

    def is_turned_away():
        try:
            return api.get("/ready").status_code == 503
        except httpx.TransportError:
            return True

    with httpx.Client(base_url=api.base_url, timeout=60, trust_env=False) as other, ThreadPoolExecutor() as pool:
        upload = pool.submit(other.put, "/v1/datasets/late", content=body())
        begun.wait(30)
        api.ok("GET", "/ready")  # by now the server has read the upload's head
        own_server.processes[0].terminate()
        api.eventually(is_turned_away)
        go_on.set()
        assert upload.result().status_code == 201
    own_server.processes[0].join(30)
    assert own_server.processes[0].exitcode == 0


def test_a_server_is_not_ready_on_the_tables_of_another_release(own_server):
    api = own_server.start(workers=0)
    with own_server.context().database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = 'later'")
    assert "another release" in api.refused(503, "GET", "/ready")["detail"]
    with pytest.raises(SQLAlchemyError, match="later release"):  # which `serve` and `worker` print, and stop
        own_server.context().database.migrate()


def test_without_its_database_a_server_answers_503_and_tells_a_stranger_no_more(own_server, daemons):
    with daemons[0].database() as url:
        own_server.environment["TEMPOCAST_DATABASE_URL"] = url
        api = own_server.start(workers=0)
    for path in ("/health", "/ready", "/metrics", "/v1/models"):
        assert str(daemons[0].port) not in api.refused(503, "GET", path)["detail"]
