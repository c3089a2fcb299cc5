"""The web page, in a real browser."""

import io
import os
import shutil

import pandas as pd
import pytest
import tiny_chronos
from playwright.sync_api import expect, sync_playwright

from tempocast.models.settings import ModelSettings
from tempocast.service.forecasting.admin import api_keys

MARKUP = "<img src=x onerror=alert(1)>"
ITEMS = [MARKUP, "a,b & c#d", *(f"item {number}" for number in range(10))]
NOISY = "shop/item 7"
PATIENCE = 120_000


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on the PATH")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture(scope="module")
def _tab(browser, api):
    """One for all tests, since each new one costs seconds."""
    permissions = ["clipboard-read", "clipboard-write"]
    page, faults = browser.new_page(base_url=str(api.base_url), reduced_motion="reduce", permissions=permissions), []
    page.set_default_timeout(PATIENCE)
    page.on("pageerror", faults.append)
    page.on("console", lambda line: line.type == "error" and "load resource" not in line.text and faults.append(line))
    page.on("request", lambda request: str(api.base_url) not in request.url and faults.append(request))
    return page, faults


@pytest.fixture
def page(_tab):
    """It fails the test on an exception, on a breach of the content policy, and on a request to anywhere else."""
    page, faults = _tab
    faults.clear()
    page.set_viewport_size({"width": 1100, "height": 700})
    page.goto("/static/icon.svg")  # so that the test loads the page anew
    yield page
    assert faults == []


@pytest.fixture(scope="module")
def rows(sales):
    """Twelve items of one store, for 64 days and with promotions for eight more. One item is hard to forecast."""
    rows = sales(ids=ITEMS, days=64).rename(columns={"unique_id": "item"})
    rows.loc[rows.item == "item 7", "y"] *= 1 + rows.index[rows.item == "item 7"] ** 2 % 11 / 4
    return rows.assign(store="shop")


@pytest.fixture(scope="module")
def _model(api, rows):
    api.upload("paged", rows.assign(y=rows.y.where(rows.ds < "2024-03-01")), id="store,item")
    api.train("paged", known=["promo"], channels=4)


@pytest.fixture
def visit(page, _model):
    return lambda tab: page.goto(f"/#/models/paged/{tab}")


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def fill(page, values):
    for label, value in values.items():
        page.get_by_label(label, exact=True).fill(str(value))


def fact(page, term):
    return page.locator("dl > div").filter(has=page.get_by_text(term, exact=True)).locator("dd").first


def choose_file(page, name, text):
    page.locator("[type=file]").set_input_files({"name": name, "mimeType": "text/csv", "buffer": text.encode()})


def saved(page, label):
    with page.expect_download() as download:
        button(page, label).click()
    return download.value.path().read_text()


def number(locator):
    return float(locator.inner_text().replace(",", ""))


def test_a_newcomer_gets_from_a_file_to_a_chart_in_three_actions(page, api, sales, name):
    page.goto("/")
    file = [sales(ids=["tea"]).to_csv(index=False), f"{name}.csv"]
    drag = "([text, name]) => { const d = new DataTransfer(); d.items.add(new File([text], name)); return d }"
    page.locator(".drop").dispatch_event("drop", {"dataTransfer": page.evaluate_handle(drag, file)})
    expect(page.get_by_label("Horizon, in days")).to_have_value("8")  # as far as the promotions are planned
    api.refused(404, "GET", f"/v1/datasets/{name}")
    fill(page, {"Horizon, in days": 5})
    button(page, "Forecast").click()

    expect(page.get_by_role("progressbar", name="Training")).to_be_visible()
    expect(page.locator("path.band")).to_have_count(3)
    model, forecast = api.ok("GET", f"/v1/models/{name}"), api.forecast(name)["forecast"]
    assert (model["horizon"], model["known"]) == (5, ["promo"])
    field = model["memory"]["receptive_field"]
    expect(fact(page, "Receptive field")).to_have_text(f"{field} steps")
    past, shade = (page.locator(mark).evaluate("e => e.getBBox().width") for mark in ("path.ink", "rect.region"))
    assert shade / past == pytest.approx((min(field, 60) - 1) / 59, abs=0.002)
    page.locator(".plot").press("End")
    expect(page.locator(".readout strong")).to_have_text(forecast[-1]["ds"])
    assert number(page.locator(".readout b").first) == pytest.approx(forecast[-1]["mean"], rel=1e-3)


def test_a_reading_is_settled_and_corrected_and_replaces_nothing(page, api, sales, name):
    api.upload(name, sales())
    page.goto("/")
    days = [f"0{day}/01/2024;{day}.250;{MARKUP}" for day in range(1, 4)]
    choose_file(page, f"{name}.csv", "\n".join([f"date;sold;{MARKUP}", *days]))
    button(page, "Day first").click()
    button(page, "Decimal comma").click()
    expect(fact(page, "To")).to_have_text("2024-01-03")
    expect(page.get_by_text(f"Left out column '{MARKUP}'")).to_be_visible()
    page.get_by_text("Correct how it was read").click()
    page.get_by_label("Order of dates").select_option("mdy")
    expect(fact(page, "To")).to_have_text("2024-03-01")

    expect(page.get_by_label("Name", exact=True)).to_have_value(f"{name}-2")
    fill(page, {"Name": name})
    button(page, "Forecast").click()
    expect(page.get_by_role("alert")).to_contain_text("is taken")
    page.get_by_text("Holidays, events").click()
    fill(page, {"Name": f"{name}-2", "Holidays": "Atlantis"})
    button(page, "Forecast").click()
    expect(page.get_by_role("alert")).to_contain_text("Atlantis")
    fill(page, {"Holidays": ""})
    button(page, "Forecast").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{name}-2")
    assert [row["y"] for row in api.rows(f"{name}-2")] == [1250, 2250, 3250]
    assert api.ok("GET", f"/v1/datasets/{name}")["series"] == 3
    api.ok("DELETE", f"/v1/models/{name}-2")


def test_every_setting_survives_the_form_and_a_training_can_be_cancelled(page, api, sales, name):
    settings = {
        **{"horizon": 3, "known": ["promo"], "defaults": {"promo": 0}, "holidays": "JP", "floor": -1, "cap": 999.5},
        **{"events": {"fair: big": ["2024-01-05", "2024-02-01/2024-02-03"]}, "exclude": ["2024-01-10/2024-01-12"]},
        **{"architecture": "hybrid", "quality": "best", "seed": 7, "device": "cpu", "dropout": 0, "seasons": []},
        **{"kernel_size": 3, "levels": 2, "channels": 256, "head_width": 9},
        **{"memory_budget": 10**9, "state_budget": 10**8, "foundation": None},
    }
    assert settings.keys() == ModelSettings.model_fields.keys()
    api.upload(name, sales())
    api.start_training(name, **settings)
    page.goto(f"/#/models/{name}/definition")
    button(page, "Cancel").click()
    expect(page.get_by_role("alert")).to_contain_text("No training has finished")
    fill(page, {"Horizon, in days": 6})
    button(page, "Save and train").click()
    button(page, "Cancel").click()
    expect(button(page, "Train again")).to_be_visible()
    model = api.ok("GET", f"/v1/models/{name}")
    assert ({key: model[key] for key in settings}, model["job"]["status"]) == (settings | {"horizon": 6}, "cancelled")

    page.get_by_role("link", name="Settings").click()
    button(page, "Delete model").click()
    button(page, "Delete").click()
    expect(page.get_by_text("Drop a file here")).to_be_visible()
    api.refused(404, "GET", f"/v1/models/{name}")


def test_series_are_searched_and_chosen_by_keyboard_and_stay_text(page, api, visit):
    visit("forecast")
    expect(page.get_by_role("heading", name=f"shop/{MARKUP}")).to_be_visible()
    button(page, "Next page").click()
    expect(page.locator(".series")).to_have_text(["shop/item 8", "shop/item 9"])
    page.get_by_label("Search series").press_sequentially("& C")
    expect(page.locator(".series")).to_have_text(["shop/a,b & c#d"])
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    page.reload()
    expect(page.get_by_role("heading", name="shop/a,b & c#d")).to_be_visible()
    expected = api.get("/v1/models/paged/forecast", params={"series": "shop/a,b & c#d", "format": "csv"})
    assert saved(page, "Download") == expected.text
    assert "require-trusted-types-for 'script'" in api.get("/").headers["content-security-policy"]


def test_a_scenario_and_totals_are_those_of_the_api(page, api, visit):
    visit("scenario?series=shop/item+1")
    fill(page, {"Value": 1, "From step": 2, "To step": 3})
    button(page, "Add a change").click()
    page.get_by_label("Change", exact=True).last.select_option("percent")
    page.get_by_label("Value", exact=True).last.fill("-10")
    button(page, "Compare").click()
    changes = [{"column": "promo", "set": 1, "steps": [2, 3]}, {"column": "promo", "multiply": 0.9}]
    answer = api.ok("POST", "/v1/models/paged/scenario?series=shop/item+1", json={"changes": changes})
    difference = sum(row["difference"] for row in answer["forecast"])
    assert number(fact(page, "Difference")) == pytest.approx(difference, rel=1e-3)
    assert difference != 0

    page.get_by_role("link", name="Totals").click()
    page.get_by_label("store").check()
    page.get_by_label("Period").select_option("MS")
    (total,) = api.ok("GET", "/v1/models/paged/totals?by=store&period=MS")["forecast"]
    expect(page.get_by_role("cell")).to_have_text(
        ["shop", "2024-03-01 only 4 steps", f"{total['mean']:,.0f}", "12", "0"]
    )


def test_a_backtest_puts_the_worst_series_first(page, api, visit):
    visit("backtest")
    fill(page, {"Windows": 99})
    button(page, "Run a backtest").click()
    expect(page.get_by_role("alert")).to_contain_text("windows can be at most")
    fill(page, {"Windows": 2})
    button(page, "Run a backtest").click()
    expect(page.locator(".plot path.dashed")).to_have_count(2)  # seasonal naive, for a series and by step
    (job,) = api.ok("GET", "/v1/models/paged/backtests")["items"]
    overall = api.ok("GET", f"/v1/backtests/{job['id']}")["result"]["overall"]
    expect(fact(page, "MASE")).to_have_text(f"{overall['mase']:.3f}")
    assert len(pd.read_csv(io.StringIO(saved(page, "Download its forecasts")))) == 12 * 2 * 4
    page.get_by_role("link", name="Forecast", exact=True).click()
    expect(page.locator(".list .series span").first).to_have_text(NOISY)
    expect(page.get_by_role("heading", name=NOISY)).to_be_visible()


def test_added_rows_give_a_track_record_with_anomalies(page, rows, visit):
    visit("record")
    page.get_by_role("link", name="Add rows").click()
    more = rows[rows.ds == "2024-03-01"]
    choose_file(page, "more.csv", more.assign(y=more.y.mask(more.item == "item 3", 9999)).to_csv(index=False))
    expect(fact(page, "Cells added")).to_have_text("12")
    button(page, "Add to the dataset").click()
    expect(page.get_by_text("How it was read", exact=True)).to_be_hidden()
    page.get_by_role("link", name="Track record").click()
    expect(page.locator(".series").first).to_have_text("shop/item 3")
    expect(page.get_by_role("row", name="shop/item 3 2024-03-01 9,999")).to_be_visible()


def test_the_latest_write_is_undone_after_a_preview_and_no_other_in_its_place(page, api, sales, name):
    api.upload(name, sales())
    before, undo = api.rows(name), button(page, "Undo the latest write")
    page.goto(f"/#/datasets/{name}")
    expect(fact(page, "Series")).to_have_text("3")
    expect(undo).to_have_count(0)
    api.append(name, [{"unique_id": "a", "ds": "2024-03-01", "y": 1}])
    page.reload()
    undo.click()
    expect(fact(page, "Cells removed")).to_have_text("1")
    api.append(name, [{"unique_id": "a", "ds": "2024-03-01", "y": 2}])
    both = api.rows(name)
    button(page, "Undo").click()
    expect(page.get_by_role("alert")).to_contain_text("changed")
    undo.click()
    button(page, "Cancel").click()
    assert api.rows(name) == both

    for cells in "Cells changed", "Cells removed":
        undo.click()
        expect(fact(page, cells)).to_have_text("1")
        with page.expect_response("**/undo?limit=1"):
            button(page, "Undo").click()
        expect(page.locator("[aria-busy=true]")).to_have_count(0)
    expect(undo).to_have_count(0)
    assert api.rows(name) == before


def test_an_instant_model_shows_its_notes_and_keeps_its_holidays_off(page, api, sales, name):
    api.upload(name, sales())
    api.train(name, known=["promo"], quality="instant", holidays=None)  # null, as the first release stored "none"
    page.goto(f"/#/models/{name}/forecast")
    notes = api.ok("GET", f"/v1/models/{name}")["notes"]
    assert any("fitted effects" in note for note in notes)
    expect(page.locator(".notes li")).to_have_text([note.replace("`", "") for note in notes])
    page.get_by_role("link", name="Memory").click()
    expect(page.get_by_label("Quality").locator("option")).to_have_text(["fast", "standard", "best"])
    page.get_by_role("link", name="Settings").click()
    button(page, "Save and train").click()
    expect(page.locator(".title")).to_contain_text("Version 2")
    model = api.ok("GET", f"/v1/models/{name}")
    assert (model["quality"], model["holidays"]) == ("instant", "none")


def test_an_entry_of_a_comparison_is_served_then_rolled_back_and_pinned(page, api, visit):
    visit("memory")
    expect(page.get_by_text(f"The last {api.ok('GET', '/v1/models/paged/lookback')['steps']} steps")).to_be_visible()
    for architecture in ("tcn", "lstm", "hybrid"):
        page.get_by_label(architecture, exact=True).uncheck()
    page.get_by_label("Equal in").select_option("parameters")
    fill(page, {"Sizes": 2000, "Seeds": 1})
    button(page, "Compare").click()
    expect(page.locator("path.dots")).to_have_count(1)
    button(page, "Serve").click()
    button(page, "Train and serve").click()
    expect(page.locator(".title")).to_contain_text("Version 2")
    expect(fact(page, "Receptive field")).to_have_text("none: recurrent")

    page.get_by_role("link", name="Versions").click()
    button(page, "Roll back").click()
    expect(page.locator(".title")).to_contain_text("Version 1")
    button(page.get_by_role("row", name="Serving"), "Pin").click()
    expect(button(page, "Unpin")).to_be_visible()
    model = api.ok("GET", "/v1/models/paged")
    assert (model["version"], model["pinned"], model["architecture"]) == (1, True, "tcn")


def test_a_foundation_model_is_compared_served_and_turned_off(page, api, server, sales, name):
    tiny_chronos.save(server.chronos)
    api.upload(name, sales())
    api.train(name)
    page.goto(f"/#/models/{name}/memory")
    for architecture in ("lstm", "gru", "hybrid"):
        page.get_by_label(architecture, exact=True).uncheck()
    page.get_by_label("One more entry with").select_option("chronos-2")
    fill(page, {"Sizes": "4KB", "Seeds": 1})
    button(page, "Compare").click()
    expect(page.locator("path.dots")).to_have_count(2)
    button(page.get_by_role("row", name="tcn + chronos-2"), "Serve").click()
    button(page, "Train and serve").click()
    expect(page.locator(".title")).to_contain_text("Version 2")
    expect(page.get_by_text("Foundation model\u2019s context")).to_be_visible()

    page.get_by_role("link", name="Settings").click()
    page.get_by_text("Network and memory").click()
    expect(page.get_by_label("Foundation model")).to_have_value("chronos-2")
    page.get_by_label("Foundation model").select_option("")
    button(page, "Save and train").click()
    expect(page.locator(".title")).to_contain_text("Version 3")
    assert api.ok("GET", f"/v1/models/{name}")["foundation"] is None
    api.ok("DELETE", f"/v1/models/{name}")


def test_a_schedule_is_set_paused_and_removed(page, api, visit):
    visit("schedule")
    fill(page, {"Cron": "61 * * * *"})
    button(page, "Save the schedule").click()
    expect(page.get_by_role("alert")).to_contain_text("cron")
    page.get_by_label("Retrain").select_option("after_rows")
    fill(page, {"New values, over all series": 500})
    button(page, "Save the schedule").click()
    button(page, "Pause").click()
    expect(fact(page, "Next run")).to_have_text("Paused")
    schedule = api.ok("GET", "/v1/models/paged/schedule")
    assert (schedule["after_rows"], schedule["cron"], schedule["paused"]) == (500, None, True)
    button(page, "Remove").click()
    expect(page.get_by_text("There is no schedule")).to_be_visible()


def test_with_keys_on_it_asks_for_one_and_makes_a_link_that_needs_none(page, server, api, visit):
    context = server.context()
    key = api_keys.create_key(context, "page", "admin")
    try:
        visit("share")
        page.get_by_label("Key", exact=True).fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("dialog")).to_contain_text("unknown or revoked")
        page.get_by_label("Key", exact=True).fill(key)
        page.keyboard.press("Enter")
        button(page, "Copy the link").click()
        expect(page.get_by_text("Copied.")).to_be_visible()
        link = page.evaluate("navigator.clipboard.readText()")
        assert key not in link
        assert api.get(link).text == saved(page, "History and forecast")
        button(page, "Revoke").click()
        button(page.get_by_role("dialog"), "Revoke").click()
        expect(page.get_by_text("No links yet")).to_be_visible()
        api.refused(401, "GET", link)
        button(page, "Forget key").click()
        expect(page.get_by_role("dialog")).to_contain_text("needs a key")
    finally:
        api_keys.clear_keys(context)


def test_failures_say_what_happened_and_can_be_retried(page, api, visit):
    page.route("**/table?*", lambda route: route.abort(), times=1)
    visit("forecast")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    button(page, "Try again").click()
    expect(page.locator(".plot")).to_be_visible()
    api.append("paged", [{"unique_id": "shop/item 9", "ds": "2024-03-03", "promo": None}])
    visit("forecast?series=shop/item+9")
    expect(page.get_by_role("alert")).to_contain_text("The known columns run out after step")
    expect(page.locator("path.ink")).to_be_visible()
    api.append("paged", [{"unique_id": "shop/item 9", "ds": "2024-03-03", "promo": 0}])
    page.goto("/#/models/absent")
    expect(page.get_by_role("alert")).to_contain_text("absent")


def test_every_tab_fits_a_phone(page, visit):
    page.set_viewport_size({"width": 360, "height": 740})
    visit("forecast")
    tabs = page.get_by_role("navigation").get_by_role("link")
    expect(tabs).to_have_count(11)
    for tab in tabs.all():
        tab.press("Enter")
        expect(tab).to_have_attribute("aria-current", "page")
        expect(tab).to_be_focused()
        expect(page.locator("[aria-busy=true]")).to_have_count(0)
        assert page.get_by_role("alert").all_inner_texts() == []
        assert page.evaluate("document.documentElement.scrollWidth") == 360, page.url
