"""Backtests, and forecasts as issued."""

import io
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tempocast.service.forecasting import loaders
from tempocast.service.forecasting.evaluation import track_record
from tempocast.service.forecasting.evaluation.track_record import AnomalyQuery, IssuedQuery
from tempocast.service.forecasting.forecast_writer import to_stored
from tempocast.service.forecasting.serving import forecast_log
from tempocast.service.store import forecast_log as log_store
from tempocast.service.store import models, versions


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
    for limit, numbers in ({"issued_bytes": 3000}, {2}), ({"issued_days": 1e-9}, set()):
        context.settings = context.settings.model_copy(update=limit)
        api.eventually(lambda: not forecast_log.prune(context))
        assert {row["version"] for row in api.ok("GET", f"{url}/issued")} == numbers


def test_a_replacing_upload_issues_forecasts_that_nobody_fetches(api, shop, sales):
    api.upload(shop, sales(days=75))
    issued = f"/v1/models/{shop}/issued?series=a&from=2024-03-19"
    assert api.eventually(lambda: api.ok("GET", issued), seconds=20)[0]["cutoff"] == "2024-03-15"


def naive_figures(metrics):
    return {name: value for name, value in metrics.items() if name.startswith("naive_")}


def test_the_baseline_is_the_same_whatever_a_models_seasons_and_sees_nothing_ahead(api, name, sales):
    rows, found = sales(days=64, ahead=0).drop(columns="promo"), []
    api.upload(name, rows[rows.ds < "2024-03-01"])
    least = api.ok("POST", "/v1/plan", json={"dataset": name, "horizon": 4, "seasons": [], "channels": 1, "levels": 1})
    variants = {
        name: {},
        f"{name}-none": {"seasons": []},
        f"{name}-small": {"state_budget": least["memory"]["state_bytes"]},
    }
    for model, settings in variants.items():
        api.train(model, dataset=name, **settings)
        version = api.ok("GET", f"/v1/models/{model}/versions/1")
        assert version["blueprint"]["seasons"] == ([] if settings else [7])
        design = {
            "dataset": name,
            "horizon": 4,
            "quality": "fast",
            "architectures": ["tcn"],
            "sizes": [1900],
            "seeds": 1,
        }
        (entry,) = api.ok("POST", "/v1/comparisons?wait=100", json=design | settings)["entries"]
        assert entry["sql"] / entry["relative_sql"] == pytest.approx(version["scores"]["seasonal_naive"]["sql"])
        found.append((version["scores"]["seasonal_naive"], naive_figures(backtest(api, model)[0]["overall"])))
    assert found[0] == found[1] == found[2]

    api.append(name, rows.assign(y=rows.y.where(rows.ds < "2024-03-01", 3 * rows.y)))
    tested = backtest(api, name, windows=1)[0]  # from the origin that each model has issued
    assert tested["cutoffs"] == ["2024-02-29"]
    for model in variants:
        record = api.ok("GET", f"/v1/models/{model}/accuracy")
        for ours, theirs in zip(*([each["overall"], *each["by_step"]] for each in (record, tested)), strict=True):
            assert naive_figures(ours) == pytest.approx(naive_figures(theirs))
        assert record["overall"]["relative_sql"] == record["overall"]["sql"] / record["overall"]["naive_sql"]


def test_a_long_log_is_read_in_bounded_memory_with_the_same_results(server, api, name, sales, monkeypatch):
    api.upload(name, sales(ids=["a"], days=500, ahead=0))
    api.train(name, channels=4)
    context, random = server.context(), np.random.default_rng(0)
    with context.database.write() as connection:
        version = versions.get(connection, models.get(connection, name), 1)
        calendar = loaders.card(context, connection, version).signature.calendar
        grids = (np.sort(random.normal(55, 20, (random.integers(500, 1000), 14))) for _ in range(499))
        logged = [("a", 19_723 + day, to_stored(grid)) for day, grid in enumerate(grids)]  # from 2024-01-01
        log_store.add(connection, version.id, calendar.key, logged)

    def reports():
        issued = track_record.as_issued(context, name, IssuedQuery(**{"from": "2025-05-10", "to": "2025-05-11"}))
        anomalies = track_record.anomalies(context, name, AnomalyQuery(coverage=0.5))
        tables = [pa.concat_tables(each) for each in (issued, anomalies)]
        return dict(track_record.summary(server.context(), name, None).overall), tables

    tracemalloc.start()
    try:
        overall, tables = reports()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < sum(len(cells) for *_, cells in logged) / 2
    assert (overall["values"], len(tables[0]), len(tables[1]) > 100) == (499 * 500 / 2, 495 + 496, True)
    monkeypatch.setattr(track_record, "PAGE_STEPS", 10**9)
    assert reports() == (pytest.approx(overall), tables)
    api.ok("DELETE", f"/v1/models/{name}")
