"""Keys, links and CORS, on two API processes that share a database."""

import asyncio
import itertools

import httpx
import pytest
from typer.testing import CliRunner

from tempocast.service.api.app import create_app
from tempocast.service.cli import app as command_line
from tempocast.service.forecasting.admin import api_keys

FIRST = "first-key-of-the-tests-0123456789abcdef"
FORECAST = "/v1/models/locked/forecast"
PAGE = "https://page.test"


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def keys(server, *arguments):
    settings = {name: value for name, value in server.environment.items() if name.startswith("TEMPOCAST_")}
    return CliRunner().invoke(command_line, ["keys", *arguments], env=settings)


@pytest.fixture(scope="module")
def servers(server, setup, tmp_path_factory, sales):
    """Both clients hold the first key. Only the second process allows an origin."""
    with setup() as environment:
        environment = environment | {"TEMPOCAST_FIRST_KEY": FIRST, "TEMPOCAST_LOG_REQUESTS": "true"}
        first = type(server)(tmp_path_factory.mktemp("keys"), environment)
        shared = {"TEMPOCAST_DATA": first.environment["TEMPOCAST_DATA"], "TEMPOCAST_ALLOWED_ORIGINS": PAGE}
        second, started = type(server)(tmp_path_factory.mktemp("keys"), environment | shared), []
        try:
            for each, workers in ((first, 1), (second, 0)):
                each.start(workers).headers.update(bearer(FIRST))
                started.append(each)
            first.api.upload("locked", sales(ids=["a"], days=12))
            first.api.train("locked", channels=4)
            yield first, second
        finally:
            for each in started:
                each.stop()


@pytest.fixture
def strangers(servers):
    """A client with no key, for each process."""
    clients = [type(each.api)(base_url=each.api.base_url, timeout=120, trust_env=False) for each in servers]
    yield clients
    for client in clients:
        client.close()


@pytest.fixture
def make_key(servers, name):
    return lambda scope: keys(servers[0], "create", f"{name}-{scope}", "--scope", scope).stdout.strip()


def test_every_route_needs_a_key_except_the_pages_and_health_checks(strangers):
    stranger = strangers[0]
    specification = stranger.ok("GET", "/openapi.json")
    assert specification["components"]["securitySchemes"]["key"]["scheme"] == "bearer"
    routes = [(method, path) for path, item in specification["paths"].items() for method in item if "/v1/" in path]
    assert len(routes) > 30
    for (method, path), headers in itertools.product([*routes, ("get", "/metrics")], [{}, bearer("wrong")]):
        response = stranger.request(method, path.replace("{name}", "locked"), headers=headers)
        assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer"), path
    for path in ("/health", "/ready", "/", "/docs", "/static-offline-docs/swagger-ui.css"):
        assert not stranger.get(path, headers={"Host": "forecasts.test"}).is_error
    assert stranger.get("/static/absent.js").status_code == 404


def test_each_scope_includes_those_below_it_and_nothing_above(strangers, make_key):
    made = {scope: make_key(scope) for scope in ("read", "write", "admin")}
    requests = [
        ("read", "GET", FORECAST, 200),
        ("read", "POST", FORECAST, 200),
        ("read", "POST", "/v1/plan", 422),
        ("read", "GET", "/metrics", 200),
        ("write", "POST", "/v1/datasets/absent/observations", 404),
        ("write", "POST", "/v1/models/absent/train", 404),
        ("write", "DELETE", "/v1/models/locked/pin", 200),
        ("admin", "GET", "/v1/models/locked/links", 200),
        ("admin", "POST", "/v1/models/locked/links", 201),
        ("admin", "DELETE", "/v1/datasets/absent", 404),
        ("admin", "DELETE", "/v1/models/absent", 404),
    ]
    for (needed, method, path, status), scope in itertools.product(requests, made):
        is_enough = list(made).index(scope) >= list(made).index(needed)
        response = strangers[1].request(method, path, headers=bearer(made[scope]))
        assert response.status_code == (status if is_enough else 403), (scope, method, path, response.text)


def test_a_revoked_key_stops_at_once_in_every_process_even_for_a_kept_answer(servers, strangers, make_key, name):
    key = make_key("read")
    for stranger in strangers * 2:
        tag = stranger.get(FORECAST, headers=bearer(key)).raise_for_status().headers["etag"]
    assert keys(servers[0], "create", f"{name}-read").exit_code == 1
    assert keys(servers[0], "revoke", f"{name}-read").exit_code == 0
    for stranger in strangers:
        stranger.refused(401, "GET", FORECAST, headers=bearer(key))
        stranger.refused(401, "GET", FORECAST, headers=bearer(key) | {"If-None-Match": tag})
    assert keys(servers[0], "revoke", f"{name}-read").exit_code == 1
    revoked = {line.split()[0]: not line.endswith("-") for line in keys(servers[0], "list").stdout.splitlines()}
    assert (revoked["first"], revoked[f"{name}-read"]) == (False, True)


def test_a_link_opens_its_models_forecast_and_nothing_else_until_it_is_revoked(servers, strangers):
    api, stranger = servers[0].api, strangers[1]
    link = api.ok("POST", "/v1/models/locked/links", json={"name": "Budget"})
    token, before = {"token": link["token"]}, api.forecast("locked")["version"]
    api.train("locked", channels=4)
    api.train("other", dataset="locked", channels=4)
    assert strangers[0].get(link["url"]).text.startswith("unique_id,ds,mean")
    for _ in range(2):
        assert stranger.ok("GET", FORECAST, params=token | {"series": "a"})["version"] == before + 1
    closed = ["models/other/forecast", "models/locked/table", "models/locked", "datasets/locked/observations", "jobs"]
    for path in closed:
        stranger.refused(403, "GET", f"/v1/{path}", params=token)
    stranger.refused(403, "POST", FORECAST, params=token)
    stranger.refused(401, "GET", FORECAST, headers=bearer(link["token"]))
    stranger.refused(401, "GET", FORECAST, params={"token": FIRST})
    assert {"id", "name", "history", "created_at"} == set(api.ok("GET", "/v1/models/locked/links")["items"][-1])
    api.refused(404, "DELETE", f"/v1/models/other/links/{link['id']}")
    api.ok("DELETE", f"/v1/models/locked/links/{link['id']}")
    stranger.refused(401, "GET", FORECAST, params=token | {"series": "a"})


def test_a_link_with_history_also_opens_the_table(servers, strangers):
    link = servers[0].api.ok("POST", "/v1/models/locked/links", json={"history": True})
    assert "2024-01-12" in strangers[0].get(link["url"]).raise_for_status().text
    strangers[0].ok("GET", FORECAST, params={"token": link["token"]})


def test_a_link_does_not_pass_to_a_new_model_of_the_same_name(servers, strangers, name):
    api = servers[0].api
    api.start_training(name, dataset="locked", channels=4)
    link = api.ok("POST", f"/v1/models/{name}/links")
    api.ok("DELETE", f"/v1/models/{name}")
    api.start_training(name, dataset="locked", channels=4)
    strangers[0].refused(401, "GET", link["url"])
    api.ok("DELETE", f"/v1/models/{name}")


def test_secrets_are_neither_stored_nor_logged(servers, strangers, make_key):
    key, token = make_key("read"), servers[0].api.ok("POST", "/v1/models/locked/links")["token"]
    answers = [strangers[0].get(FORECAST, params={"token": token, "format": form}) for form in ("csv", "wrong")]
    answers += [strangers[0].get(path, headers=bearer(key)) for path in (FORECAST, "/v1/absent", "/metrics")]
    assert [answer.status_code for answer in answers] == [200, 422, 200, 404, 200]
    with servers[0].context().database.read() as connection:
        rows = str(connection.exec_driver_sql("SELECT * FROM tokens").all())
    log = servers[0].log.read_text()
    assert api_keys.digest(key) in rows
    assert "/forecast" in log
    written = "".join([rows, log, keys(servers[0], "list").output, *(answer.text for answer in answers)])
    assert [secret for secret in (key, token, FIRST) if secret in written] == []


def test_cors_is_off_unless_an_origin_is_configured(strangers):
    preflight = {"Access-Control-Request-Method": "PUT", "Access-Control-Request-Headers": "authorization"}
    for stranger, origin in itertools.product(strangers, (PAGE, "https://other.test")):
        answers = [
            stranger.options(FORECAST, headers={"Origin": origin} | preflight),
            stranger.get(FORECAST, headers={"Origin": origin} | bearer(FIRST)),
            stranger.get(FORECAST, headers={"Origin": origin}),
        ]
        allowed = PAGE if (stranger, origin) == (strangers[1], PAGE) else None
        assert [answer.headers.get("access-control-allow-origin") for answer in answers] == [allowed] * 3


def test_revoking_the_last_key_leaves_the_server_closed(own_server, tempocast):
    api = own_server.start(workers=0)
    api.ok("GET", "/v1/models")
    key = keys(own_server, "create", "only").stdout.strip()
    api.refused(401, "GET", "/v1/models")
    api.ok("GET", "/v1/models", headers=bearer(key))
    keys(own_server, "revoke", "only")
    for headers in ({}, bearer(key)):
        api.refused(401, "GET", "/v1/models", headers=headers)
    environment = own_server.environment | {"TEMPOCAST_FIRST_KEY": key}
    result = tempocast("serve", "--host", "0.0.0.0", "--port", 0, env=environment)
    assert (result.returncode, "keys create" in result.stderr) == (1, True)

    assert keys(own_server, "clear", "--yes").exit_code == 0
    api.ok("GET", "/v1/models")

    async def status_on(address):  # in this process, with no socket
        transport = httpx.ASGITransport(create_app(own_server.context()))
        async with httpx.AsyncClient(transport=transport, base_url=f"http://{address}") as client:
            return (await client.get("/v1/models", headers={"Host": "localhost"})).status_code

    assert [asyncio.run(status_on(address)) for address in ("127.0.0.1", "forecasts.test")] == [200, 401]
