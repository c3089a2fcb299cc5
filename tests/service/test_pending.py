"""Which settings serve, which wait, and which a training takes; and what removing a pin serves."""

import pytest
from sqlalchemy import update

from tempocast.service.forecasting import worker
from tempocast.service.store import tables

pytestmark = pytest.mark.usefixtures("brief_trainings")


class Model:
    """On a server without a worker, so that a job waits until `work`. Versions differ in their horizon."""

    def __init__(self, server, sales):
        self.api, self.context, self.day = server.start(workers=0), server.context(), 0
        for dataset in ("m", "other"):
            self.api.upload(dataset, sales(ids=["a"], days=12, ahead=0))
        self.train(1)
        self.call("PUT", "/schedule", cron="0 3 1 1 *", paused=True)

    def call(self, method, path="", **body):
        return self.api.ok(method, f"/v1/models/m{path}", json=body or None)

    def put(self, horizon, **settings):
        return self.api.start_training("m", horizon=horizon, channels=4, **settings)

    def work(self):
        worker.drain(self.context)

    def train(self, horizon, **settings):
        self.put(horizon, **settings)
        self.work()

    def fire(self):
        self.day += 1
        self.api.append("m", [{"unique_id": "a", "ds": "2024-01-05", "y": self.day}])
        return self.call("POST", "/schedule/run")

    def scheduled(self):
        """The dataset and horizon of the version that a scheduled run makes."""
        self.fire()
        self.work()
        version = self.call("GET", f"/versions/{self.call('GET', '/runs')['items'][0]['version']}")
        return version["dataset"], version["settings"]["horizon"]

    def shown(self):
        """The serving horizon, and the pending one with its status."""
        model = self.call("GET")
        assert self.api.ok("GET", "/v1/models")["items"] == [model]
        version = self.call("GET", f"/versions/{model['version']}")
        described = version["settings"] | {name: version[name] for name in ("dataset", "scores", "memory")}
        assert {name: model[name] for name in described} == described
        return model["horizon"], model["pending"] and (model["pending"]["horizon"], model["pending"]["status"])


@pytest.fixture
def model(own_server, sales):
    return Model(own_server, sales)


def test_cancelled_failed_and_rolled_back_settings_never_reach_a_schedule(model):
    job = model.put(2, dataset="other")
    assert model.shown() == (1, (2, "queued"))
    model.api.refused(409, "DELETE", "/v1/datasets/other")
    model.api.ok("POST", f"/v1/jobs/{job['id']}/cancel")
    assert (model.shown(), model.scheduled()) == ((1, None), ("m", 1))

    model.train(3, known=["promo"])  # which has no future
    assert model.shown() == (1, (3, "failed"))
    assert "'promo'" in model.call("GET")["pending"]["error"]
    model.call("POST", "/train")
    assert model.shown() == (1, (3, "queued"))
    model.work()
    assert (model.scheduled(), model.shown()) == (("m", 1), (1, None))

    model.train(4, dataset="other")
    model.api.append("other", [{"unique_id": "a", "ds": "2024-01-13", "y": 50}])
    waiting = model.fire()
    model.call("POST", "/rollback")
    assert model.api.job({"id": waiting["job"]})["status"] == "cancelled"
    assert (model.shown(), model.call("GET", "/schedule")["new_rows"]) == ((1, None), 0)
    model.api.ok("DELETE", "/v1/datasets/other")
    assert model.scheduled() == ("m", 1)
    model.call("POST", "/train")
    model.work()
    assert model.shown() == (1, None)


def test_removing_a_pin_serves_the_newest_version_that_would_have_served(model):
    model.call("PUT", "/pin")
    model.train(2)
    model.train(3)
    assert model.shown() == (1, (3, "held"))
    model.call("DELETE", "/versions/3")
    assert model.shown() == (1, (2, "held"))
    assert (model.scheduled(), model.shown()) == (("m", 2), (1, (2, "held")))
    model.call("DELETE", "/versions/4")
    assert (model.call("DELETE", "/pin")["version"], model.shown()) == (2, (2, None))

    model.call("PUT", "/pin")
    model.call("POST", "/rollback")
    assert model.scheduled() == ("m", 1)
    model.call("DELETE", "/versions/5")
    assert model.call("DELETE", "/pin")["version"] == 1  # and not 2, which was rolled back
    model.call("PUT", "/pin", version=2)
    assert (model.shown(), model.call("DELETE", "/pin")["version"]) == ((2, (1, "held")), 1)

    model.call("PUT", "/pin")
    model.api.append("m", [{"unique_id": "a", "ds": "2024-01-13", "promo": 1}])
    model.train(3, known=["promo"])
    model.api.append("m", [{"unique_id": "a", "ds": "2024-01-13", "y": 50}])  # the last of its future
    assert (model.call("DELETE", "/pin")["version"], model.shown()) == (1, (1, None))


def test_a_stored_budget_that_no_longer_fits_fails_the_run_and_keeps_the_version(own_server, sales):
    model = Model(own_server, sales)
    settings = model.call("GET", "/versions/1")["settings"] | {"state_budget": 100}
    with model.context.database.write() as connection:  # as a release with a smaller forecaster left it
        for table in (tables.models, tables.versions):
            connection.execute(update(table).values(settings=settings))
    model.fire()
    model.work()
    shown = model.call("GET")
    assert (shown["version"], shown["pending"], shown["schedule"]["last_outcome"]) == (1, None, "failed")
    assert "the smallest possible `state_budget` is" in shown["schedule"]["last_reason"]
    model.api.assert_forecast_is_current("m")
