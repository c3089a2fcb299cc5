"""Backtests, and forecasts as issued."""

import io

import numpy as np
import pandas as pd
import pytest

from tempocast.service.forecasting.serving import forecast_log


def table(api, url, **params):
    rows = pd.DataFrame(api.ok("GET", url, params=params))
    as_csv = pd.read_csv(io.StringIO(api.get(url, params=params | {"format": "csv"}).text))
    assert len(rows) == len(as_csv)
    return rows


def backtest(api, model, **windows):
    done = api.ok("POST", f"/v1/models/{model}/backtests?wait=120", json=windows)
    assert done["status"] == "succeeded", done
    return done["result"], f"/v1/backtests/{done['id']}"


def test_a_backtest_scores_the_forecasts_that_it_gives_and_counts_what_it_cannot(api, shop, sales):
    rows = sales(ids=["a", "b", "c", "flat", "zero", "late"])
    rows.loc[(rows.unique_id == "flat") & rows.y.notna(), "y"] = 7
    rows.loc[(rows.unique_id == "zero") & rows.y.notna(), "y"] = 0
    api.upload(shop, rows[(rows.unique_id != "late") | (rows.ds > "2024-02-27")])
    result, url = backtest(api, shop, windows=3, step=2)
    assert result["cutoffs"] == ["2024-02-21", "2024-02-23", "2024-02-25"]
    assert result["undefined"] == {"mase": 3, "sql": 3, "wape": 2, "bias": 2, "coverage": 1}

    made, overall = table(api, f"{url}/forecast"), result["overall"]
    made["error"] = (made.y - made["0.5"]).abs()
    assert len(made) == overall["values"] == 5 * 3 * 4
    assert made.merge(rows, on=["unique_id", "ds"]).eval("y_x == y_y").all()
    assert overall["wape"] == pytest.approx(made.error.sum() / made.y.sum())
    assert overall["naive_wape"] == pytest.approx((made.y - made.seasonal_naive).abs().sum() / made.y.sum())
    assert result["by_step"][1]["bias"] == pytest.approx((made["mean"] - made.y)[1::4].sum() / made.y[1::4].sum())
    units = rows[rows.ds <= "2024-02-21"].groupby("unique_id").y.agg(lambda y: y.diff(7).abs().mean())
    mase = (made.groupby("unique_id").error.mean() / units)[["a", "b", "c"]].sort_values(ascending=False)
    assert overall["mase"] == pytest.approx(mase.mean())

    worst = api.ok("GET", f"{url}/series", params={"sort": "mase", "limit": 4})
    assert [each["unique_id"] for each in worst["items"]] == [*mase.index, "flat"]
    assert (worst["total"], api.ok("GET", f"{url}/series?search=LA")["total"]) == (6, 2)
    assert api.ok("GET", f"{url}/series?search=nobody")["items"] == []
    assert pd.read_csv(io.StringIO(api.get(f"{url}?format=csv").text)).bias.dtype == float
    assert api.ok("GET", f"/v1/models/{shop}")["job"]["kind"] == "train"


def test_no_test_window_reaches_a_backtests_training(api, shop, sales):
    rows, first = sales(), []
    for factor in (1, 50):
        api.upload(shop, rows.assign(y=rows.y.where(rows.ds <= "2024-02-21", factor * rows.y)))
        made = table(api, backtest(api, shop, windows=2)[1] + "/forecast", series="a,c")
        first.append(made[made.cutoff == "2024-02-21"].drop(columns="y"))
    assert len(first[0]) == 2 * 4
    pd.testing.assert_frame_equal(*first)
    assert "at most 13" in api.refused(422, "POST", f"/v1/models/{shop}/backtests", json={"windows": 14})["detail"]


def test_forecasts_are_kept_as_issued_fetched_or_not_and_scored_as_actuals_arrive(server, api, name, sales):
    url, rows = f"/v1/models/{name}", sales(days=63)
    api.upload(name, rows.assign(y=rows.y.where(rows.ds < "2024-03-01")))
    api.train(name, known=["promo"], channels=4)
    assert api.ok("GET", f"{url}/accuracy")["overall"]["values"] == 0
    assert api.ok("GET", f"{url}/anomalies") == []
    first = pd.DataFrame(api.forecast(name)["forecast"])

    api.append(name, rows[rows.ds == "2024-03-01"])
    api.eventually(lambda: len(api.ok("GET", f"{url}/issued")) == 2 * 3 * 4)  # which nobody has fetched
    api.append(name, [{"unique_id": "a", "ds": "2024-02-20", "y": 900}])
    api.forecast(name)
    api.append(name, [{"unique_id": "b", "ds": "2024-03-02", "y": 9000}])
    api.train(name, known=["promo"], channels=4)
    api.eventually(lambda: api.ok("GET", f"{url}/issued?version=2"))
    api.ok("DELETE", f"{url}/versions/1")

    kept = table(api, f"{url}/issued", version=1, to="2024-03-04")
    assert not kept.duplicated(["unique_id", "ds", "cutoff"]).any()
    pd.testing.assert_frame_equal(kept[kept.cutoff == "2024-02-29"][list(first)].reset_index(drop=True), first)
    judged, overall = kept.dropna(), api.ok("GET", f"{url}/accuracy")["overall"]
    assert overall["values"] == len(judged) == 5
    assert overall["wape"] == pytest.approx(np.abs(judged.y - judged["0.5"]).sum() / judged.y.sum())
    assert api.ok("GET", f"{url}/accuracy/series")["items"][0]["unique_id"] == "b"
    (anomaly,) = api.ok("GET", f"{url}/anomalies?from=2024-03-02")
    assert [anomaly[key] for key in ("unique_id", "ds", "y", "cutoff")] == ["b", "2024-03-02", 9000, "2024-03-01"]

    api.append(name, [{"unique_id": "b", "ds": "2024-03-02", "y": anomaly["mean"]}])
    assert api.ok("GET", f"{url}/anomalies?from=2024-03-02") == []
    assert api.ok("GET", f"{url}/accuracy")["overall"]["wape"] < overall["wape"]

    context = server.context()
    for limit, versions in ({"issued_bytes": 3000}, {2}), ({"issued_days": 1e-9}, set()):
        context.settings = context.settings.model_copy(update=limit)
        api.eventually(lambda: not forecast_log.prune(context))
        assert {row["version"] for row in api.ok("GET", f"{url}/issued")} == versions


def test_a_replacing_upload_issues_forecasts_that_nobody_fetches(api, shop, sales):
    api.upload(shop, sales(days=75))
    issued = f"/v1/models/{shop}/issued?series=a&from=2024-03-19"
    assert api.eventually(lambda: api.ok("GET", issued), seconds=20)[0]["cutoff"] == "2024-03-15"
