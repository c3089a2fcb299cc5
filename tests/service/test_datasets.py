import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import text


def row(ds, unique_id="a", **cells):
    return {"unique_id": unique_id, "ds": ds, **cells}


def counts(receipt):
    return receipt["added"], receipt["changed"], receipt["removed"]


@pytest.mark.parametrize("form", ["raw", "multipart", "rows", "columns"])
def test_an_upload_comes_back_as_it_was_sent(api, name, sales, form):
    frame = sales(days=700)  # crosses the edges of chunks
    cells, csv = frame.astype(object).where(frame.notna(), None), frame.to_csv(index=False)
    body = {
        "raw": {"content": csv, "headers": {"content-type": "application/x-www-form-urlencoded"}},
        "multipart": {"files": {"file": ("sales.csv", csv)}},
        "rows": {"json": cells.to_dict("records")},
        "columns": {"json": cells.to_dict("list")},
    }[form]
    response = api.put(f"/v1/datasets/{name}", **body)
    assert response.status_code == 201, response.text
    assert (response.json()["series"], response.json()["freq"]) == (3, "D")
    pd.testing.assert_frame_equal(pd.DataFrame(api.rows(name)), frame, check_dtype=False)


def test_a_large_upload_is_spooled_and_streamed_back(api, name, sales):
    frame = sales(ids=[f"s{index}" for index in range(100)], days=900)
    api.ok("PUT", f"/v1/datasets/{name}", files={"file": frame.to_csv(index=False).encode()})
    exported = api.get(f"/v1/datasets/{name}/observations?format=csv")
    assert exported.headers["transfer-encoding"] == "chunked"
    pd.testing.assert_frame_equal(pd.read_csv(io.BytesIO(exported.content)), frame, check_dtype=False)


@pytest.mark.parametrize("form", ["csv", "json"])
def test_an_export_uploaded_again_gives_the_same_dataset(api, name, sales, form):
    frame = sales(ids=["007", "7", "NA", "=1+1", 'a,"b"'], days=20)
    frame["weather"] = np.resize(["sun", "rain", "@home"], len(frame))
    frame.loc[[3, 4], "y"] = np.nan, 1 / 3
    api.upload(name, frame)
    exported = api.get(f"/v1/datasets/{name}/observations", params={"format": form}).content
    api.ok("PUT", f"/v1/datasets/{name}-again", content=exported)
    assert api.rows(f"{name}-again") == api.rows(name)
    assert counts(api.ok("PUT", f"/v1/datasets/{name}", content=exported)) == (0, 0, 0)


def test_an_append_merges_by_cell_and_repeating_it_changes_nothing(api, name, sales):
    api.upload(name, sales(days=3, ahead=2).assign(promo=1))
    rows = [row("2024-01-04", y=5), row("2024-01-01", y=6), row("2024-01-02", promo=None)]
    assert counts(api.append(name, rows)) == (1, 1, 1)
    stored = api.rows(name, series="a")
    assert [each["promo"] for each in stored] == [1, None, 1, 1, 1]
    assert [stored[index]["y"] for index in (0, 3, 4)] == [6, 5, None]
    before = api.ok("GET", f"/v1/datasets/{name}")
    assert counts(api.append(name, rows)) == (0, 0, 0)
    assert api.ok("GET", f"/v1/datasets/{name}") == before


def test_random_appends_agree_with_a_dictionary_of_cells(api, name):
    random, days = np.random.default_rng(0), pd.date_range("2020-01-01", periods=1600).strftime("%Y-%m-%d")
    expected = {("a", day): 1.5 for day in days[700:900]}
    api.ok("PUT", f"/v1/datasets/{name}", json=[row(day, y=y) for (_, day), y in expected.items()])
    for _ in range(40):
        keys = {(str(random.choice(["a", "b", "c"])), days[random.integers(1600)]) for _ in range(3)}
        cells = {key: float(random.integers(3)) for key in sorted(keys)} | {max(expected): None}
        api.append(name, [row(day, unique_id, y=y) for (unique_id, day), y in cells.items()], force=True)
        expected = {key: y for key, y in (expected | cells).items() if y is not None}
        for series in api.ok("GET", f"/v1/datasets/{name}/series")["items"]:
            own = [day for unique_id, day in expected if unique_id == series["unique_id"]]
            assert (series["values"], series["last"]) == (len(own), max(own, default=None))
    assert {(each["unique_id"], each["ds"]): each["y"] for each in api.rows(name) if each["y"] is not None} == expected


def test_fifty_concurrent_appenders_lose_nothing(api, name, sales):
    api.upload(name, sales(ids=["a"], days=10, ahead=0).assign(kind="old"))
    days = pd.date_range("2024-02-01", periods=100).strftime("%Y-%m-%d")
    rows = [row(day, f"s{index % 5}", y=index, kind=f"kind {index % 20}") for index, day in enumerate(days)]
    with ThreadPoolExecutor(50) as pool:
        list(pool.map(lambda each: api.append(name, [each]), rows))
    stored = [each for each in api.rows(name) if each["unique_id"] != "a" and each["y"] is not None]
    assert sorted(stored, key=lambda each: each["y"]) == [each | {"promo": None} for each in rows]


def test_an_append_with_nothing_in_it_changes_nothing(api, name, sales):
    api.upload(name, sales())
    assert counts(api.append(name, pd.DataFrame([row("2024-06-01", "new", y=None)]))) == (0, 0, 0)


def test_a_dry_run_stores_nothing(api, name, sales):
    preview = api.upload(name, sales().assign(seen=lambda rows: rows.y / 2), dry_run=True)
    assert (preview["series"], preview["planned"]) == (3, {"promo": 8, "seen": 0})
    api.refused(404, "GET", f"/v1/datasets/{name}")
    api.upload(name, sales())
    before = api.rows(name)
    assert counts(api.append(name, [row("2024-03-01", y=1)], dry_run=True)) == (1, 0, 0)
    assert api.upload(name, sales(seed=1), dry_run=True)["changed"] > 0
    assert api.rows(name) == before


def test_a_replacement_counts_its_cells_and_may_not_lose_most_of_the_history(api, name, sales):
    frame = sales(ids=["a"], days=20, ahead=0)
    api.upload(name, frame[:18])
    frame.loc[5, "y"] += 1
    assert counts(api.upload(name, frame[1:])) == (4, 1, 2)
    problem = api.refused(409, "PUT", f"/v1/datasets/{name}", content=frame[15:].to_csv(index=False))
    assert "14 of the 19" in problem["detail"]
    assert len(api.rows(name)) == 19
    api.upload(name, frame[15:], force=True)
    assert len(api.rows(name)) == 5


def test_a_replacement_is_read_with_the_datasets_options(api, name):
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=9), "units": range(9), "euros": range(10, 19)})
    api.upload(name, frame[:8], target="euros")
    assert api.upload(name, frame)["target"] == ["euros"]


def test_a_mistyped_year_is_refused_unless_forced(api, name, sales):
    api.upload(name, sales())
    for unique_id in ("a", "new"):
        problem = api.refused(
            422, "POST", f"/v1/datasets/{name}/observations", json=[row("2042-03-01", unique_id, y=1)]
        )
        assert "2042-03-01" in problem["detail"]
    assert api.append(name, [row("2042-03-01", y=1)], force=True)["added"] == 1


class TestOrderLines:
    @pytest.fixture(autouse=True)
    def _orders(self, api, name):
        times = ["2024-01-01 09:00", "2024-01-01 17:00", "2024-01-03 23:50"]
        lines = pd.DataFrame([row(time, unique_id, y=2) for unique_id in "ab" for time in times])
        api.upload(name, lines, freq="D", aggregate="sum")

    def sums(self, api, name, series="a"):
        return [each["y"] for each in api.rows(name, series=series)]

    def test_touching_a_stored_period_must_say_how(self, api, name):
        late = [row("2024-01-03 12:00", y=5)]
        problem = api.refused(422, "POST", f"/v1/datasets/{name}/observations", json=late)
        assert problem["choices"] == ["replace", "add"]
        api.append(name, late, mode="replace")
        assert self.sums(api, name) == [4, 0, 5]

    def test_adding_takes_a_key_and_a_retry_counts_once(self, api, name):
        url, late = f"/v1/datasets/{name}/observations?mode=add", [row("2024-01-03 23:55", y=5)]
        api.refused(422, "POST", url, json=late)
        for _ in range(2):
            api.ok("POST", url, json=late, headers={"Idempotency-Key": "first"})
        assert self.sums(api, name) == [4, 0, 7]
        api.refused(409, "POST", url, json=[row("2024-01-03 23:56", y=1)], headers={"Idempotency-Key": "first"})
        api.ok("POST", url, json=late, headers={"Idempotency-Key": "second"})
        assert self.sums(api, name) == [4, 0, 12]

    def test_periods_without_orders_become_zeros_in_every_series_once_the_rows_are_complete(self, api, name):
        api.append(name, [row("2024-01-06 23:50", y=1)], complete=True)
        assert self.sums(api, name) == [4, 0, 2, 0, 0, 1]
        assert self.sums(api, name, "b") == [4, 0, 2, 0, 0, 0]


def test_an_unfinished_sum_is_stored_but_is_no_origin_until_its_period_ends(api, name):
    days = pd.DataFrame([row(f"{day:%Y-%m-%d}", y=1) for day in pd.date_range("2024-01-01", "2024-04-30")])
    api.upload(name, days[:-25], freq="MS", aggregate="sum")
    assert [each["y"] for each in api.rows(name)] == [31, 29, 31, 5]
    assert api.ok("GET", f"/v1/datasets/{name}")["last"] == "2024-03-01"
    api.append(name, days[-25:], mode="add", idempotency_key="rest of April")
    assert [each["y"] for each in api.rows(name)] == [31, 29, 31, 30]
    assert api.ok("GET", f"/v1/datasets/{name}")["last"] == "2024-04-01"


def test_datasets_and_their_series_are_listed_in_pages_and_deleted(api, name, sales):
    for suffix in "ab":
        api.upload(name + suffix, sales(ids=["north", "south", "50%"], days=5))
    names = [each["name"] for each in api.ok("GET", "/v1/datasets?limit=1000")["items"]]
    page = api.ok("GET", "/v1/datasets", params={"limit": 1, "offset": names.index(name + "b")})
    assert ([each["name"] for each in page["items"]], page["total"]) == ([name + "b"], len(names))
    assert list(pd.read_csv(io.BytesIO(api.get("/v1/datasets?limit=1000&format=csv").content))["name"]) == names
    for search, found in (("TH", ["north", "south"]), ("%", ["50%"])):
        series = api.ok("GET", f"/v1/datasets/{name}a/series", params={"search": search})
        assert [each["unique_id"] for each in series["items"]] == found
    api.ok("DELETE", f"/v1/datasets/{name}a")
    api.refused(404, "GET", f"/v1/datasets/{name}a/observations")
    assert api.rows(name + "b")


def test_the_storage_of_undone_uploads_and_deleted_datasets_is_given_back(server, api, name, sales):
    def unused_generations():
        with database.read() as connection:
            return connection.scalar(text(f"SELECT count(*) FROM generations WHERE id NOT IN ({used})"))

    database, used = (
        server.context().database,
        "SELECT generation_id FROM datasets UNION SELECT generation_id FROM writes",
    )
    for suffix, seed in (("a", 0), ("a", 1), ("b", 0), ("b", 1)):
        api.upload(name + suffix, sales(seed=seed))
    api.ok("POST", f"/v1/datasets/{name}a/undo")
    api.ok("DELETE", f"/v1/datasets/{name}b")
    api.eventually(lambda: unused_generations() == 0)
    assert len(api.rows(name + "a")) == len(sales())
