"""Bad requests get an error that names the cause, and change nothing."""

import random

import pytest

ROWS, MODEL = "/v1/datasets/shop/observations", "/v1/models/shop"
GOOD = "unique_id,ds,y\na,2024-03-01,1\n"

# status, method, URL, body, and what the answer must mention
BAD = [
    (422, "POST", ROWS, GOOD + "b,2024-03-01,twelve\n", "twelve"),
    (422, "POST", ROWS, GOOD + "b,soon,1\nc,2024-03-01,1\n", "soon"),
    (422, "POST", ROWS, GOOD + "b,soon,1\n", "soon"),
    (422, "POST", ROWS, GOOD + "a,2024-03-01,2\n", "2024-03-01"),
    (422, "POST", ROWS, "", "The file is empty"),
    (422, "POST", ROWS, '[{"unique_id": "a", "ds": "2024-03-01", "y": 1e999}]', "column 'y': 'inf' is not a number"),
    (422, "POST", ROWS + "?dryrun=true", GOOD, "dryrun"),
    (422, "POST", ROWS + "?mode=add&idempotency_key=k", GOOD, "sums"),
    (422, "POST", ROWS, GOOD + "".join(f"s{index},2024-03-01,1\n" for index in range(499)), "MAX_SERIES"),
    (404, "POST", "/v1/datasets/nobody/observations", GOOD, "nobody"),
    (422, "PUT", "/v1/datasets/shop", bytes(range(256)), "cannot be read as 'utf-8'"),
    (422, "PUT", "/v1/datasets/shop?freq=sometimes", GOOD, "sometimes"),
    (413, "PUT", "/v1/datasets/shop", "y" * 8_000_001, "MAX_UPLOAD_BYTES"),
    (422, "PUT", "/v1/datasets/a%20b", GOOD, "name: "),
    (422, "PUT", MODEL, '{"dataset": "shop"}', "horizon"),
    (422, "PUT", MODEL, '{"dataset": "shop", "horizon": NaN}', "horizon"),
    (422, "PUT", MODEL, '{"dataset": "shop", "horizon": 2, "horizn": 2}', "horizn"),
    (422, "PUT", MODEL, '{"dataset": "shop", "horizon": 2, "known": ["price"]}', "promo"),
    (422, "PUT", MODEL, '{"dataset": "shop", "horizon": 2, "known": ["\\ud800"]}', r"`known` names ['\ud800']"),
    (422, "PUT", MODEL, '{"dataset": "shop", "horizon": 2, "architecture": "arima"}', "lstm"),
    (422, "PUT", MODEL, '{"dataset": "shop", "horizon": 2, "memory_budget": "lots"}', "memory_budget"),
    (422, "PUT", MODEL, '{"dataset": "shop", "horizon": 2, "floor": 2, "cap": 1}', "floor"),
    (422, "PUT", MODEL, '{"dataset": ', "JSON"),
    (413, "PUT", MODEL, " " * 2_000_000, "larger than 1048576 bytes"),
    (404, "PUT", MODEL, '{"dataset": "nobody", "horizon": 2}', "nobody"),
    (422, "GET", MODEL + "/forecast?quantiles=0.999", None, "quantiles"),
    (422, "GET", MODEL + "/forecast?quantiles=nan", None, "quantiles"),
    (422, "GET", MODEL + "/forecast?version=99999999999999999999", None, "version"),
    (422, "GET", MODEL + "/forecast?serie=a", None, "serie: "),
    (422, "POST", MODEL + "/forecast", "[" * 5000, "JSON"),
    (422, "POST", MODEL + "/forecast", '{"history": []}', "history"),
    (422, "POST", MODEL + "/forecast", '{"history": [1, 2]}', "history"),
    (422, "POST", MODEL + "/forecast", '{"future": [{"unique_id": "z", "ds": "2024-03-01", "promo": 1}]}', "'z'"),
    (422, "PUT", MODEL + "/schedule", '{"cron": "nightly"}', "cron"),
    (422, "PUT", MODEL + "/schedule", '{"cron": "0 0 31 2 *"}', "cron"),
    (422, "PUT", MODEL + "/schedule", '{"cron": "0 3 * * *", "timezone": "Mars/Olympus"}', "time zone"),
    (422, "PUT", MODEL + "/schedule", '{"cron": "0 3 * * *", "timezone": "Europe"}', "timezone"),
    (422, "GET", "/v1/jobs/99999999999999999999", None, "id: "),
    (404, "GET", "/v1/jobs/999999", None, "999999"),
    (422, "GET", "/v1/jobs?limit=0", None, "limit"),
    (404, "GET", "/v2", None, "/docs"),
    (405, "PATCH", MODEL, None, "PATCH"),
]


def everything(api):
    return [api.ok("GET", url) for url in (ROWS, "/v1/datasets/shop", MODEL, "/v1/jobs")]


@pytest.mark.parametrize(("status", "method", "url", "body", "mention"), BAD, ids=range(len(BAD)))
def test_a_bad_request_is_explained_and_changes_nothing(api, shop, status, method, url, body, mention):
    before = everything(api)
    assert mention in api.refused(status, method, url, content=body)["detail"]
    assert everything(api) == before


def test_a_damaged_file_is_taken_whole_or_not_at_all(api, name, sales):
    chance, frame = random.Random(0), sales(days=6, ahead=1)
    api.upload(name, frame)
    for _ in range(100):
        body = bytearray(chance.choice([frame.to_csv(index=False), frame.to_json(orient="records")]).encode())
        for _ in range(chance.randint(1, 4)):
            body[chance.randrange(len(body))] = chance.choice(b'\0\xff\n",:-{]e9')
        before = api.rows(name)
        method, url = chance.choice([("PUT", ""), ("POST", "/observations")])
        response = api.request(method, f"/v1/datasets/{name}{url}", content=bytes(body))
        assert response.status_code < 500, body
        assert response.is_success or api.rows(name) == before
        api.upload(name, frame, force=True)


def test_a_body_of_unstated_length_is_limited_too(api, name):
    problem = api.refused(413, "PUT", f"/v1/datasets/{name}", content=iter([b"y" * 1_000_000] * 9))
    assert "larger than 8000000 bytes" in problem["detail"]


def test_an_append_cannot_add_millions_of_empty_cells(api, name):
    def rows(*times):
        return [{"unique_id": f"s{number}", "ds": time, "y": 1} for number in range(20) for time in times]

    api.ok("PUT", f"/v1/datasets/{name}", json=rows("2024-01-01 00:00", "2024-01-01 00:01"))
    problem = api.refused(422, "POST", f"/v1/datasets/{name}/observations?force=true", json=rows("2024-12-01 00:00"))
    assert "max_sparsity" in problem["detail"]


def test_a_form_must_hold_one_file(api, name):
    problem = api.refused(422, "PUT", f"/v1/datasets/{name}", files={"file": GOOD.encode()}, data={"freq": "D"})
    assert "one file and nothing else" in problem["detail"]
    api.refused(400, "PUT", f"/v1/datasets/{name}", content=GOOD, headers={"content-type": "multipart/form-data"})


@pytest.mark.parametrize(
    ("headers", "setting"),
    [
        ({"Host": "other.test"}, "TEMPOCAST_ALLOWED_HOSTS"),
        ({"Host": "localhost.other.test:8000"}, "TEMPOCAST_ALLOWED_HOSTS"),
        ({"Origin": "https://other.test"}, "TEMPOCAST_ALLOWED_ORIGINS"),
        ({"Origin": "http://localhost:1"}, "TEMPOCAST_ALLOWED_ORIGINS"),
        ({"Origin": "null"}, "TEMPOCAST_ALLOWED_ORIGINS"),
    ],
)
def test_foreign_hosts_and_origins_are_refused_with_the_setting_that_allows_them(api, shop, headers, setting):
    api.forecast(shop)  # an answer kept in memory is guarded too
    assert setting in api.refused(403, "GET", MODEL + "/forecast", headers=headers)["detail"]
    api.refused(403, "POST", MODEL + "/train", headers=headers)


@pytest.mark.parametrize("host", ["localhost:8000", "[::1]:8000", "forecasts.test"])
def test_the_servers_own_pages_may_call_it(api, host):
    assert api.get("/health", headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200
