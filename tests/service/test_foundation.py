"""Serving a model that is mixed with a foundation model, which is a tiny Chronos-2 with random weights."""

import io
import os
import shutil
from http.client import HTTPConnection

import pandas as pd
import pytest
import tiny_chronos
from typer.testing import CliRunner

from tempocast.service.cli import app as command_line

MIXED = {"known": ["promo"], "foundation": "chronos-2"}


@pytest.fixture
def folder(own_server):
    return tiny_chronos.save(own_server.chronos)


@pytest.fixture
def api(own_server, folder, sales):
    api = own_server.start()
    api.upload("mixed", sales())
    yield api
    assert "Traceback" not in own_server.log.read_text()


def test_its_forecasts_hold_up_no_other_request(api, folder, sales):
    api.train("mixed", **MIXED)
    api.train("plain", dataset="mixed")
    api.append("mixed", [{"unique_id": "a", "ds": "2024-03-01", "y": 70}])
    # The API process has not loaded the weights yet, and waits for them until the test writes to this pipe.
    config, real = folder / "config.json", shutil.copy(folder / "config.json", folder.parent / "config.json")
    config.unlink()
    os.mkfifo(config)
    change = '{"changes": [{"column": "promo", "set": 1}]}'
    requests = [("GET", f"{route}?series=b&origin=common", None) for route in ("forecast", "table")] * 10
    requests += [("GET", route, None) for route in ("forecast?origin=common", "totals", "lookback")] * 3
    requests += [("POST", "scenario", change)] * 3
    waiting = [HTTPConnection(api.base_url.host, api.base_url.port, timeout=120) for _ in requests]
    for connection, (method, route, body) in zip(waiting, requests, strict=True):
        connection.request(method, f"/v1/models/mixed/{route}", body)
    with config.open("wb") as pipe:  # which opens once a forecast has begun to read it
        try:
            for route in ("forecast?series=b&origin=common", "forecast?origin=common", "totals", "lookback"):
                api.ok("GET", f"/v1/models/plain/{route}", timeout=60)
            api.ok("GET", "/v1/models/mixed/forecast?series=c", timeout=60)  # the training has stored it
            api.ok("GET", "/v1/models/mixed")
        finally:
            pipe.write(real.read_bytes())
            real.replace(config)
    answers = [connection.getresponse() for connection in waiting]
    assert [answer.status for answer in answers] == [200] * len(requests)
    assert all(b'"mean"' in answer.read() for answer in answers[:20])
    api.append("mixed", [{"unique_id": each, "ds": "2024-03-02", "y": 80} for each in "ab"])
    assert api.assert_forecast_is_current("mixed")["memory"]["state_parts"]["foundation"] == 1024 * 2 * 8


def test_an_entry_is_served_and_never_with_other_weights(api, folder, sales, monkeypatch, brief_trainings):
    design = {"horizon": 4, "quality": "fast", "architectures": ["tcn"], "sizes": ["4KB"], "seeds": 1}
    done = api.ok("POST", "/v1/comparisons?wait=120", json=design | MIXED | {"dataset": "mixed"})
    small, mixed = done["entries"]
    assert (done["status"], done["sizes"]) == ("succeeded", [4000])
    assert (small["foundation"], mixed["foundation"]) == (None, "chronos-2")
    assert mixed["used"] == mixed["state_bytes"] > 1024 * 2 * 8
    assert "tcn + chronos-2" in api.get(f"/v1/comparisons/{done['id']}/plot").text

    monkeypatch.setenv(tiny_chronos.FOLDER, str(folder))
    flags = "--horizon 4 --known promo --quality fast --architectures tcn --sizes 4KB --seeds 1 --foundation chronos-2"
    result = CliRunner().invoke(command_line, ["compare", "-", *flags.split()], input=sales().to_csv(index=False))
    assert list(pd.read_csv(io.StringIO(result.stdout)).sql) == pytest.approx([small["sql"], mixed["sql"]], rel=1e-3)

    for entry in (2, 1, 2):
        api.finish(api.ok("POST", f"/v1/comparisons/{done['id']}/serve", json={"entry": entry, "model": "mixed"}))
        model = api.ok("GET", "/v1/models/mixed")
        assert (model["foundation"] == "chronos-2") == ("Chronos-2 has a weight" in str(model["notes"])) == (entry == 2)
    assert model["scores"]["sql"] == pytest.approx(mixed["sql"])

    tiny_chronos.save(folder, seed=1)  # the worker has loaded the first ones, and the API process has not
    history = {"history": api.rows("mixed")}
    assert "other weights" in api.refused(409, "POST", "/v1/models/mixed/forecast", json=history)["detail"]
