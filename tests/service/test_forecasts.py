import io

import numpy as np
import pandas as pd
import pytest

DECILES = [f"0.{digit}" for digit in range(1, 10)]


def times(answer, series="a"):
    return [row["ds"] for row in answer["forecast"] if row["unique_id"] == series]


def test_a_forecast_continues_each_series_and_carries_its_memory(api, shop, sales):
    answer = api.assert_forecast_is_current(shop)
    assert list(answer) == ["model", "version", "memory", "forecast", "shortened", "skipped"]
    table = pd.DataFrame(answer["forecast"])
    assert list(table) == ["unique_id", "ds", "mean", *DECILES]
    assert times(answer) == ["2024-03-01", "2024-03-02", "2024-03-03", "2024-03-04"]
    assert (np.diff(table[DECILES].to_numpy(float)) >= 0).all()
    np.testing.assert_allclose(
        table.groupby("unique_id")["mean"].mean(), sales().groupby("unique_id").y.mean(), rtol=0.4
    )
    memory = answer["memory"]
    assert memory == api.ok("GET", f"/v1/models/{shop}")["memory"]
    assert memory["total_bytes"] == memory["weights_bytes"] + 3 * memory["state_bytes"] + memory["peak_bytes"]


def test_csv_has_the_same_rows_with_the_memory_in_headers(api, shop):
    answer, response = api.forecast(shop), api.get(f"/v1/models/{shop}/forecast?format=csv")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(response.text)), pd.DataFrame(answer["forecast"]))
    assert int(response.headers["tempocast-memory-state-bytes"]) == answer["memory"]["state_bytes"]
    assert response.headers["tempocast-memory-receptive-field-span"] == answer["memory"]["receptive_field_span"]


def test_series_and_quantiles_can_be_picked(api, shop):
    everything = api.forecast(shop)["forecast"]
    for series in (["c", "a"], "c,a"):
        rows = api.forecast(shop, series=series, quantiles="0.975,0.5,0.025")["forecast"]
        assert list(rows[0]) == ["unique_id", "ds", "mean", "0.025", "0.5", "0.975"]
        assert [row["0.5"] for row in rows] == pytest.approx([row["0.5"] for row in everything[8:] + everything[:4]])
    assert [skip["unique_id"] for skip in api.forecast(shop, series="a,nobody")["skipped"]] == ["nobody"]
    api.refused(404, "GET", f"/v1/models/{shop}/forecast?series=nobody")


WRITES = {
    "a new row": [{"ds": "2024-03-01", "y": 90}],
    "a row after a gap": [{"ds": "2024-03-03", "y": 90}],
    "a correction": [{"ds": "2024-02-27", "y": 500}],
    "a corrected covariate": [{"ds": "2024-02-29", "promo": 3}],
    "a changed plan": [{"ds": "2024-03-02", "promo": 3}],
    "a cleared last value": [{"ds": "2024-02-29", "y": None}],
    "earlier history": [{"ds": "2023-12-30", "y": 5000}],
}


@pytest.mark.parametrize("rows", WRITES.values(), ids=WRITES)
def test_a_forecast_reflects_every_acknowledged_write(api, shop, rows):
    before = api.forecast(shop)["forecast"]
    api.append(shop, [{"unique_id": "a"} | row for row in rows])
    after = api.assert_forecast_is_current(shop)["forecast"]
    assert after[:4] != before[:4]
    assert [row["mean"] for row in after[4:]] == pytest.approx([row["mean"] for row in before[4:]], rel=1e-5)


def test_a_series_without_its_future_is_named_and_blocks_no_other(api, shop):
    api.append(shop, [{"unique_id": "b", "ds": f"2024-03-0{day}", "promo": None} for day in (1, 4)])
    answer = api.forecast(shop)
    assert {row["unique_id"] for row in answer["forecast"]} == {"a", "c"}
    (skip,) = answer["skipped"]
    assert (skip["unique_id"], skip["columns"], skip["missing"]) == ("b", ["promo"], ["2024-03-01", "2024-03-04"])
    assert api.get(f"/v1/models/{shop}/forecast?format=csv").headers["tempocast-skipped-ids"] == "b"
    assert api.refused(422, "GET", f"/v1/models/{shop}/forecast?series=b")["skipped"] == [skip]
    future = [{"unique_id": "b", "ds": time, "promo": 0} for time in skip["missing"]]
    assert api.ok("POST", f"/v1/models/{shop}/forecast", json={"future": future})["skipped"] == []


def test_series_added_after_training_are_forecast(api, shop, sales):
    api.append(shop, sales(ids=[f"new {index}" for index in range(20)], days=15, seed=5))
    for params in ({}, {"quantiles": 0.5}):  # computed, then stored
        assert len(api.assert_forecast_is_current(shop, **params)["forecast"]) == 23 * 4


def test_a_common_origin_treats_the_rest_as_a_gap_and_spoils_no_state(api, shop):
    api.append(shop, [{"unique_id": "a", "ds": "2024-03-02", "y": 60}])
    assert times(api.assert_forecast_is_current(shop, origin="common"), "b")[0] == "2024-03-03"
    api.append(shop, [{"unique_id": "b", "ds": "2024-03-01", "y": 300}])
    assert times(api.assert_forecast_is_current(shop), "b")[0] == "2024-03-02"


def test_a_scenario_equals_the_same_rows_stored_and_stores_nothing(api, shop):
    before, plan = api.forecast(shop), [{"unique_id": "a", "ds": "2024-03-02", "promo": 3}]
    scenario = api.ok("POST", f"/v1/models/{shop}/forecast", json={"future": plan})
    assert scenario["forecast"][1] != before["forecast"][1]
    assert api.ok("POST", f"/v1/models/{shop}/forecast") == before
    api.append(shop, plan)
    pd.testing.assert_frame_equal(pd.DataFrame(api.forecast(shop)["forecast"]), pd.DataFrame(scenario["forecast"]))


def test_a_history_is_forecast_from_its_own_end(api, shop):
    history = api.rows(shop, series="a")[:31]
    answer = api.ok("POST", f"/v1/models/{shop}/forecast", json={"history": history})
    assert [row["ds"] for row in answer["forecast"]] == ["2024-02-01", "2024-02-02", "2024-02-03", "2024-02-04"]


def test_an_etag_holds_until_its_series_changes(api, shop):
    url = f"/v1/models/{shop}/forecast?series=a"
    held = {"If-None-Match": api.get(url).headers["etag"]}
    assert api.get(url, headers=held).status_code == 304
    assert api.get(url + "&format=csv", headers=held).status_code == 200
    api.append(shop, [{"unique_id": "b", "ds": "2024-03-01", "y": 1}])
    assert api.get(url, headers=held).status_code == 304
    api.append(shop, [{"unique_id": "a", "ds": "2024-03-01", "y": 1}])
    assert api.get(url, headers=held).status_code == 200


def test_a_replaced_dataset_is_forecast_at_once(api, shop, sales):
    api.forecast(shop)
    api.upload(shop, sales(ids=["c", "b", "a"], days=70, seed=3))
    assert times(api.assert_forecast_is_current(shop))[0] == "2024-03-11"


@pytest.mark.parametrize(
    "spoil", [lambda rows: rows.drop(columns="promo"), lambda rows: rows[pd.to_datetime(rows.ds).dt.day_of_week == 0]]
)
def test_a_replacement_that_a_model_cannot_use_is_refused_unless_forced(api, shop, sales, spoil):
    api.refused(409, "PUT", f"/v1/datasets/{shop}", content=spoil(sales()).to_csv(index=False))
    api.forecast(shop)
    api.upload(shop, spoil(sales()), force=True)
    assert "train" in api.refused(409, "GET", f"/v1/models/{shop}/forecast")["detail"]
