"""Undo, the removal of series and of times, If-Match, and the life of idempotency keys."""

import time

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import func, select

from tempocast.client import Client, TempocastError
from tempocast.service.forecasting import train_job, worker
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.datasets import undo
from tempocast.service.forecasting.schemas import Paging
from tempocast.service.store import catalog, datasets
from tempocast.service.store.tables import chunks, patches

SUMS = {"freq": "D", "aggregate": "sum"}


def row(ds, unique_id="a", **cells):
    return {"unique_id": unique_id, "ds": ds, **cells}


def take_back(api, name, **params):
    return api.ok("POST", f"/v1/datasets/{name}/undo", params=params)


def remove(api, name, series=None, start=None, end=None, **params):
    params |= {key: value for key, value in {"series": series, "from": start, "to": end}.items() if value}
    return api.ok("DELETE", f"/v1/datasets/{name}/{'observations' if start or end else 'series'}", params=params)


def shown(api, name):
    described = api.ok("GET", f"/v1/datasets/{name}") | dict.fromkeys(["revision", "etag", "updated_at"])
    return described, api.ok("GET", f"/v1/datasets/{name}/series"), api.rows(name)


@pytest.fixture(scope="module")
def stored(server):
    """All that the database holds of a dataset, but its stamps. The counts must agree with the series."""
    database = server.context().database

    def read(name):
        with database.read() as connection:
            dataset = datasets.get(connection, name)
            entries = catalog.entries(connection, dataset.generation_id)
            ids = catalog.source_ids(connection, dataset.generation_id, [entry.number for entry in entries])
            own = select(chunks).filter_by(generation_id=dataset.generation_id).order_by(*chunks.primary_key)
            pieces = [(*each[:-1], np.frombuffer(each.cells).astype(str).tolist()) for each in connection.execute(own)]
        periods = sum(entry.stop - entry.start for entry in entries)
        assert (dataset.series, dataset.periods, dataset.periods) == (len(entries), periods, sum(p[4] for p in pieces))
        unstamped = [entry._replace(revision=0, corrected=0) for entry in entries]
        return dataset._replace(revision=0, updated_at=0), unstamped, ids, pieces

    return read


def write_at_random(api, name, random, sales, summed):
    """Sends one write. The dates cross the edges of chunks."""
    days, url = pd.date_range("2023-01-01", periods=800).strftime("%Y-%m-%d"), f"/v1/datasets/{name}"
    series, kind = str(random.choice(list("abcde"))), random.choice(5, p=[0.3, 0.2, 0.1, 0.15, 0.25])
    first, last = np.sort(random.integers(800, size=2))
    if kind < 2:
        cells = [{"y": float(random.integers(90)), "promo": 1, "sky": f"sky {random.integers(9)}"}, {"y": None}]
        times = days[first : first + 3] if kind else days[[first, last + 1 if last < 799 else 0]]
        rows = [row(day, series, **cells[random.random() < 0.2]) for day in times]
        options = {"mode": "add", "idempotency_key": str(random.random()), "complete": kind == 1} if summed else {}
        return api.post(f"{url}/observations", json=rows, params={"force": True, **options})
    if kind == 2:
        frame = sales(ids=[series, "f"], days=int(random.integers(20, 400)), seed=first).assign(sky="clear")
        return api.put(url, content=frame.to_csv(index=False), params={"force": True})
    if kind == 3:
        return api.delete(f"{url}/series", params={"series": series})
    options = [{"from": days[first]}, {"to": days[last]}, {"from": days[first], "to": days[last]}][random.integers(3)]
    return api.delete(f"{url}/observations", params=options | ({"series": series} if random.random() < 0.6 else {}))


@pytest.mark.parametrize("seed", range(4))
def test_as_many_undos_as_writes_give_back_every_earlier_state(api, name, sales, stored, seed):
    random, states = np.random.default_rng(seed), []
    frame = sales(days=300).assign(sky="clear").rename(columns={"unique_id": "store"})
    api.upload(name, frame, target="y", covariates="promo,sky", **(SUMS if seed % 2 else {}))
    for _ in range(40):
        if states and random.random() < 0.2:
            take_back(api, name)
            assert stored(name) == states.pop()
            continue
        state, etag = stored(name), api.ok("GET", f"/v1/datasets/{name}")["etag"]
        answer = write_at_random(api, name, random, sales, seed % 2)
        assert answer.status_code in (200, 404, 409, 422), answer.text
        if answer.is_success and answer.json()["etag"] != etag:
            states.append(state)
            values = pd.DataFrame(api.rows(name)).dropna(subset="y").groupby("unique_id").size().to_dict()
            assert {entry.name: entry.points for entry in stored(name)[1] if entry.points} == values
        else:
            assert stored(name) == state
    assert api.ok("GET", f"/v1/datasets/{name}/undo")["total"] == len(states) > 10
    while states:
        take_back(api, name)
        assert stored(name) == states.pop()
    api.refused(409, "POST", f"/v1/datasets/{name}/undo")


def test_forecasts_follow_every_write_and_every_undo(api, shop, sales):
    def served():
        api.assert_forecast_is_current(shop)
        response = api.get(f"/v1/models/{shop}/forecast")
        assert answers.setdefault(response.headers["etag"], response.json()["forecast"]) == response.json()["forecast"]
        return pd.DataFrame(response.json()["forecast"]), api.rows(shop)

    answers, earlier, other = {}, [], sales(ids=["d", "e"], seed=3)
    writes = [
        lambda: api.append(shop, [row("2024-03-01", y=500)]),
        lambda: remove(api, shop, "c"),
        lambda: api.append(shop, other[other.unique_id == "e"]),  # which takes the number that c had
        lambda: remove(api, shop, "b", "2024-02-01", "2024-02-27"),
        lambda: api.upload(shop, other, force=True),
        lambda: api.append(shop, [row("2024-02-20", "d", y=1)]),
    ]
    for write in writes:
        earlier.append(served())
        write()
    served()
    while earlier:
        take_back(api, shop)
        (forecast, rows), (was, rows_before) = served(), earlier.pop()
        pd.testing.assert_frame_equal(forecast, was, rtol=1e-4, atol=1e-4)
        assert rows == rows_before
    api.append(shop, [row("2024-03-01", y=60)])  # a state that took in the 500 must not serve
    served()


def test_a_forecasts_etag_changes_when_one_series_takes_the_place_of_another(api, shop, sales):
    api.append(shop, [row("2024-03-01", y=60)])
    url = f"/v1/models/{shop}/forecast?series=a,b"
    etag = api.get(url).headers["etag"]
    remove(api, shop, "b")
    api.append(shop, sales(ids=["z"]))
    assert api.get(url, headers={"If-None-Match": etag}).status_code == 200


def test_an_undo_retracts_the_forecasts_issued_from_its_rows_and_the_count_of_new_rows(api, name, sales):
    def cutoffs():
        return {each["cutoff"] for each in api.ok("GET", f"/v1/models/{name}/issued")}

    api.upload(name, sales(ahead=0))
    api.append(name, [row("2024-03-01", y=50)])
    api.train(name)
    api.ok("PUT", f"/v1/models/{name}/schedule", json={"after_rows": 1000})
    api.append(name, [row("2025-03-02", y=50)], force=True)
    api.forecast(name)
    api.eventually(lambda: "2025-03-02" in cutoffs())
    remove(api, name, "a", "2025-01-01")
    assert cutoffs() == {"2024-02-29", "2024-03-01"}
    take_back(api, name)
    api.eventually(lambda: "2025-03-02" in cutoffs())  # the worker issues it again
    assert take_back(api, name)["notes"] == []
    assert cutoffs() == {"2024-02-29", "2024-03-01"}
    assert "was trained after this write" in take_back(api, name)["notes"][0]
    api.append(name, [row("2024-03-01", y=51)])
    assert api.ok("GET", f"/v1/models/{name}/schedule")["new_rows"] == 1


def test_only_appends_that_stand_retire_a_series(api, shop, sales):
    def retired():
        return [skip["unique_id"] for skip in api.forecast(shop)["skipped"]]

    old = sales(ids=["old"])
    api.upload(shop, pd.concat([sales(), old.assign(ds=old.ds.str.replace("2024", "2020"))]))
    for day in range(1, 11):
        api.append(shop, [row("2024-03-01", y=day)])
        take_back(api, shop)
        remove(api, shop, "b", f"2024-01-{day:02}", f"2024-01-{day:02}")
    for value in range(10):
        assert retired() == []
        api.append(shop, [row("2024-03-01", y=value)])
    assert retired() == ["old"]
    for revive in (
        lambda: api.upload(shop, sales(), force=True),
        lambda: api.append(shop, [row("2020-01-01", "old", y=1)]),
    ):
        revive()
        assert retired() == []
        take_back(api, shop)
        assert retired() == ["old"]
    take_back(api, shop)
    assert retired() == []


def test_rows_that_are_undone_during_a_training_do_not_hide_later_ones(own_server, sales, monkeypatch):
    api, fit = own_server.start(workers=0), train_job.fit

    def undo_and_fit(*arguments):
        (note,) = take_back(api, "d")["notes"]
        assert f"Job {job['id']} began to train" in note
        return fit(*arguments)

    api.upload("d", sales(ahead=0))
    api.append("d", sales(ids=["slip"], ahead=0))
    job = api.start_training("d", quality="instant")
    api.ok("PUT", "/v1/models/d/schedule", json={"after_rows": 1000})
    monkeypatch.setattr(train_job, "fit", undo_and_fit)
    worker.drain(own_server.context())
    api.finish(job)
    api.append("d", [row("2024-03-01", y=50)])
    assert api.ok("GET", "/v1/models/d/schedule")["new_rows"] == 1
    assert {each["unique_id"] for each in api.assert_forecast_is_current("d")["forecast"]} == set("abc")


def test_an_undo_that_a_model_could_not_use_needs_force(api, name, sales):
    api.upload(name, sales().drop(columns="promo"))
    api.upload(name, sales())
    api.train(name, known=["promo"])
    assert "'promo'" in api.refused(409, "POST", f"/v1/datasets/{name}/undo")["detail"]
    take_back(api, name, force=True)
    assert api.ok("GET", f"/v1/datasets/{name}")["covariates"] == {}


@pytest.mark.parametrize("options", [{}, SUMS, {"freq": "MS", "aggregate": "sum"}], ids=["plain", "days", "months"])
@pytest.mark.parametrize(("series", "day"), [("a", "2025-03-11"), ("a", "2014-03-11"), ("new", "2025-03-11")])
def test_removing_a_mistyped_row_restores_the_dataset(api, name, sales, stored, options, series, day):
    frame = sales(days=70, ahead=0)
    api.upload(name, frame.assign(y=frame.y.mask(frame.ds == "2024-03-10", 0)), **options)
    before, schema = shown(api, name), stored(name)[0].schema_json
    api.append(name, [row(day, series, y=5)], force=True)
    assert shown(api, name) != before
    remove(api, name, series, day[:8] + "01", day)
    assert (shown(api, name), stored(name)[0].schema_json) == (before, schema)
    api.upload(name + "-clean", frame.assign(y=frame.y.mask(frame.ds == "2024-03-10", 0)), **options)
    for each in (name, name + "-clean"):
        api.append(each, [row("2024-05-02", y=1)])
    assert api.rows(name) == api.rows(name + "-clean")


def test_a_range_takes_the_rows_whose_times_lie_in_it(api, name):
    days = [f"2024-01-{day:02}" for day in (4, 5, 8, 9, 10, 11, 12)]
    api.ok("PUT", f"/v1/datasets/{name}?freq=B", json=[row(day, each, y=1, price=2) for each in "ab" for day in days])
    before = shown(api, name)
    preview = remove(api, name, None, "2024-01-06", "2024-01-09", dry_run=True)  # from a Saturday
    assert (preview["removed"], shown(api, name)) == (8, before)
    remove(api, name, None, "2024-01-06", "2024-01-09")
    remove(api, name, "a", "2024-01-11")
    answer = remove(api, name, "b", None, "2024-02-01")
    assert (answer["removed"], answer["removed_series"]) == (10, ["b"])
    assert [(each["ds"], each["y"]) for each in api.rows(name)] == list(zip(days, [1, 1, None, None, 1], strict=False))
    listed = api.ok("GET", f"/v1/datasets/{name}/undo")["items"]
    assert [(each["kind"], each["removed"]) for each in listed] == [("removal", 10), ("removal", 4), ("removal", 8)]
    assert (take_back(api, name, dry_run=True)["added"], len(api.rows(name))) == (10, 5)


def test_an_empty_or_whole_selection_is_refused(api, shop):
    before = api.ok("GET", f"/v1/datasets/{shop}")
    selections = {
        422: ["series", "series?series=", "observations", "observations?series=a", "observations?from=&to="],
        404: ["series?series=a,nobody", "series?series=,", "observations?from=2030-01-01"],
        409: ["series?series=a,b,c", "observations?from=2000-01-01"],
    }
    selections[422] += ["observations?from=2024-02-01&series=", "observations?from=2024-02-02&to=2024-02-01"]
    for status, paths in selections.items():
        for path in paths:
            api.refused(status, "DELETE", f"/v1/datasets/{shop}/{path}")
    assert api.ok("GET", f"/v1/datasets/{shop}") == before


def test_every_write_takes_if_match(api, name, sales):
    url, csv = f"/v1/datasets/{name}", sales(seed=1).to_csv(index=False)
    api.refused(412, "PUT", url, content=csv, headers={"If-Match": "*"})
    stale = api.upload(name, sales())["etag"]
    api.refused(412, "PUT", url, content=csv, headers={"If-None-Match": "*"})
    api.ok("DELETE", url)
    etags = [stale, api.upload(name, sales())["etag"]]  # the same name, rows and revision
    writes = [
        ("POST", "/observations", {}, "unique_id,ds,y\na,2024-03-01,1\n"),
        ("PUT", "", {}, csv),
        ("DELETE", "/series", {"series": "b"}, None),
        ("DELETE", "/observations", {"from": "2024-02-20"}, None),
        ("POST", "/undo", {}, None),
    ]
    for method, path, params, body in writes:
        preview = api.request(method, url + path, params=params | {"dry_run": True}, content=body)
        reads = [api.get(url + part) for part in ("", "/series", "/observations")]
        assert {each.headers["etag"] for each in (preview, *reads)} == {etags[-1]}
        api.refused(412, method, url + path, params=params, content=body, headers={"If-Match": ", ".join(etags[:-1])})
        api.refused(412, method, url + path, params=params | {"if_match": stale}, content=body)
        answer = api.request(method, url + path, params=params, content=body, headers={"If-Match": etags[-1]})
        etags.append(answer.headers["etag"])
        assert answer.json()["etag"] == etags[-1]
    assert len(set(etags)) == 7
    api.refused(412, "DELETE", url, headers={"If-Match": etags[-2]})
    api.ok("DELETE", url, headers={"If-Match": etags[-1]})


def test_an_idempotency_key_lasts_as_long_as_its_rows(api, name):
    def send(**params):
        api.append(name, late, mode="add", idempotency_key="k", **params)
        return sum(each["y"] or 0 for each in api.rows(name, series="a"))

    first = [row(f"2024-01-0{day}", each, y=1) for each in "ab" for day in (1, 2, 3)]
    late = [row("2024-01-02", y=10), row("2024-01-03", y=10)]
    etag = api.ok("PUT", f"/v1/datasets/{name}", json=first, params=SUMS)["etag"]
    assert [send(if_match=etag), send(if_match=etag)] == [23, 23]
    take_back(api, name)
    assert [send(), send()] == [23, 23]
    api.ok("PUT", f"/v1/datasets/{name}", json=first)
    assert [send(), send()] == [23, 23]
    take_back(api, name)
    take_back(api, name)
    assert send() == 23  # the replacement is undone, so the first rows and their key are back
    remove(api, name, "a", None, "2024-01-01")
    remove(api, name, "b", "2024-01-02")
    assert send() == 22
    remove(api, name, "a", "2024-01-03")
    api.refused(409, "POST", f"/v1/datasets/{name}/observations?mode=add&idempotency_key=k", json=late)
    remove(api, name, "a")
    assert [send(), send()] == [20, 20]
    for _ in range(3):
        take_back(api, name)
    assert send() == 22


def test_the_undo_log_keeps_within_its_count_bytes_and_age(own_server, sales):
    own_server.environment["TEMPOCAST_UNDO_WRITES"] = "3"
    api, context = own_server.start(workers=0), own_server.context()

    def kept(**bounds):
        bounded = Context(context.settings.model_copy(update=bounds))
        return [write.revision for write in undo.listing(bounded, "d", Paging()).items]

    api.upload("d", sales(days=5000))
    for day in range(1, 6):
        api.append("d", [row(f"2024-01-0{day}", y=day)])
    assert [each["bytes"] < 200 for each in api.ok("GET", "/v1/datasets/d/undo")["items"]] == [True] * 3
    undo.prune(context)
    with context.database.read() as connection:
        assert connection.scalar(select(func.count()).select_from(patches)) == 3
    api.upload("d", sales(days=5000, seed=1))
    api.append("d", [row("2024-01-01", y=0)])
    time.sleep(0.01)
    assert (kept(), kept(undo_bytes=1000), kept(undo_bytes=1), kept(undo_days=1e-8)) == ([8, 7, 6], [8, 7], [8], [])
    for _ in range(3):
        take_back(api, "d")
    api.refused(409, "POST", "/v1/datasets/d/undo")
    assert [each["y"] for each in api.rows("d")[:5]] == [1, 2, 3, 4, sales(days=5000).y[4]]


def test_writes_can_be_undone_after_a_restore(server, api, name, sales, own_server, tempocast, tmp_path):
    api.upload(name, sales())
    before = api.rows(name)
    api.append(name, [row("2024-03-01", y=1)], idempotency_key="k")
    remove(api, name, "b")
    etag = api.upload(name, sales(seed=1))["etag"]
    assert tempocast("backup", tmp_path / "backup.db", env=server.environment).returncode == 0
    assert tempocast("restore", tmp_path / "backup.db", env=own_server.environment).returncode == 0
    restored = own_server.start(workers=0)
    restored.refused(412, "POST", f"/v1/datasets/{name}/undo", headers={"If-Match": etag})
    assert [take_back(restored, name)["undone"]["kind"] for _ in range(3)] == ["replacement", "removal", "append"]
    assert restored.rows(name) == before
    assert restored.append(name, [row("2024-03-01", y=1)], idempotency_key="k")["added"] == 1


def test_the_client_and_the_commands_remove_and_undo(api, name, sales, tempocast):
    with Client(str(api.base_url)) as client:
        etag, before = client.upload(name, sales())["etag"], api.rows(name)
        assert client.delete_series(name, ["a"], if_match=etag)["removed_series"] == ["a"]
        assert client.delete_observations(name, start=pd.Timestamp("2024-03-08"), series="b")["removed"] == 1
        with pytest.raises(TempocastError, match="has changed since"):
            client.undo(name, if_match=etag)
        result = tempocast("remove", name, "--series", "c", "--url", api.base_url)
        assert "Removed series: 'c'." in result.stderr
        assert list(client.writes(name).removed) == [128, 1, 128]
        assert tempocast("list", "writes", name, "--url", api.base_url).stdout.count("removal") == 3
        stale = tempocast("delete", "dataset", name, "--yes", "--if-match", etag, "--url", api.base_url)
        assert (stale.returncode, "has changed since" in stale.stderr) == (1, True)
        assert "128 cells added" in tempocast("undo", name, "--url", api.base_url).stderr
        assert [client.undo(name)["added"] for _ in range(2)] == [1, 128]
    assert api.rows(name) == before
