"""Appends under default settings: mistyped years, series that report in turn, partial sums and read options."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest


def rows(ids, first, last=None, freq="D", y=10, **columns):
    times = pd.date_range(first, last or first, freq=freq).astype(str)
    return pd.DataFrame([{"unique_id": each, "ds": time, "y": y, **columns} for each in ids for time in times])


def values(api, name, series="a", column="y"):
    return [each[column] for each in api.rows(name, series=series)]


def lasts(api, name):
    return [each["last"] for each in api.ok("GET", f"/v1/datasets/{name}/series")["items"]]


def refused(api, name, frame, **params):
    before = api.rows(name)
    url = f"/v1/datasets/{name}/observations"
    problem = api.refused(422, "POST", url, content=frame.to_csv(index=False), params=params)
    assert api.rows(name) == before
    return problem


@pytest.fixture(scope="module")
def stored(api):
    """Datasets for dry runs."""
    daily = pd.concat(
        [rows("abc", "2024-01-01", "2024-07-18", promo=0), rows("d", "2022-01-01", "2022-06-30", promo=0)]
    )
    api.upload("leap-days", daily)
    api.upload("leap-sums", rows("abc", "2024-01-01", "2024-07-18"), freq="D", aggregate="sum")
    api.upload("leap-months", rows("a", "2015-01-01", "2024-12-01", "MS"))
    api.upload("leap-quarters", rows("a", "2015-01-01", "2024-10-01", "QS"))
    api.upload("leap-years", rows("a", "1990-01-01", "2024-01-01", "YS"))
    api.upload("leap-hours", rows("a", "2024-01-01", "2024-01-10", "h"))


LEAPS = {
    "a year late": ("days", rows("a", "2025-07-19")),
    "in sums": ("sums", rows("a", "2025-07-19")),
    "every series": ("days", rows("abc", "2025-07-19", "2025-07-25")),
    "among right rows": ("days", pd.concat([rows("abc", "2024-07-19", "2024-07-25"), rows("b", "2025-07-26")])),
    "a new series": ("days", rows("n", "2025-07-19")),
    "in the past": ("days", rows("a", "2014-07-19")),
    "a year early": ("days", rows("a", "2023-01-05")),
    "a new series in the past": ("days", rows("n", "2014-07-19")),
    "2032 for 2025": ("months", rows("a", "2032-01-01")),
    "a whole year of months": ("months", rows("a", "2026-01-01", "2026-12-01", "MS")),
    "a quarter": ("quarters", rows("a", "2026-01-01")),
    "a year": ("years", rows("a", "2032-01-01")),
    "a mistyped month": ("hours", rows("a", "2024-02-10 01:00")),
    "a plan": ("days", rows("a", "2052-07-19", y=None, promo=1)),
}
NO_LEAPS = {
    "a catch-up": ("days", rows("a", "2024-07-19", "2025-12-31")),
    "another's catch-up": ("sums", pd.concat([rows("a", "2024-07-19", "2025-12-31"), rows("b", "2025-12-31")])),
    "a long run after a pause": ("days", rows("a", "2025-03-01", "2026-03-01")),
    "a series that resumes": ("days", rows("d", "2024-07-19")),
    "a short pause": ("days", rows("a", "2024-10-01")),
    "a few months": ("months", rows("a", "2025-05-01")),
    "a skipped year": ("years", rows("a", "2027-01-01")),
    "a week": ("hours", rows("a", "2024-01-18")),
    "earlier history": ("days", rows("a", "2019-01-01", "2023-12-31")),
    "a new series' history": ("days", rows("n", "2012-01-01", "2024-07-19")),
    "an old correction": ("days", pd.concat([rows("d", "2022-01-05"), rows("d", "2024-07-15", "2024-07-19")])),
    "three years' plan": ("days", rows("a", "2024-07-19", "2027-07-19", y=None, promo=1)),
    "one planned day": ("days", rows("a", "2025-11-28", y=None, promo=1)),
}


@pytest.mark.parametrize("case", LEAPS)
def test_a_leap_is_refused_unless_forced(api, stored, case):
    name, frame = f"leap-{LEAPS[case][0]}", LEAPS[case][1]
    problem = refused(api, name, frame)
    assert (problem["option"], "force" in problem["detail"]) == ("force", True)
    assert problem["value"].replace("T", " ") in set(frame.ds)
    assert api.append(name, frame, force=True, dry_run=True)["added"] > 0


@pytest.mark.parametrize("case", NO_LEAPS)
def test_what_is_no_leap_needs_no_flag(api, stored, case):
    assert api.append(f"leap-{NO_LEAPS[case][0]}", NO_LEAPS[case][1], dry_run=True)["added"] > 0


@pytest.mark.parametrize(("freq", "typo"), [("D", "2025-07-01"), ("MS", "2025-07-01"), ("MS", "2032-07-01")])
def test_an_upload_with_a_mistyped_last_year_is_refused_unless_forced(api, name, freq, typo):
    frame = pd.concat([rows("ab", "2015-01-01", "2024-06-30", freq), rows("b", typo)])
    url, options = f"/v1/datasets/{name}", {"freq": freq, "aggregate": "sum"}
    problem = api.refused(422, "PUT", url, content=frame.to_csv(index=False), params=options)
    assert (problem["option"], problem["value"]) == ("force", typo)
    assert api.upload(name, frame, force=True, **options)["last"] == typo


def test_a_total_takes_part_of_a_sum_for_a_gap(api, name):
    api.upload(name, rows("ab", "2021-01-01", "2023-12-31"), freq="MS", aggregate="sum")
    api.train(name)
    api.append(name, rows("a", "2024-01-01", "2024-01-31"))
    before = api.ok("GET", f"/v1/models/{name}/totals")["forecast"]
    api.append(name, rows("b", "2024-01-01", "2024-01-02"))
    after = api.ok("GET", f"/v1/models/{name}/totals")["forecast"]
    # The network is float32, whose last digit depends on which series share a batch, and so on what is stored by now.
    assert after == [row | {"mean": pytest.approx(row["mean"], rel=1e-6)} for row in before]
    assert (before[0]["ds"], before[0]["members"]) == ("2024-02-01", 2)


def test_complete_leaves_alone_a_series_that_is_ahead_or_has_only_plans(api, name):
    edge = pd.Timestamp(20_000, unit="D")  # of a chunk
    day = [edge + pd.Timedelta(days=offset) for offset in range(-9, 0)]
    api.upload(name, rows("ab", day[0], day[1], promo=0), freq="D", aggregate="sum")
    api.append(name, pd.concat([rows("c", day[0], day[8], promo=0), rows("d", day[8], y=None, promo=1)]))
    assert api.append(name, rows("a", day[3]), complete=True)["added"] == 4
    assert [values(api, name, each) for each in "abd"] == [[10, 10, 0, 10], [10, 10, 0, 0], [None]]


def test_stores_report_in_turn_and_get_no_zero_before_they_do(api, name):
    api.upload(name, rows("abc", "2024-01-01", "2024-01-02"), freq="D", aggregate="sum")
    api.append(name, rows("a", "2024-01-05", y=1))
    api.append(name, pd.concat([rows("a", "2024-01-06", y=2), rows("b", "2024-01-04", y=3)]))
    assert [values(api, name, each)[2:] for each in "abc"] == [[0, 0, 1, 2], [0, 3], []]
    export = api.rows(name)
    assert api.ok("PUT", f"/v1/datasets/{name}", json=export)["added"] == 0
    api.append(name, rows("c", "2024-01-03", y=4))
    api.append(name, rows("b", "2024-01-03", y=5))  # a late order on a day that was zero
    assert [values(api, name, each)[2:] for each in "abc"] == [[0, 0, 1, 2], [5, 3], [4]]


def test_a_cleared_value_stays_a_gap_and_a_planned_row_becomes_zero(api, name):
    api.upload(name, rows("a", "2024-01-01", "2024-01-03", promo=0), freq="D", aggregate="sum")
    api.append(name, rows("a", "2024-01-04", "2024-01-07", y=None, promo=1))
    api.append(name, [{"unique_id": "a", "ds": "2024-01-03", "y": None}])
    api.append(name, rows("a", "2024-01-06"))
    assert values(api, name) == [10, 10, None, 0, 0, 10, None]


@pytest.mark.parametrize("freq", ["MS", "ME"])
@pytest.mark.parametrize("summed", [True, False])
def test_the_parts_of_a_month_add_up_and_a_repeat_is_refused(api, name, freq, summed):
    history = rows("ab", "2023-01-01", "2023-12-31", "D" if summed else freq, price=1)
    api.upload(name, history, **({"freq": freq, "aggregate": "sum"} if summed else {}))
    options, (december, _) = {} if summed else {"aggregate": "sum"}, lasts(api, name)
    api.append(name, rows("ab", "2024-01-01", "2024-01-10", price=1), **options)
    assert (values(api, name)[-1], lasts(api, name)) == (100, [december, december])
    rest = rows("a", "2024-01-11", "2024-01-31", price=4.1)
    api.append(name, rest, **options)
    assert (values(api, name)[-1], values(api, name, column="price")[-1]) == (310, pytest.approx(3.1))
    assert lasts(api, name) == [api.rows(name)[-1]["ds"], december]  # b's January is still unfinished
    for again in (rest, rows("b", "2024-01-01", "2024-01-31"), rows("b", api.rows(name)[-1]["ds"], y=310)):
        assert refused(api, name, again, **options)["choices"] == ["replace", "add"]
    api.append(name, rows("b", "2024-01-01", "2024-01-31"), mode="replace", **options)
    api.append(name, rows("b", "2024-01-15", y=5), mode="add", idempotency_key="late", **options)
    assert values(api, name, "b")[-1] == 315
    assert lasts(api, name)[1] != december


def test_rows_do_not_add_to_a_total_that_was_typed_in(api, name):
    api.upload(name, rows("a", "2023-01-01", "2023-12-01", "MS"))
    refused(api, name, rows("a", "2023-12-11", "2023-12-31"), aggregate="sum")
    api.append(name, rows("a", "2024-01-01", "2024-01-10"), aggregate="sum")
    api.append(name, rows("a", "2024-01-01", y=300))
    assert lasts(api, name) == ["2024-01-01"]
    refused(api, name, rows("a", "2024-01-11", "2024-01-31"), aggregate="sum")


@pytest.mark.parametrize(("seed", "freq"), list(enumerate(["D", "W", "W-MON", "MS", "ME", "D", "W", "MS"])))
def test_any_split_into_appends_gives_the_sums_of_one_upload(api, name, seed, freq):
    random, options = np.random.default_rng(seed), {"freq": freq, "aggregate": "count" if seed == 5 else "sum"}
    minutes = np.sort(random.choice(100 * 1440, 150, replace=False))
    times = (pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes, "min")).astype(str)
    stores = random.choice(["a", "b", "c"], 150, p=[0.7, 0.2, 0.1])
    orders = pd.DataFrame({"store": stores, "at": times, "units": random.integers(1, 9, 150)})
    orders = orders.sort_values("store", kind="stable") if seed % 2 else orders
    options |= {"id": "store", "target": "units"}
    api.upload(name + "-whole", orders, **options)
    cuts = [0, *np.sort(random.choice(np.arange(1, 150), 14, replace=False)), 150]
    api.upload(name, orders[: cuts[1]], **options)
    for first, stop in pairwise(cuts[1:]):
        api.append(name, orders[first:stop])
    whole, split = ({(r["unique_id"], r["ds"]): r["y"] for r in api.rows(each)} for each in (name + "-whole", name))
    assert split.items() <= whole.items()
    assert all(y == 0 for key, y in whole.items() if key not in split)
    api.append(
        name,
        orders.sort_values("at")[-1:].assign(units=0),
        complete=True,
        aggregate="sum",
        mode="add",
        idempotency_key="end",
    )
    assert sorted(map(str, api.rows(name))) == sorted(map(str, api.rows(name + "-whole")))


def test_an_append_honours_ignore_target_and_fill(api, name):
    api.upload(name, rows("ab", "2024-01-01", "2024-01-02", price=1))
    answer = api.append(name, rows("a", "2024-01-01", y=11, price=9), ignore="price")
    assert answer["left_out"] == [{"what": "column 'price'", "reason": "named by ignore"}]
    api.append(name, rows("a", "2024-01-02", y=99, price=2), ignore="y")
    api.append(name, rows("a", "2024-01-03", y=99, net=12), target="net")
    api.append(name, rows("a", "2024-01-05", y=13), fill="zero")
    api.append(name, rows("a", "2024-01-07", y=14))
    assert values(api, name) == [11, 10, 12, 0, 13, None, 14]
    assert (values(api, name, column="price")[:2], values(api, name, "b")) == ([1, 2], [10, 10])
    api.upload(name + "s", rows("a", "2024-01-01", "2024-01-02"), freq="D", aggregate="sum")
    api.append(name + "s", rows("a", "2024-01-04", "2024-01-06", "2D"), fill="gap")
    api.append(name + "s", rows("a", "2024-01-08"))
    assert values(api, name + "s")[2:] == [None, 10, None, 10, 0, 10]


def test_target_and_ignore_pick_among_the_columns_of_a_wide_table(api, name):
    wide = pd.DataFrame({"date": ["2024-01-01", "2024-01-02"], "North": [1, 2], "South": [3, 4]})
    api.upload(name, wide)
    api.append(name, wide.assign(North=5, South=6, West=7), target="North")
    api.append(name, wide.assign(North=8, South=9), ignore="North")
    assert [(each["unique_id"], each["y"]) for each in api.rows(name)[::2]] == [("North", 5), ("South", 9)]


@pytest.mark.parametrize(
    "options",
    [
        *({"target": "price"}, {"target": "y,other"}, {"target": "absent"}, {"covariates": "other"}, {"id": "none"}),
        *({"ignore": "absent"}, {"ignore": "unique_id"}, {"ignore": "ds"}, {"freq": "W-FRI"}, {"complete": True}),
    ],
    ids=str,
)
def test_an_option_that_cannot_be_honoured_is_refused(api, name, options):
    api.upload(name, rows("ab", "2024-01-01", "2024-02-01", "W-MON", price=1))
    refused(api, name, rows("a", "2024-01-08", y=1, price=2, other=3), **options)


def test_a_write_names_its_new_series_and_their_near_twins(api, name):
    old = ["north", "7", "café", "1/11", "s1"]
    assert api.upload(name, rows(old, "2024-01-01", "2024-01-02"))["new_series"] == old
    new = ["North", "007", "7.0", "cafe", "no rth", "11/1", "s2", "70", *(f"x{index}" for index in range(30))]
    twins = {"North": "north", "007": "7", "7.0": "7", "cafe": "café", "no rth": "north"}
    frame = rows([*old, *new], "2024-01-01", "2024-01-02")
    for answer in (
        api.upload(name, frame, dry_run=True),
        api.append(name, frame, dry_run=True),
        api.append(name, frame),
    ):
        assert (answer["new_series"], answer["new_series_count"]) == (new[:20], 38)
        assert {twin["unique_id"]: twin["resembles"] for twin in answer["near_twins"]} == twins
        assert any("'North' looks like 'north'" in note for note in answer["notes"])
    assert api.append(name, frame.assign(y=1))["new_series"] == []
