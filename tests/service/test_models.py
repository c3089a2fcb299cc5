def test_each_training_adds_a_version_that_can_be_fetched_listed_and_deleted(api, name, sales):
    api.upload(name, sales(days=30))
    first = api.start_training(name)
    second = api.start_training(name, architecture="gru", horizon=2)
    assert [api.finish(job)["version"] for job in (first, second)] == [1, 2]
    model = api.ok("GET", f"/v1/models/{name}")
    assert (model["version"], model["architecture"], model["memory"]["receptive_field"]) == (2, "gru", None)
    assert len(api.forecast(name)["forecast"]) == 3 * 2
    assert len(api.assert_forecast_is_current(name, version=1)["forecast"]) == 3 * 4
    versions = api.ok("GET", f"/v1/models/{name}/versions")["items"]
    assert [(each["version"], each["serving"]) for each in versions] == [(2, True), (1, False)]
    assert model in api.ok("GET", "/v1/models")["items"]

    api.refused(409, "DELETE", f"/v1/models/{name}/versions/2")
    api.ok("DELETE", f"/v1/models/{name}/versions/1")
    api.refused(404, "GET", f"/v1/models/{name}/forecast?version=1")
    api.refused(409, "POST", f"/v1/jobs/{first['id']}/cancel")
    api.ok("DELETE", f"/v1/jobs/{first['id']}")
    assert [job["id"] for job in api.ok("GET", f"/v1/jobs?model={name}")["items"]] == [second["id"]]
    assert api.refused(409, "DELETE", f"/v1/datasets/{name}")["models"] == [name]
    api.ok("DELETE", f"/v1/models/{name}")
    api.refused(404, "GET", f"/v1/models/{name}/forecast")


def test_missing_future_values_do_not_fail_a_training(api, name, sales):
    api.upload(name, sales(days=30, ahead=0))
    api.train(name, known=["promo"])
    assert len(api.refused(422, "GET", f"/v1/models/{name}/forecast")["skipped"]) == 3


def test_cancelled_jobs_leave_no_version_and_free_the_worker(api, name, sales):
    api.upload(name, sales())
    running = api.start_long_training(name)
    queued = api.ok("POST", f"/v1/models/{name}/train")
    assert "queued" in api.refused(409, "GET", f"/v1/models/{name}/forecast")["detail"]
    api.ok("DELETE", f"/v1/jobs/{queued['id']}")
    api.ok("POST", f"/v1/jobs/{running['id']}/cancel")
    assert api.train(name)["version"] == 1
    assert [api.job(job)["status"] for job in (running, queued)] == ["cancelled", "cancelled"]


def test_deleting_a_dataset_in_mid_training_fails_the_job_with_the_reason(api, name, sales):
    api.upload(name, sales())
    job = api.start_long_training(name)
    api.ok("DELETE", f"/v1/datasets/{name}?force=true")
    assert (api.job(job)["status"], api.job(job)["error"]) == ("failed", f"Dataset '{name}' was deleted.")
    api.refused(404, "GET", f"/v1/models/{name}")


def test_a_failed_training_gives_its_reason_and_the_old_version_serves_on(api, shop, sales):
    served = api.forecast(shop)
    api.upload(shop, sales().drop(columns="promo"), force=True)
    job = api.ok("POST", f"/v1/models/{shop}/train?wait=100")
    assert job["status"] == "failed"
    assert "promo" in job["error"]
    api.upload(shop, sales())
    assert api.forecast(shop)["version"] == served["version"]
