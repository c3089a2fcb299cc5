"""Forecasts that depend on more than a series' own past: on a series that leads it, or on a newer covariate."""

import io

import numpy as np
import pandas as pd
import pytest

HORIZON, HOURS = 6, 1200
LAGS = {"source": 0, "near": 6, "far": 8}
TIMES = pd.date_range("2024", periods=HOURS + 2 * HORIZON, freq="h").strftime("%Y-%m-%dT%H:%M:%S")
MONTHS = pd.date_range("2005", periods=204, freq="MS").strftime("%Y-%m-%d")


def wandering(random, steps, memory):
    values = random.normal(size=steps) * np.sqrt(1 - memory**2)
    for step in range(1, steps):
        values[step] += memory * values[step - 1]
    return values


@pytest.fixture(scope="module")
def gauges():
    """Two gauges see the level of the source some hours later. A gate that is known ahead raises all three."""
    random = np.random.default_rng(0)
    source, gate = wandering(random, len(TIMES), 0.8), (random.random(len(TIMES)) < 0.2).astype(int)
    levels = {
        name: 20 + 3 * np.roll(source, lag) + 2 * gate + random.normal(0, 0.3, len(TIMES)) for name, lag in LAGS.items()
    }
    return pd.concat(
        pd.DataFrame({"unique_id": name, "ds": TIMES, "y": y.round(2), "gate": gate}) for name, y in levels.items()
    )


def until(rows, step):
    return rows.assign(y=rows.y.where(rows.ds < TIMES[step]))


@pytest.fixture(scope="module")
def _river(api, gauges):
    api.upload("river", until(gauges, HOURS))
    api.train("river", horizon=HORIZON, known=["gate"], quality="instant")
    yield
    api.ok("DELETE", "/v1/datasets/river?force=true")


@pytest.fixture
def river(api, gauges, _river):
    api.upload("river", until(gauges, HOURS), force=True)
    return "river"


def means(answer, series="near"):
    return np.array([row["mean"] for row in answer["forecast"] if row["unique_id"] == series])


def follower(api, model, series="near", **params):
    """Its forecast and its ETag, asked for by itself. It equals a replay of all rows."""
    response = api.get(f"/v1/models/{model}/forecast", params={"series": series, **params})
    assert response.status_code == 200, response.text
    found = means(response.json(), series)
    assert found == pytest.approx(means(api.assert_forecast_is_current(model, **params), series), abs=1e-3)
    return found, response.headers["etag"]


def test_every_route_gives_a_follower_the_same_forecast(own_server, gauges):
    api, path = own_server.start(), "/v1/models/river"
    api.upload("river", until(gauges, HOURS))
    api.train("river", horizon=HORIZON, known=["gate"], quality="instant")
    assert any("near follows source by 6" in note for note in api.ok("GET", path)["notes"])
    stored, near = means(api.forecast("river")), gauges[gauges.unique_id == "near"]
    assert np.abs(stored - near.y[HOURS : HOURS + HORIZON]).mean() < 0.6  # the level's own deviation is 3
    same = pytest.approx(stored, abs=1e-3)

    own_server.stop()
    api = own_server.start()
    assert means(api.forecast("river")) == same
    api.upload("river", until(gauges, HOURS - 20), force=True)  # nothing is stored or cached for these rows
    api.forecast("river")
    api.append("river", until(gauges, HOURS))
    assert means(api.forecast("river", series="near")) == same

    rows = api.rows("river")
    for history in rows, [row for row in rows if row["unique_id"] == "near"]:  # without the leader, the stored one
        assert means(api.ok("POST", f"{path}/forecast", json={"history": history})) == same
    changes = [{"column": "gate", "add": 1, "steps": [2]}]
    scenario = pd.DataFrame(api.ok("POST", f"{path}/scenario?series=near", json={"changes": changes})["forecast"])
    assert scenario.base.to_numpy() == same
    assert list(scenario.difference) == pytest.approx([0, 2, 0, 0, 0, 0], abs=0.4)

    api.append("river", until(gauges, HOURS + HORIZON))
    job = api.finish(api.ok("POST", f"{path}/backtests", json={"windows": 1}))
    tested = pd.read_csv(io.StringIO(api.get(f"/v1/backtests/{job['id']}/forecast?format=csv").text))
    assert tested[tested.unique_id == "near"]["mean"].to_numpy() == same


def test_a_correction_of_the_leader_reaches_the_follower_and_is_undone(api, river, gauges):
    before, tag = follower(api, river)
    value = gauges[gauges.unique_id == "source"].y[HOURS - 2]
    api.append(river, [{"unique_id": "source", "ds": TIMES[HOURS - 2], "y": value + 4}])
    after, new_tag = follower(api, river)
    assert list(after - before) == pytest.approx([0, 0, 0, 0, 4, 0], abs=1.2)
    assert new_tag != tag
    assert api.get(f"/v1/models/{river}/forecast?series=near", headers={"if-none-match": tag}).status_code == 200

    api.ok("POST", f"/v1/datasets/{river}/undo")
    undone, last_tag = follower(api, river)
    assert undone == pytest.approx(before, abs=1e-3)
    assert last_tag != new_tag


def test_a_leader_that_reports_late_changes_the_followers_forecast(api, river, gauges):
    rows = gauges[gauges.ds.between(TIMES[HOURS], TIMES[HOURS + 2])]
    api.append(river, rows[rows.unique_id != "source"])
    before, tag = follower(api, river)
    late = rows[rows.unique_id == "source"]
    api.append(river, late.assign(y=[30, 10, 30]))
    after, new_tag = follower(api, river)
    assert list(np.sign(after - before)[3:]) == [1, -1, 1]
    assert new_tag != tag

    api.ok("POST", f"/v1/datasets/{river}/undo")
    assert follower(api, river)[0] == pytest.approx(before, abs=1e-3)


def test_a_leader_that_reports_first_counts_from_the_common_origin(api, river):
    found = []
    for value in 15, 25:
        api.append(river, [{"unique_id": "source", "ds": TIMES[HOURS], "y": value}])
        found.append(follower(api, river, origin="common"))
    (low, tag), (high, new_tag) = found
    assert list(high - low) == pytest.approx([0, 0, 0, 0, 0, 10], abs=3)
    assert new_tag != tag


@pytest.mark.parametrize("removal", ["series?series=source", f"observations?series=source&from={TIMES[HOURS - 5]}"])
def test_a_follower_is_still_forecast_when_its_leader_is_removed(api, river, removal):
    before, tag = follower(api, river)
    api.ok("DELETE", f"/v1/datasets/{river}/{removal}")
    after, new_tag = follower(api, river)
    assert (len(after), new_tag != tag) == (HORIZON, True)
    assert np.abs(after - before).max() > 0.3
    assert np.abs(after - 20).max() < 10

    api.ok("POST", f"/v1/datasets/{river}/undo")
    undone, last_tag = follower(api, river)
    assert undone == pytest.approx(before, abs=1e-3)
    assert last_tag != new_tag


def test_a_covariate_that_is_newer_than_the_target_changes_the_forecast(api, name):
    random, frames = np.random.default_rng(0), []
    for series in "abcd":
        x, promo = wandering(random, len(MONTHS), 0.3), (random.random(len(MONTHS)) < 0.3).astype(int)
        y = 50 + 2 * x + 3 * promo + random.normal(0, 0.3, len(MONTHS))
        rows = pd.DataFrame({"unique_id": series, "ds": MONTHS, "y": y.round(2), "x": x.round(2), "promo": promo})
        frames.append(rows.assign(y=rows.y[:200], x=rows.x[:202]))
    api.upload(name, pd.concat(frames))
    api.train(name, horizon=4, known=["promo"], quality="instant")
    assert any("moves with x" in note for note in api.ok("GET", f"/v1/models/{name}")["notes"])
    before, tag = follower(api, name, "a")
    api.append(name, [{"unique_id": "a", "ds": MONTHS[200], "x": frames[0].x[200] + 1}])
    after, new_tag = follower(api, name, "a")
    assert list(after - before) == pytest.approx([2, 0, 0, 0], abs=0.3)
    assert new_tag != tag

    changes = [{"column": "promo", "add": 1, "steps": [4]}]  # beyond the newer values
    scenario = api.ok("POST", f"/v1/models/{name}/scenario?series=a", json={"changes": changes})["forecast"]
    assert [row["base"] for row in scenario] == pytest.approx(after, abs=1e-3)
    assert scenario[3]["difference"] > 1
    assert list(api.ok("GET", f"/v1/models/{name}/future")[0]) == ["unique_id", "ds", "promo"]
