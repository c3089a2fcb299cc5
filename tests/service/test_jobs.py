"""Which worker takes which job."""

import pytest
import torch

from tempocast.service.store import jobs, workers


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a worker without a GPU")
def test_a_job_for_a_gpu_waits_for_one_and_holds_up_no_other(server, api, name, sales):
    api.upload(name, sales(ids=["a"], days=20))
    stranded = api.start_training(name, device="cuda")
    api.train(f"{name}-cpu", dataset=name, channels=4)
    assert (api.job(stranded)["status"], api.job(stranded)["waiting_for"]) == ("queued", "a worker with a GPU")

    with server.context().database.write() as connection:  # as a worker with a GPU would
        workers.check_in(connection, "another", has_gpu=True)
        assert jobs.get(connection, stranded["id"]).waiting_for == "a free worker"
        assert jobs.claim(connection, seconds=20) is None
        assert jobs.claim(connection, seconds=20, gpu=True).id == stranded["id"]
        connection.rollback()

    api.train(name, channels=4)
    assert "GPU" in api.job(stranded)["error"]


def test_a_free_worker_takes_short_jobs_while_another_trains(own_server, sales):
    api = own_server.start(workers=2)
    api.upload("heavy", sales(days=400))
    api.upload("light", sales(ids=["a"], days=20))
    long = api.start_long_training("heavy")
    assert api.ok("POST", "/v1/models/heavy/train")["waiting_for"] == "an earlier training"
    api.train("light", channels=4)
    design = {"dataset": "light", "horizon": 2, "quality": "fast", "architectures": ["gru"], "seeds": 1}
    design["sizes"] = [1600]
    assert api.ok("POST", "/v1/comparisons?wait=100", json=design)["status"] == "succeeded"
    assert api.job(long)["status"] == "running"
