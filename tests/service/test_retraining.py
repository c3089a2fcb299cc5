"""Schedules, the gate, pins and pruning."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import func, select, update

from tempocast.models.card import GateResult
from tempocast.service.forecasting import worker
from tempocast.service.forecasting.jobs.leases import Lease
from tempocast.service.forecasting.registry import promotion, schedules
from tempocast.service.forecasting.registry.cron import next_run
from tempocast.service.store import (
    catalog,
    datasets,
    forecast_cache,
    forecast_log,
    jobs,
    models,
    runs,
    tables,
    versions,
)
from tempocast.service.store.tables import jobs as job_table

DAY = 86_400
NIGHTLY = {"cron": "0 3 * * *", "timezone": "Asia/Tokyo"}


def days(first, count, y=50):
    return [{"unique_id": "a", "ds": f"2024-01-{day:02}", "y": y} for day in range(first, first + count)]


def outcomes(api, name):
    return [run["outcome"] for run in api.ok("GET", f"/v1/models/{name}/runs")["items"]]


def pass_time(context, seconds):
    with context.database.write() as connection:
        connection.execute(update(tables.schedules).values(next_run=tables.schedules.c.next_run - seconds))
        connection.execute(update(job_table).values(finished_at=job_table.c.finished_at - seconds))


@pytest.fixture
def tiny(api, name, sales):
    """A trained model's URL. Its one series ends on 2024-01-12."""
    api.upload(name, sales(ids=["a"], days=12, ahead=0))
    api.train(name, channels=4)
    yield f"/v1/models/{name}"
    api.ok("DELETE", f"/v1/models/{name}")


def test_a_cron_schedule_retrains_after_a_correction_and_skips_unchanged_data(api, name, tiny):
    url = f"{tiny}/schedule"
    assert api.ok("PUT", url, json={"cron": "* * * * * *", "timezone": "Asia/Tokyo"})["next_run"]
    assert "have changed" in api.eventually(lambda: api.ok("GET", url)["last_reason"])
    api.append(name, days(5, 1))
    api.eventually(lambda: outcomes(api, name) == ["skipped", "promoted"])
    assert api.ok("GET", f"{tiny}/versions/2")["verdict"]["accepted"]
    paused = api.ok("POST", f"{url}/pause")
    assert (paused["paused"], paused["next_run"]) == (True, None)
    assert paused in api.ok("GET", "/v1/schedules")["items"]
    assert paused == api.ok("GET", tiny)["schedule"]
    assert [job["trigger"] for job in api.ok("GET", f"/v1/jobs?model={name}")["items"]] == ["schedule", "request"]
    assert api.ok("POST", f"{url}/resume")["next_run"] > paused["last_run"]
    api.ok("DELETE", url)
    api.refused(404, "GET", url)
    api.refused(404, "POST", f"{url}/run")


def test_a_schedule_by_rows_counts_new_values_from_appends_and_uploads(api, server, name, tiny):
    url = f"{tiny}/schedule"
    api.ok("PUT", url, json={"after_rows": 3})
    api.append(name, days(10, 5))  # three corrections, and two new days
    schedules.fire_due(server.context())
    assert (api.ok("GET", url)["new_rows"], outcomes(api, name)) == (2, [])
    api.ok("PUT", f"/v1/datasets/{name}", json=days(2, 14))  # the window moves on by a day
    api.eventually(lambda: outcomes(api, name) == ["promoted"])
    assert (api.ok("GET", url)["new_rows"], api.forecast(name)["version"]) == (0, 2)


@pytest.mark.parametrize(
    ("timing", "cause"),
    [
        ({}, "either"),
        (NIGHTLY | {"after_rows": 5}, "either"),
        ({"after_rows": 0}, "after_rows"),
        ({"cron": "daily"}, "such as"),
        ({"cron": "0 3 31 2 *"}, "day"),
        (NIGHTLY | {"timezone": "Europe"}, "time zone"),
    ],
)
def test_a_schedule_that_cannot_work_is_refused(api, timing, cause):
    assert cause in api.refused(422, "PUT", "/v1/models/any/schedule", json=timing)["detail"]


@pytest.mark.parametrize("cron", ["30 2 * * *", "0 30 2 * * *", "15 0 0 * * *"])
@pytest.mark.parametrize(
    ("zone", "change"),
    [
        ("Europe/Berlin", date(2026, 3, 29)),
        ("Europe/Berlin", date(2026, 10, 25)),
        ("America/Havana", date(2026, 3, 8)),  # at midnight
        ("America/Havana", date(2026, 11, 1)),
    ],
)
def test_a_daily_schedule_fires_once_on_the_day_that_the_clocks_change(cron, zone, change):
    start = datetime.combine(change - timedelta(1), datetime.min.time(), ZoneInfo(zone)).timestamp()
    asked = [start + seconds for seconds in range(0, 2 * DAY + 1, 300)]  # a scheduler may wake at any time
    fired = sorted({next_run(cron, zone, after) for after in asked})
    assert all(next_run(cron, zone, after) > after for after in asked)
    dates = [datetime.fromtimestamp(instant, ZoneInfo(zone)).date() for instant in fired[:3]]
    assert dates == [change + timedelta(offset) for offset in (-1, 0, 1)]


def test_schedulers_make_one_run_of_a_missed_week_and_never_overlap_or_overfill_the_queue(own_server, sales):
    api, url = own_server.start(workers=0), "/v1/models/idle/schedule"
    api.upload("idle", sales(ids=["a"], days=12))
    api.ok("DELETE", f"/v1/jobs/{api.start_training('idle')['id']}")
    planned = api.ok("PUT", url, json=NIGHTLY)["next_run"]
    assert planned.endswith("T18:00:00Z")
    contexts, together = [own_server.context() for _ in range(4)], threading.Barrier(4)

    def fire(context):
        together.wait()
        schedules.fire_due(context)

    for expected in (["queued"], ["skipped", "queued"]):
        pass_time(contexts[0], 7 * DAY)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(fire, contexts))
        assert (outcomes(api, "idle"), api.ok("GET", url)["next_run"]) == (expected, planned)
    (job,) = api.ok("GET", "/v1/jobs?status=queued")["items"]
    api.ok("DELETE", f"/v1/jobs/{job['id']}")
    assert outcomes(api, "idle") == ["skipped", "cancelled"]

    for _ in range(3):
        api.start_training("busy", dataset="idle")
    for path in (f"{url}/run", "/v1/models/idle/train"):
        response = api.post(path)
        assert (response.status_code, response.headers["retry-after"].isdigit()) == (429, True)
    pass_time(contexts[0], DAY)
    schedules.fire_due(contexts[0])
    assert "TEMPOCAST_MAX_QUEUED_JOBS" in api.ok("GET", url)["last_reason"]


def test_a_worse_scheduled_version_is_rejected_and_its_data_is_not_tried_again(api, server, name, sales):
    def run_with(cap=None):
        """No request gives a schedule other settings than the serving ones, so this writes them."""
        with server.context().database.write() as connection:
            model = models.get(connection, name, lock=True)
            models.change(connection, model.id, settings=model.settings | {"cap": cap})
        return api.ok("POST", f"{url}/schedule/run?wait=100")

    rows, url = sales(days=130, ahead=0).drop(columns="promo"), f"/v1/models/{name}"
    api.upload(name, rows[rows.ds < "2024-04-10"])
    api.train(name, channels=4)
    api.append(name, rows)
    api.ok("PUT", f"{url}/schedule", json=NIGHTLY | {"paused": True})
    worse = run_with(cap=10)  # far below the sales
    assert (worse["outcome"], worse["version"]) == ("rejected", None), worse
    assert worse["verdict"]["sql"] > 2 * worse["verdict"]["rival_sql"]
    assert api.ok("GET", f"/v1/jobs/{worse['job']}")["status"] == "succeeded"
    assert api.ok("GET", f"{url}/versions")["total"] == api.forecast(name)["version"] == 1

    again = api.post(f"{url}/schedule/run")
    assert (again.status_code, again.json()["outcome"]) == (200, "skipped")
    mended = run_with()
    assert (mended["outcome"], mended["version"]) == ("promoted", 2), mended
    assert api.ok("GET", f"{url}/runs")["items"] == [mended, worse]
    version = api.ok("GET", f"{url}/versions/2")
    assert version["verdict"] == mended["verdict"]
    assert version["verdict"]["windows"] > 0
    assert version["beats_baseline"] is (version["scores"]["sql"] < version["scores"]["seasonal_naive"]["sql"])


def test_pins_and_rollbacks_choose_the_serving_version_and_no_read_fails_or_mixes_versions(api, name, tiny):
    def serving(method, path, **body):
        model = api.ok(method, f"{tiny}/{path}", **({"json": body} if body else {}))
        assert api.forecast(name)["version"] == model["version"]
        return model["version"], model["pinned"]

    def read():
        seen = []
        while not done.wait(0.02):
            seen.append(api.forecast(name))
        return seen

    api.refused(409, "POST", f"{tiny}/rollback")
    api.refused(404, "PUT", f"{tiny}/pin", json={"version": 2})
    done = threading.Event()
    with ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(read) for _ in range(3)]
        try:
            api.train(name, channels=4, horizon=2)
            for _ in range(10):
                assert serving("POST", "rollback") == (1, False)
                assert serving("POST", "rollback", version=2) == (2, False)
            assert serving("PUT", "pin", version=1) == (1, True)
            assert serving("DELETE", "pin") == (2, False)
            assert serving("PUT", "pin") == (2, True)
            assert serving("POST", "rollback") == (1, True)
            assert api.train(name, channels=4, horizon=3)["version"] == 3
            listed = api.ok("GET", f"{tiny}/versions")["items"]
            assert [(each["version"], each["serving"]) for each in listed if each["pinned"]] == [(1, True)]
            assert "version 3 would serve" in api.ok("GET", tiny)["notes"][-1]
            api.refused(409, "DELETE", f"{tiny}/versions/1")
            assert serving("DELETE", "pin") == (3, False)
        finally:
            done.set()
    answers = [answer for reader in readers for answer in reader.result()]
    assert {1, 2} <= {answer["version"] for answer in answers}
    whole = {number: api.forecast(name, version=number) for number in (1, 2, 3)}
    for answer in answers:
        expected = whole[answer["version"]]
        assert answer["memory"] == expected["memory"]
        means = [[row["mean"] for row in each["forecast"]] for each in (answer, expected)]
        assert means[0] == pytest.approx(means[1], rel=1e-4)


def test_a_year_of_daily_retraining_leaves_the_database_bounded(own_server, server, shop, sales):
    """The store, the scheduler and the pruning are real. A day's version has the weights of `shop`."""
    with server.context().database.read() as connection:
        model = models.get(connection, shop)
        trained = versions.get(connection, model, model.serving)
        artifact = {"card": versions.card(connection, trained.id), "weights": versions.weights(connection, trained.id)}
    own_server.environment["TEMPOCAST_ISSUED_BYTES"] = "100KB"
    api, context, url = own_server.start(workers=0), own_server.context(), "/v1/models/daily"

    def train(accepted=True):
        with context.database.write() as connection:
            job, dataset = jobs.claim(connection, seconds=60), datasets.get(connection, "daily")
            if accepted:
                version_id = versions.add(connection, job, dataset, settings=job.arguments["settings"], **artifact)
                made = [(entry, bytes(1000)) for entry in catalog.entries(connection, dataset.generation_id)]
                forecast_cache.put(
                    connection,
                    version_id,
                    dataset.generation_id,
                    {entry.number: (entry.revision, cells) for entry, cells in made},
                )
                forecast_log.add(
                    connection, version_id, "D", [(entry.name, entry.origin, cells) for entry, cells in made]
                )
        verdict = GateResult(accepted=accepted, reason="Simulated.")
        if accepted:
            promotion.publish(context, Lease(context, job), dataset, version_id, verdict)
        else:
            promotion.reject(context, Lease(context, job), dataset, verdict)

    def rows():
        with context.database.read() as connection:
            count = select(func.count())
            return {table.name: connection.scalar(count.select_from(table)) for table in tables.metadata.sorted_tables}

    def size():
        with context.database.read() as connection:
            return context.database.size(connection)

    api.upload("daily", sales())
    api.start_training("daily", known=["promo"])
    train()
    api.ok("PUT", f"{url}/schedule", json=NIGHTLY)
    length = 365 if context.database.embedded else 113  # past every limit either way; PostgreSQL is slower here
    for day in range(length):
        with context.database.write() as connection:
            datasets.revise(connection, datasets.get(connection, "daily", lock=True))
            forecast_log.advance_watermark(connection, "daily")
        pass_time(context, DAY)
        schedules.fire_due(context)
        train(accepted=day % 7 != 6)
        if day == 20:
            pinned = api.ok("PUT", f"{url}/pin")["version"]
        if day == 60:
            kept = [each["version"] for each in api.ok("GET", f"{url}/versions")["items"]]
            assert (kept, outcomes(api, "daily")[0]) == ([*range(kept[0], kept[0] - 10, -1), pinned], "held")
            assert api.ok("DELETE", f"{url}/pin")["version"] == kept[0]
        if day % 7 == 0:
            worker.tidy(context)
        if day == 105:
            earlier, bytes_earlier = rows(), size()
    assert rows() == earlier
    if context.database.embedded:  # PostgreSQL reuses space only after its autovacuum has come by
        assert size() < 1.1 * bytes_earlier
    assert (earlier["versions"], earlier["forecast_cache"], earlier["runs"], earlier["jobs"]) == (10, 3, runs.KEEP, 90)
    assert api.ok("GET", url)["version"] == 1 + length - length // 7
