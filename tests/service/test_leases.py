"""Faults and moments that no request can choose. Jobs run here, on the database of a server without workers."""

from unittest import mock

import pytest
import torch
from sqlalchemy.exc import OperationalError

from tempocast.models.errors import DivergedError
from tempocast.service.forecasting import train_job, worker
from tempocast.service.forecasting.jobs.leases import Lease, StoppedError
from tempocast.service.forecasting.serving import forecast_log
from tempocast.service.store import jobs


@pytest.fixture
def queued(own_server, sales, brief_trainings):
    api = own_server.start(workers=0)
    api.upload("shop", sales(ids=["a"], days=20))
    return api, own_server.context(), api.start_training("shop")


@pytest.mark.parametrize(
    ("error", "reason"),
    [(DivergedError("The loss is not finite."), "not finite"), (torch.OutOfMemoryError(), "GPU ran out of memory")],
)
def test_a_training_that_breaks_off_fails_its_job_with_the_reason_and_is_never_served(queued, error, reason):
    api, context, job = queued
    with mock.patch.object(Lease, "report", side_effect=error):  # which a training calls at every step
        worker.drain(context)
    assert (api.job(job)["status"], reason in api.job(job)["error"]) == ("failed", True)
    assert reason in api.refused(409, "GET", "/v1/models/shop/forecast")["detail"]


def test_rows_appended_during_a_training_show_in_its_first_forecast(queued):
    def append_once(_):
        if report.call_count == 1:
            api.append("shop", [{"unique_id": "a", "ds": "2024-01-21", "y": 70}])

    api, context, job = queued
    # `catch_up` would store the new forecast before the request could meet the stale one.
    with (
        mock.patch.object(Lease, "report", side_effect=append_once) as report,
        mock.patch.object(forecast_log, "catch_up"),
    ):
        worker.drain(context)
    api.finish(job)
    assert api.assert_forecast_is_current("shop")["forecast"][0]["ds"] == "2024-01-22"


def test_a_worker_that_wakes_after_its_lease_has_passed_on_commits_nothing(queued):
    api, context, job = queued
    with context.database.write() as connection:
        frozen = Lease(context, jobs.claim(connection, seconds=-1, gpu=False))
    assert worker.recover(context)
    worker.drain(context)
    with pytest.raises(StoppedError):
        train_job.run(context, frozen)
    assert (api.finish(job)["attempts"], api.ok("GET", "/v1/models/shop/versions")["total"]) == (2, 1)


def test_a_worker_that_freezes_inside_a_transaction_gives_up_its_locks(queued):
    api, context, job = queued
    if context.database.embedded:
        pytest.skip("SQLite has one lock, which only its holder's death frees")
    context.database.stall_seconds = 0.5

    def stall():
        with context.database.write() as connection:
            jobs.claim(connection, seconds=60, gpu=False)
            assert api.ok("POST", f"/v1/jobs/{job['id']}/cancel")["attempts"] == 0  # it waits for the row

    with pytest.raises(OperationalError, match="idle-in-transaction"):
        stall()
