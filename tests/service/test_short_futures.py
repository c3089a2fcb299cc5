"""Known columns that run out before the horizon ends, and asking for fewer steps. `shop` has four, from 2024-03-01."""

import io

import pandas as pd
import pytest
from typer.testing import CliRunner

from tempocast.client import Client, ShortenedWarning
from tempocast.service.cli import app as command_line

URL = "/v1/models/shop"


def frame(answer):
    return pd.DataFrame(answer["forecast"])


def assert_same(left, right):
    pd.testing.assert_frame_equal(left.reset_index(drop=True), right.reset_index(drop=True), rtol=1e-4)


@pytest.fixture
def whole(api, shop):
    """The forecast before `b` lost the promotion of its third step."""
    before = frame(api.forecast(shop))
    api.append(shop, [{"unique_id": "b", "ds": "2024-03-03", "promo": None}])
    return before


def test_the_leading_steps_are_served_and_every_form_says_so(api, shop, whole):
    expected = whole[(whole.unique_id != "b") | (whole.ds < "2024-03-03")]
    answer = api.assert_forecast_is_current(shop)
    assert_same(frame(answer), expected)
    (short,) = answer["shortened"]
    assert [short[key] for key in ("unique_id", "steps", "columns", "missing")] == ["b", 2, ["promo"], ["2024-03-03"]]
    assert answer["skipped"] == []
    for route in ("forecast", "table", "totals"):
        headers = api.get(f"{URL}/{route}?format=csv").headers
        assert [headers[f"tempocast-shortened{end}"] for end in ("", "-ids", "-steps")] == ["1", "b", "2"]
    assert_same(pd.DataFrame(api.ok("GET", f"{URL}/table?history=false"))[list(whole)], expected)

    with Client(str(api.base_url)) as client:
        with pytest.warns(ShortenedWarning, match="step 2"):
            assert client.forecast(shop).attrs["shortened"] == [short]
        with pytest.warns(ShortenedWarning):
            client.table(shop)
    result = CliRunner().invoke(command_line, ["forecast", "--model", shop, "--horizon=3", f"--url={api.base_url}"])
    assert "Shortened 'b' to end at step 2" in result.stderr
    assert len(pd.read_csv(io.StringIO(result.stdout))) == 3 + 2 + 3


def test_fewer_steps_can_be_asked_for_and_leave_the_stored_forecast_whole(api, shop, whole):
    first = whole[whole.ds < "2024-03-03"]
    answer = api.assert_forecast_is_current(shop, horizon=2)
    assert_same(frame(answer), first)
    assert answer["shortened"] == []
    assert len(api.ok("GET", f"{URL}/table?history=false&horizon=2")) == 6
    assert len(api.ok("GET", f"{URL}/future?horizon=2")) == 6
    totals = frame(api.ok("GET", f"{URL}/totals?horizon=1&period=MS"))
    assert list(totals["mean"]) == pytest.approx([whole["mean"][::4].sum()], rel=1e-4)
    change = {"column": "promo", "set": 1}
    assert len(api.ok("POST", f"{URL}/scenario?horizon=2", json={"changes": [change]})["forecast"]) == 6
    api.refused(422, "POST", f"{URL}/scenario?horizon=2", json={"changes": [change | {"steps": [3]}]})
    for route in ("forecast", "table", "totals", "future"):
        assert api.refused(422, "GET", f"{URL}/{route}?horizon=5")["option"] == "horizon"
    assert len(api.forecast(shop)["forecast"]) == 4 + 2 + 4


def test_a_total_ends_with_its_shortest_member(api, whole):
    totals = frame(api.ok("GET", f"{URL}/totals"))
    assert list(totals["mean"]) == pytest.approx(list(whole.groupby("ds")["mean"].sum()[:2]), rel=1e-4)
    assert list(totals.members) == [3, 3]
    weeks = frame(api.ok("GET", f"{URL}/totals?by=unique_id&period=W-FRI&series=a,b"))
    assert list(weeks.groupby("unique_id").steps.sum()) == [4, 2]
    sums = [whole["mean"][:4].sum(), whole["mean"][4:6].sum()]
    assert list(weeks.groupby("unique_id")["mean"].sum()) == pytest.approx(sums, rel=1e-4)


def test_a_scenario_may_fill_in_steps_and_may_not_change_only_those_that_stay_out(api, whole):
    def scenario(**change):
        return {"changes": [{"column": "promo", "series": ["b"]} | change]}

    filled = api.ok("POST", f"{URL}/scenario?series=b,c", json=scenario(set=1, steps=[3]))
    assert filled["shortened"] == []
    assert list(frame(filled).base.isna()) == [False, False, True, True] + [False] * 4
    assert list(frame(filled).difference[4:]) == [0] * 4
    assert api.ok("POST", f"{URL}/scenario", json=scenario(add=1))["shortened"][0]["steps"] == 2
    assert (
        "cannot be forecast" in api.refused(422, "POST", f"{URL}/scenario", json=scenario(set=1, steps=[4]))["detail"]
    )


def test_a_fuller_forecast_completes_the_log_and_none_that_is_empty_takes_over(api, name, sales):
    url, rows = f"/v1/models/{name}", sales(ids=["a"], ahead=4)
    rows["price"] = rows.y.notna().map({True: 2})  # which has no future
    api.upload(name, rows[:-2])
    api.train(name, known=["promo"], channels=4)
    stored = api.assert_forecast_is_current(name)
    assert stored["shortened"][0]["missing"] == ["2024-03-03", "2024-03-04"]
    first = api.ok("GET", f"{url}/issued")
    assert len(first) == len(api.ok("GET", f"{url}/accuracy")["by_step"]) == 2

    api.append(name, rows[-4:].assign(promo=1 - rows.promo))  # nobody fetches this forecast
    api.eventually(lambda: len(api.ok("GET", f"{url}/issued")) == 4, seconds=20)
    issued, latest = api.ok("GET", f"{url}/issued"), frame(api.forecast(name))
    assert issued[:2] == first
    assert [row["mean"] for row in issued[2:]] == pytest.approx(list(latest["mean"][2:]), rel=1e-4)

    job = api.job(api.start_training(name, known=["promo", "price"], channels=4), wait=100)
    assert (job["status"], "'price'" in job["error"]) == ("failed", True)
    assert api.forecast(name)["version"] == api.ok("GET", f"{url}/versions")["total"] == 1

    api.append(name, [{"unique_id": "a", "ds": "2024-03-01", "price": 2}])
    assert api.finish(api.ok("POST", f"{url}/train"))["version"] == 2
    assert len(api.forecast(name)["forecast"]) == 1
    api.ok("POST", f"{url}/rollback")
    api.append(name, [{"unique_id": "a", "ds": "2024-03-01", "price": None}])
    for method, route in ("POST", "rollback"), ("PUT", "pin"):
        assert "forecast nothing" in api.refused(409, method, f"{url}/{route}", json={"version": 2})["detail"]
