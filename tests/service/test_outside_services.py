"""Real programs beside the service: Redis with TLS, PgBouncer, and nginx as a TLS proxy."""

import os
import re
import ssl
from concurrent.futures import ThreadPoolExecutor

import backing
import httpx
import pytest
from kombu.exceptions import OperationalError
from pydantic import ValidationError

from tempocast.service.forecasting.admin import api_keys
from tempocast.service.forecasting.broker import WORK, Broker
from tempocast.service.settings import Settings


@pytest.fixture(scope="module", autouse=True)
def _programs(installed):
    if missing := backing.missing(["nginx", "openssl", "pgbouncer"]):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {', '.join(missing)}")


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return backing.certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def tls_redis(certificate):
    with backing.Redis(tls=certificate) as redis:
        yield redis


@pytest.mark.parametrize(
    ("host", "query", "error"),
    [
        ("127.0.0.1", "", "self.signed certificate"),
        ("127.0.0.1", "?ssl_cert_reqs=required", "self.signed certificate"),
        ("localhost", "?ssl_ca_certs={}", "Hostname mismatch"),  # the certificate names only the address
    ],
)
def test_rediss_refuses_a_certificate_that_it_cannot_verify(tls_redis, certificate, host, query, error):
    broker = Broker(tls_redis.url().replace("127.0.0.1", host) + query.format(certificate.file))
    with pytest.raises(OperationalError, match=error):
        broker.celery.connection_for_write().ensure_connection(max_retries=0)


def test_the_url_can_turn_verification_off(tls_redis):
    Broker(tls_redis.url(2) + "?ssl_cert_reqs=none").celery.send_task(WORK)
    with tls_redis.client(2) as queue:
        assert queue.llen("tempocast") == 1


def test_messages_travel_by_rediss_whatever_celerys_variables_say(own_server, tls_redis, certificate, daemons, sales):
    _, other = daemons
    strays = dict.fromkeys(("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"), other.url(0))
    strays |= {"CONFIG_MODULE": "absent", "LOADER": "absent"}
    own_server.environment |= {f"CELERY_{name}": value for name, value in strays.items()}
    own_server.environment["TEMPOCAST_BROKER_URL"] = f"{tls_redis.url(1)}?ssl_ca_certs={certificate.file}"
    api = own_server.start(workers=0)
    api.upload("shop", sales())
    job = api.start_training("shop", channels=4)
    with tls_redis.client(1) as queue:
        api.eventually(lambda: queue.llen("tempocast") == 1, 30)
        own_server.add_workers(1)
        api.eventually(lambda: queue.llen("tempocast") == 0, 30)
    api.finish(job)


def test_pgbouncer_in_transaction_mode_needs_no_option(own_server, daemons, sales):
    postgres, _ = daemons
    with postgres.database() as url, backing.PgBouncer(postgres) as bouncer:
        own_server.environment["TEMPOCAST_DATABASE_URL"] = bouncer.url(url.rpartition("/")[2])
        api = own_server.start()
        api.upload("shop", sales())
        api.train("shop", channels=4)

        def correct(y):
            api.append("shop", [{"unique_id": "a", "ds": "2024-02-29", "y": y}])
            api.forecast("shop", series="a")

        with ThreadPoolExecutor(4) as clients:
            list(clients.map(correct, range(24)))
        api.assert_forecast_is_current("shop")
        own_server.stop()
    assert "prepared statement" not in own_server.log.read_text()


def test_a_direct_connection_still_prepares_statements(own_server, daemons):
    with daemons[0].database() as url:
        own_server.environment["TEMPOCAST_DATABASE_URL"] = url
        with own_server.context().database.write() as connection:
            query = "SELECT count(*) FROM pg_prepared_statements"
            counts = [connection.exec_driver_sql(query).scalar() for _ in range(9)]
    assert counts[-1] > 0


def test_behind_a_tls_proxy_every_url_has_https_and_the_root_path(own_server, certificate, sales):
    own_server.environment["TEMPOCAST_ROOT_PATH"] = "/apps/forecasts/"
    direct = own_server.start()
    direct.upload("shop", sales())
    direct.train("shop", channels=4)
    forecast = direct.forecast("shop")  # now in the response cache
    keys = {scope: api_keys.create_key(own_server.context(), scope, scope) for scope in ("write", "admin")}
    admin, writer = ({"Authorization": f"Bearer {keys[scope]}"} for scope in ("admin", "write"))
    trust = ssl.create_default_context(cafile=certificate.file)
    for passed_on in ("/", ""):  # nginx removes the root path, or leaves it
        upstream = f"http://127.0.0.1:{direct.base_url.port}{passed_on}"
        with (
            backing.Nginx(certificate, "/apps/forecasts/", upstream) as proxy,
            type(direct)(base_url=f"{proxy.url}/apps/forecasts", verify=trust, trust_env=False, timeout=120) as api,
        ):
            root = f"{proxy.url}/apps/forecasts"
            for page in ("/", "/docs"):
                found = re.findall(r'(?:src|href)="([^"#]+)"|url: \'([^\']+)\'', api.get(page).text)
                assert len(found) >= 3
                assert all(api.get(httpx.URL(root + page).join("".join(each))).is_success for each in found)
            assert api.ok("GET", "/openapi.json")["servers"] == [{"url": "/apps/forecasts"}]
            api.refused(401, "GET", "/v1/models/shop/forecast")
            api.refused(403, "DELETE", "/v1/models/shop", headers=writer)
            assert api.get("/v1/models/", headers=writer).headers["location"] == f"{root}/v1/models"
            job = api.post("/v1/models/shop/backtests?wait=100", json={"windows": 1}, headers=writer)
            assert job.headers["location"] == f"/apps/forecasts/v1/backtests/{job.json()['id']}"
            link = api.ok("POST", "/v1/models/shop/links", headers=admin)
            assert link["url"].startswith(f"{root}/v1/models/shop/forecast?")
            assert api.get(link["url"]).text.startswith("unique_id,")
            assert api.ok("GET", f"/v1/models/shop/forecast?token={link['token']}") == forecast
            api.refused(403, "GET", f"/v1/datasets?token={link['token']}")
    assert direct.get("/apps/forecasts").headers["location"] == "/apps/forecasts/"
    direct.refused(404, "GET", "/apps/forecasts/apps/forecasts/v1/models", headers=writer)


def test_only_trusted_proxies_set_the_scheme(own_server):
    own_server.environment["TEMPOCAST_TRUSTED_PROXIES"] = "10.0.0.0/8, 192.0.2.7"
    response = own_server.start(workers=0).get("/v1/models/", headers={"X-Forwarded-Proto": "https"})
    assert response.headers["location"].startswith("http://")


@pytest.mark.parametrize(
    ("name", "value"),
    [("root_path", "forecasts"), ("root_path", "/v1"), ("root_path", "//a"), ("trusted_proxies", "a")],
)
def test_a_setting_that_cannot_work_is_refused(name, value):
    with pytest.raises(ValidationError, match=name):
        Settings(**{name: value})
