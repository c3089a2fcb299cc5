import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest

from tempocast.client import Client, SkippedWarning, TempocastError, connection


@pytest.fixture
def client(api):
    with Client(str(api.base_url), progress=False) as client:
        yield client


def test_a_frame_comes_back_as_it_went(client, name):
    ids = ["007", "7", "NA", "=1+1", "'-x", 'a,"b"', "2024-01-01", "é"]
    hours = pd.date_range("2024-10-26 22:00", periods=8, freq="h", tz="Europe/Berlin")  # across a clock change
    frame = pd.MultiIndex.from_product([ids, hours], names=["unique_id", "ds"]).to_frame(index=False)
    frame = frame.assign(y=np.random.default_rng(0).normal(size=64), version=["01", "@low"] * 32, cutoff=0.5)
    client.upload(name, frame.set_index("ds"))
    pd.testing.assert_frame_equal(client.observations(name), frame)
    assert list(client.observations(name, series=np.array(ids[4:6])).unique_id.unique()) == ids[4:6]
    assert list(client.series(name)["last"]) == [hours[-1]] * len(ids)


@pytest.mark.parametrize(
    "shaped",
    [lambda w: w, lambda w: w.T, lambda w: w.stack(), lambda w: w.to_period("M"), lambda w: w.reset_index()[::-1]],
)
def test_an_index_is_data_unless_it_only_numbers_the_rows(client, name, shaped):
    months = pd.date_range("2024-01-01", periods=12, freq="MS", name=None)
    wide = pd.DataFrame({"north": np.arange(12.0) ** 2, "south": 7.5}, months)
    client.upload(name, shaped(wide))
    stored = client.observations(name).pivot(index="ds", columns="unique_id", values="y")
    pd.testing.assert_frame_equal(stored, wide, check_names=False, check_freq=False)


def test_holidays_of_none_stay_off_as_they_do_over_http(client, name, sales):
    """The first release stored None, and a script may send a model's settings back."""
    client.upload(name, sales())
    assert client.train(name, horizon=2, quality="instant", holidays=None, cap=None)["holidays"] == "none"


def test_nan_keeps_a_cell_and_none_clears_it(client, shop):
    row = {"unique_id": "a", "ds": pd.Timestamp("2024-01-05"), "y": np.nan, "promo": np.int64(7)}
    assert [client.append(shop, rows)["removed"] for rows in (pd.DataFrame([row]), [row], [row | {"y": None}])] == [
        0,
        0,
        1,
    ]


def test_a_forecast_is_the_servers_and_says_what_it_lacks(client, api, shop, sales, tmp_path):
    client.append(shop, sales(ids=["007"], ahead=0))
    with pytest.warns(SkippedWarning, match="'007'.*promo"):
        forecast = client.forecast(shop, quantiles=[0.05, 0.95])
    answer = api.forecast(shop, quantiles="0.05,0.95")
    pd.testing.assert_frame_equal(forecast, pd.DataFrame(answer["forecast"]).astype({"ds": "M8[us]"}))
    assert (forecast.attrs["skipped"], forecast.attrs["version"]) == (answer["skipped"], answer["version"])
    assert forecast.attrs["memory"]["state_bytes"] == answer["memory"]["state_bytes"]

    future = client.template(shop, series="007").assign(promo=0)
    future.to_csv(tmp_path / "future.csv", index=False)
    filled = client.forecast(shop, future=tmp_path / "future.csv", series="007")
    replayed = client.forecast(shop, history=client.observations(shop, series="007"), future=future)
    pd.testing.assert_frame_equal(filled, replayed, rtol=1e-4)


def test_a_list_is_fetched_whole(client, name, sales, monkeypatch):
    monkeypatch.setattr(connection, "PAGE", 60)
    ids = [f"{number:03}" for number in range(230)]
    client.upload(name, sales(ids, days=3, ahead=0))
    assert list(client.series(name).unique_id) == ids
    lines = b"".join(client.connection.csv_pages(f"/v1/datasets/{name}/series", {})).decode().splitlines()
    assert [line[:3] for line in lines[1:]] == ids


def test_refusals_and_unfinished_jobs_raise(client, shop, name):
    with pytest.raises(TempocastError, match="soon") as refusal:
        client.append(shop, b"unique_id,ds,y\na,2024-03-01,1\na,soon,2\n")
    assert (refusal.value.status, refusal.value.facts["line"]) == (422, 3)
    with pytest.raises(TempocastError, match="not a name"):
        client.delete_model(f"{shop}/pin")
    with pytest.raises(TempocastError, match="empty"):
        client.forecast(shop, series=[])
    job = client.train(name, dataset=shop, horizon=4, known="promo", quality="best", wait=False)
    client.cancel(job)
    with pytest.raises(TempocastError, match=f"Training {name} was cancelled"):
        client.wait(job)
    client.delete_model(name)


@pytest.fixture
def flaky(monkeypatch):
    """A client of a server that answers with each status in `script`, or hangs up for None, and then with 200."""
    script, seen = [], []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            seen.append((self.headers["Authorization"], self.rfile.read(int(self.headers["Content-Length"] or 0))))
            if status := script.pop(0) if script else 200:
                self.send_response(status)
                self.end_headers()
                self.wfile.write(b"{}")

        do_GET = do_PUT = do_POST = answer  # noqa: N815

    monkeypatch.setattr(connection, "LONGEST_PAUSE", 0)
    monkeypatch.setenv("TEMPOCAST_KEY", "secret\n")
    with HTTPServer(("127.0.0.1", 0), Handler) as server, Client(f"127.0.0.1:{server.server_port}") as client:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield client, script, seen
        server.shutdown()


def test_an_append_is_sent_again_whole_but_not_without_end(flaky, tmp_path):
    client, script, seen = flaky
    (tmp_path / "rows").write_bytes(b"rows")
    script += [None, 503, 429]
    client.append("sales", tmp_path / "rows")
    assert seen == [("Bearer secret", b"rows")] * 4
    script += [502] * 6
    with pytest.raises(TempocastError, match="502"):
        client.model("sales")
    assert script == [502]


@pytest.mark.parametrize("failure", [None, 503])
def test_what_may_have_happened_is_not_done_twice(flaky, failure):
    client, script, seen = flaky
    for call in (client.rollback, client.retrain, client.backtest, client.link, client.train):
        script += [429, failure]
        with pytest.raises(TempocastError, match=r"not repeated|503"):
            call("sales")
    assert len(seen) == 5 * 2


def test_a_missing_server_is_named():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(TempocastError, match="tempocast serve"):
            Client(f"http://127.0.0.1:{deaf.getsockname()[1]}", retries=0).models()


def test_the_client_imports_nothing_of_the_server():
    code = "import sys, tempocast.client; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"torch", "plotly", "tempocast.service", "tempocast.models"}


def test_offset_limit_and_a_query_string_in_the_path_are_honoured(client, name, sales, monkeypatch):
    ids = [f"s{number:03}" for number in range(130)]
    client.upload(name, sales(ids, days=3, ahead=0))
    monkeypatch.setattr(connection, "PAGE", 20)
    assert list(client.series(name, offset=5).unique_id) == ids[5:]
    assert list(client.series(name, offset=5, limit=2).unique_id) == ids[5:7]
    path = f"/v1/datasets/{name}/series"
    page = client.connection.document("GET", f"{path}?search=s01&limit=9", {"limit": 2})
    assert [each["unique_id"] for each in page["items"]] == ids[10:12]
    assert [each["unique_id"] for each in client.connection.items(f"{path}?offset=90", {})] == ids[90:]
    for query, expected in ("offset=7", ids[7:]), ("offset=7&limit=3", ids[7:10]):
        lines = b"".join(client.connection.csv_pages(f"{path}?{query}", {})).decode().splitlines()
        assert [line.partition(",")[0] for line in lines[1:]] == expected
