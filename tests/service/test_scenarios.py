"""Scenarios, defaults, totals, retired series and the dashboard's table."""

import io

import numpy as np
import pandas as pd
import pytest

from tempocast.service.api.responses import STREAM_FROM_BYTES


@pytest.fixture(scope="module")
def rows(sales):
    """Two id columns, no future, and a last price that is a few days old."""
    rows = sales(ids=["1/tea", "1/jam", "=2/tea"], days=58, ahead=0)
    rows[["store", "item"]] = rows.pop("unique_id").str.split("/", expand=True)
    price = (2 + np.arange(len(rows)) % 5 / 4).astype(float)
    return rows.assign(price=np.where(rows.ds < "2024-02-25", price, np.nan), promo=rows.promo.map({0: "off", 1: "on"}))


@pytest.fixture(scope="module")
def _chain_model(api, rows):
    api.upload("chain", rows, id="store,item")
    api.train("chain", known=["promo", "price"], defaults={"promo": "off", "price": "last"}, channels=4)


@pytest.fixture
def chain(api, rows, _chain_model):
    """The URL of a model with defaults, whose horizon runs from 2024-02-28 to 2024-03-02."""
    api.upload("chain", rows, id="store,item", force=True)
    return "/v1/models/chain"


def frame(answer):
    return pd.DataFrame(answer["forecast"])


def test_defaults_stand_in_for_the_future_as_the_template_shows(api, chain, rows):
    api.append("chain", [{"unique_id": "1/tea", "ds": "2024-03-01", "price": 9, "promo": "on"}])
    template, last = pd.DataFrame(api.ok("GET", f"{chain}/future")), rows.price[54]
    assert list(template) == ["unique_id", "ds", "promo", "price"]
    tea = template[template.unique_id == "1/tea"]
    assert (list(tea.price), list(tea.promo)) == ([last, last, 9, 9], ["off", "off", "on", "off"])
    by_default = frame(api.assert_forecast_is_current("chain"))
    api.ok("POST", "/v1/datasets/chain/observations", content=api.get(f"{chain}/future?format=csv").content)
    pd.testing.assert_frame_equal(frame(api.forecast("chain")), by_default, rtol=1e-5)


def test_a_scenario_stands_beside_the_base_and_equals_the_same_rows_stored(api, chain, rows):
    base = frame(api.forecast("chain", series="1/tea"))
    changes = [
        {"column": "promo", "set": "on", "series": ["1/tea"], "steps": [2]},
        {"column": "price", "multiply": 0.5, "series": ["1/tea"], "from": "2024-03-02"},
    ]
    scenario = frame(api.ok("POST", f"{chain}/scenario", json={"changes": changes}))
    assert list(scenario.base) == pytest.approx(list(base["mean"]), rel=1e-5)
    assert list(scenario.difference) == pytest.approx(list(scenario["mean"] - scenario.base))
    assert (scenario.difference[0], scenario.difference[1] > 1) == (0, True)
    future = [{"ds": "2024-02-29", "promo": "on"}, {"ds": "2024-03-02", "price": rows.price[54] / 2}]
    future = [row | {"unique_id": "1/tea"} for row in future]
    pd.testing.assert_frame_equal(frame(api.ok("POST", f"{chain}/scenario", json={"future": future})), scenario)
    api.append("chain", future)
    pd.testing.assert_frame_equal(frame(api.forecast("chain", series="1/tea")), scenario[list(base)], rtol=1e-5)


@pytest.mark.parametrize(
    ("change", "mention"),
    [
        ({"column": "y", "set": 1}, "promo"),
        ({"column": "promo", "add": 1}, "off"),
        ({"column": "price", "set": "low"}, "numbers"),
        ({"column": "price", "set": 1, "add": 1}, "one of"),
        ({"column": "price", "add": 1, "steps": [1, 5]}, "no step 5"),
        ({"column": "price", "add": 1, "to": 1709000000000}, "no step"),
        ({"column": "price", "add": 1, "series": []}, "series"),
        ({"column": "price", "add": 1, "from": "2024-03-01", "to": "2024-02-29"}, "after"),
        ({"column": "price", "add": 1, "series": ["nobody"]}, "nobody"),
        ({"column": "price", "add": 1, "to": "1709251200"}, "not seconds"),
    ],
)
def test_a_change_that_would_do_nothing_or_nonsense_is_refused(api, chain, change, mention):
    assert mention in api.refused(422, "POST", f"{chain}/scenario", json={"changes": [change]})["detail"]


@pytest.mark.parametrize(
    ("row", "mention"), [({"ds": "2024-04-01", "price": 1}, "horizon"), ({"ds": "2024-03-01", "promo": "om"}, "'on'")]
)
def test_a_future_that_would_mislead_is_refused(api, chain, row, mention):
    future = {"future": [row | {"unique_id": "1/tea"}]}
    for route, more in [("scenario", {}), ("forecast", {}), ("forecast", {"history": api.rows("chain")})]:
        assert mention in api.refused(422, "POST", f"{chain}/{route}", json=future | more)["detail"]
    api.append("chain", future["future"])
    api.ok("POST", f"{chain}/scenario", json={"future": api.ok("GET", f"{chain}/future")})


def test_totals_sum_means_from_a_common_origin_and_name_who_is_left_out(api, chain):
    late = {"store": "1", "item": "jam", "ds": "2024-02-28", "y": 100}
    api.append("chain", [late, {"store": "1", "item": "new", "ds": "2024-02-28", "y": 5}])  # which has no price
    each = frame(api.forecast("chain", origin="common"))
    answer = api.ok("GET", f"{chain}/totals?by=store&period=month")
    assert [skip["unique_id"] for skip in answer["skipped"]] == ["1/new"]
    totals = frame(answer).set_index(["store", "ds"]).sort_index()
    expected = each.groupby([each.unique_id.str.partition("/")[0], each.ds.str[:8] + "01"])["mean"].sum()
    assert totals["mean"].to_dict() == pytest.approx(expected.to_dict())
    assert totals.drop(columns="mean").loc["1"].to_numpy().tolist() == [[2, 1, 1, False], [2, 1, 3, False]]
    whole = frame(api.ok("GET", f"{chain}/totals"))
    assert (list(whole["mean"]), whole.complete.all()) == (pytest.approx(list(each.groupby("ds")["mean"].sum())), True)
    assert api.refused(422, "GET", f"{chain}/totals?by=region")["choices"] == [
        "unique_id",
        "store",
        "item",
        "promo",
        "price",
    ]
    for query in ("quantiles=0.5", "period=h"):
        api.refused(422, "GET", f"{chain}/totals?{query}")


def test_totals_group_by_a_covariate_that_later_rows_leave_out(api, shop, sales):
    rows = sales(ids=["a", "b", "c", "d"])
    api.upload(shop, rows.assign(region=rows.unique_id.map({"a": "north", "b": "south", "c": "north"})))
    api.append(shop, [{"unique_id": "a", "ds": "2024-03-20", "promo": 0}])
    each = frame(api.forecast(shop)).groupby("unique_id")["mean"].sum()
    totals = frame(api.ok("GET", f"/v1/models/{shop}/totals?by=region&period=MS")).fillna("")
    expected = {"north": each.a + each.c, "south": each.b, "": each.d}
    assert dict(zip(totals.region, totals["mean"], strict=True)) == pytest.approx(expected)


def test_a_series_is_retired_only_once_writes_have_long_passed_it_by(api, shop, sales):
    old = sales(ids=["old"])
    for seed in range(11):
        api.upload(shop, pd.concat([sales(seed=seed), old.assign(ds=old.ds.str.replace("2024", "2020"))]))
    assert api.forecast(shop)["skipped"] == []
    assert [skip["retired"] for skip in api.forecast(shop, retire_after=100)["skipped"]] == [True]
    for value in range(10):
        api.append(shop, [{"unique_id": "a", "ds": "2024-03-01", "y": value}])
    answer = api.forecast(shop)
    assert [(skip["unique_id"], skip["retired"]) for skip in answer["skipped"]] == [("old", True)]
    assert set(frame(answer).unique_id) == {"a", "b", "c"}
    assert frame(api.forecast(shop, series="old")).ds[0] == "2020-03-01"


def test_a_total_leaves_out_a_series_that_has_stopped_reporting(api, shop, sales):
    api.append(shop, sales(ids=["late"], ahead=0)[:-3])
    api.append(shop, sales(ids=["ended"], ahead=0)[:-20])
    answer = api.ok("GET", f"/v1/models/{shop}/totals")
    assert [skip["unique_id"] for skip in answer["skipped"] if skip["retired"]] == ["ended"]
    later = api.ok("GET", f"/v1/models/{shop}/totals?retire_after=20")
    assert not any(skip["retired"] for skip in later["skipped"])


def test_a_series_that_ends_ages_before_the_common_origin_is_left_out(api, shop, sales):
    old = sales(ids=["old"])
    api.append(shop, old.assign(ds=old.ds.str.replace("2024", "1704")), force=True)
    (skip,) = api.assert_forecast_is_current(shop, origin="common")["skipped"]
    assert (skip["unique_id"], "common origin" in skip["reason"]) == ("old", True)


def test_the_files_id_columns_outlast_a_replacement_by_its_edited_export(api, chain):
    api.upload("chain", pd.DataFrame(api.rows("chain")).eval("y = y + 1")[::-1])
    table = pd.DataFrame(api.ok("GET", f"{chain}/table?history=false"))
    assert list(table.store + "/" + table.item) == list(table.unique_id)


def test_a_history_that_ends_in_excluded_rows_is_forecast_from_its_end(api, name, sales):
    api.upload(name, sales(ahead=0))
    api.train(name, exclude=["2024-02-27/2024-02-29"], channels=4)
    assert api.assert_forecast_is_current(name)["forecast"][0]["ds"] == "2024-03-01"


def test_the_table_has_history_and_forecast_under_the_files_own_id_columns(api, chain, rows):
    table = pd.DataFrame(api.ok("GET", f"{chain}/table?quantiles=0.1,0.9"))
    assert list(table) == ["unique_id", "store", "item", "ds", "y", "mean", "0.1", "0.9"]
    assert (table.y.isna() != table["mean"].isna()).all()
    assert table.merge(rows, on=["store", "item", "ds"]).eval("y_x == y_y").sum() == len(rows)
    ahead = frame(api.forecast("chain", quantiles="0.1,0.9"))
    pd.testing.assert_frame_equal(table[table.y.isna()][list(ahead)].reset_index(drop=True), ahead, rtol=1e-5)
    assert [row["y"] for row in api.ok("GET", f"{chain}/table?history=false")] == [None] * 12
    assert "history" in api.refused(422, "GET", f"{chain}/table?history=true&history=false")["detail"]
    latest = api.ok("GET", f"{chain}/table?series=1/tea&past=2&to=2024-02-20")
    assert [row["ds"] for row in latest] == ["2024-02-19", "2024-02-20"]

    response = api.get(f"{chain}/table?format=csv&from=2024-02-27&to=2024-02-28")
    assert sorted(pd.read_csv(io.StringIO(response.text)).store) == ["'=2"] * 2 + ["1"] * 4
    assert response.headers["tempocast-version"] == "1"
    assert api.get(f"{chain}/table?format=csv&from=2030-01-01").text.startswith("unique_id,store,item,ds,y,mean")
    assert api.ok("GET", f"{chain}/table?from=0002-01-01&to=0") == []


def test_the_table_gives_hours_their_offset_and_streams_when_large(api, name):
    times = pd.date_range(end="2024-10-27 12:00", periods=9000, freq="h", tz="Europe/Berlin")
    api.upload(name, pd.DataFrame({"ds": times, "y": np.sin(np.arange(9000) / 4)}), timezone="Europe/Berlin")
    api.train(name, channels=4)
    url, first = f"/v1/models/{name}/table", pd.Timestamp("2024-10-27T00:00Z").value // 10**6
    for query in (f"from={first}&to={first + 3_600_000}", "from=2024-10-27T02:00:00+02:00&to=2024-10-27T01:00:00.000Z"):
        hours = [row["ds"] for row in api.ok("GET", f"{url}?{query}")]
        assert hours == ["2024-10-27T02:00:00+02:00", "2024-10-27T02:00:00+01:00"]
    assert len(api.ok("GET", f"{url}?from=2024-10-26&to=2024-10-26")) == 24
    shifts = frame(api.ok("GET", f"/v1/models/{name}/totals?period=3h"))
    assert list(shifts.ds.str[11:16]) == ["11:00", "14:00"]  # 12 and 15 hours after the day's midnight
    whole = api.get(f"{url}?from=0002-01-01&to=9998-01-01")
    assert len(whole.content) > STREAM_FROM_BYTES
    assert (len(whole.json()), whole.headers["transfer-encoding"]) == (9004, "chunked")
