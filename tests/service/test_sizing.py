import io
import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from tempocast.service.cli import app as command_line

DESIGN = {"horizon": 4, "known": ["promo"], "quality": "fast", "architectures": ["tcn", "gru"], "sizes": ["2KB"]}


def plan(api, **question):
    return api.ok("POST", "/v1/plan", json={"horizon": 4, "known": ["promo"]} | question)


def test_a_plan_is_the_trained_models_report(api, shop, sales, tempocast):
    trained = api.ok("GET", f"/v1/models/{shop}")["memory"]
    assert plan(api, dataset=shop, quality="fast")["memory"] == trained
    assert plan(api, freq="daily", history=60, series=3, quality="fast")["memory"] == trained
    flags = ["--horizon", 4, "--known", "promo", "--quality", "fast"]
    for source in (["-"], ["--freq", "D", "--history", 60, "--series", 3]):
        result = tempocast("plan", *source, *flags, input=sales().to_csv(index=False))
        assert json.loads(result.stdout)["memory"] == trained, result.stderr


def test_blanks_before_the_first_value_do_not_count_as_history(api, name, sales):
    rows = sales(ids=["a"], days=400)
    api.upload(name, rows.assign(y=rows.y[380:]))
    assert plan(api, dataset=name) == plan(api, freq="D", history=20) != plan(api, freq="D", history=400)


def test_a_plan_gives_the_longest_receptive_field_that_a_budget_buys(api):
    question = {"freq": "h", "state_budget": "8KB"}
    longest = plan(api, **question)["longest"]
    assert longest[0]["memory"]["receptive_field"] > longest[-1]["memory"]["receptive_field"]
    for shape in longest:
        exact = {"freq": "h"} | {key: shape[key] for key in ("levels", "channels", "head_width", "seasons")}
        assert plan(api, **exact)["memory"] == shape["memory"]
        assert shape["memory"]["state_bytes"] <= 8000
        assert plan(api, **exact | {"levels": shape["levels"] + 1})["memory"]["state_bytes"] > 8000
    assert len(plan(api, freq="h", architecture="auto")["alternatives"]) == 3


@pytest.mark.parametrize(
    ("question", "mention"),
    [({}, "freq"), ({"freq": "often"}, "often"), ({"freq": "D", "state_budget": 9}, "smallest")],
)
def test_a_plan_that_cannot_be_made_says_why(api, question, mention):
    assert mention in api.refused(422, "POST", "/v1/plan", json={"horizon": 4} | question)["detail"]


def test_a_lookback_is_measured_once_for_a_version(api, shop, sales):
    lookback = api.ok("GET", f"/v1/models/{shop}/lookback")
    shares = np.cumsum([lag["share"] for lag in lookback["profile"]])
    assert shares[-1] == pytest.approx(1)
    assert shares[lookback["steps"] - 1] >= 0.95 > shares[lookback["steps"] - 2]
    api.upload(shop, sales(seed=1))
    assert api.ok("GET", f"/v1/models/{shop}/lookback") == lookback
    api.refused(404, "GET", f"/v1/models/{shop}/lookback?version=999")


def test_a_comparison_ranks_its_entries_and_any_can_be_served(api, name, sales, brief_trainings, tmp_path):
    api.upload(name, sales())
    started = api.ok("POST", "/v1/comparisons", json=DESIGN | {"dataset": name, "seeds": 2})
    url = f"/v1/comparisons/{started['id']}"
    api.append(name, [{"unique_id": each, "ds": "2024-03-01", "y": 9000} for each in "abc"])  # no trial may see it
    done = api.ok("GET", url, params={"wait": 120})
    assert (done["status"], done["progress"], len(done["jobs"])) == ("succeeded", 1, 4)
    table = pd.read_csv(io.StringIO(api.get(url, params={"format": "csv"}).text))
    assert list(table.architecture) == ["tcn", "gru"]
    assert list(table.sql) == pytest.approx([entry["sql"] for entry in done["entries"]])
    assert ((table.state_bytes == table.used) & (table.used <= 2000) & (table.sql_spread > 0)).all()
    assert table.pareto[table.sql.idxmin()]
    assert table.pareto[table.sort_values(["used", "sql"]).index[0]]

    flags = ["--horizon", 4, "--known", "promo", "--quality", "fast", "--architectures", "gru", "--sizes", "2KB"]
    command = ["compare", "-", *flags, "--seeds", 2, "--plot", tmp_path / "a.html"]
    result = CliRunner().invoke(command_line, list(map(str, command)), input=sales().to_csv(index=False))
    assert pd.read_csv(io.StringIO(result.stdout)).sql[0] == pytest.approx(table.sql[1], rel=1e-3), result.stderr
    for page in (api.get(f"{url}/plot").text, (tmp_path / "a.html").read_text()):
        assert "Pareto front" in page
        assert ' src="http' not in page.partition("plotly.js v")[0]

    api.finish(api.ok("POST", f"{url}/serve", json={"entry": 1, "model": name}))
    assert api.forecast(name)["memory"]["total_bytes"] == table.total_bytes[0]
    api.refused(404, "POST", f"{url}/serve", json={"entry": 3, "model": name})
    assert api.ok("GET", "/v1/comparisons", params={"dataset": name})["total"] == 1


def test_deleting_a_comparison_cancels_its_trials(api, shop):
    started = api.ok("POST", "/v1/comparisons", json=DESIGN | {"dataset": shop, "device": "cuda"})
    api.ok("DELETE", f"/v1/comparisons/{started['id']}")
    assert {api.job({"id": job})["status"] for job in started["jobs"]} == {"cancelled"}
    api.refused(404, "GET", f"/v1/comparisons/{started['id']}")


@pytest.mark.parametrize(
    ("change", "mention"),
    [
        ({"sizes": [10]}, "smallest"),
        ({"horizon": 30}, "Shorten"),
        ({"state_budget": 9}, "smallest"),
        ({"architecture": "gru"}, "architectures"),
    ],
)
def test_a_comparison_that_cannot_work_is_refused_at_once(api, shop, change, mention):
    assert mention in api.refused(422, "POST", "/v1/comparisons", json=DESIGN | {"dataset": shop} | change)["detail"]


def test_a_comparison_has_a_models_limit_on_the_horizon(own_server, sales):
    own_server.environment["TEMPOCAST_LIMITS__MAX_HORIZON"] = "3"
    api = own_server.start(workers=0)
    api.upload("sales", sales())
    assert "MAX_HORIZON" in api.refused(422, "POST", "/v1/comparisons", json=DESIGN | {"dataset": "sales"})["detail"]


def started_and_cancelled(api, **design):
    """A comparison's entries can be served before any trial has run."""
    started = api.ok("POST", "/v1/comparisons", json=DESIGN | {"seeds": 1, "device": "cuda"} | design)
    for job in started["jobs"]:
        api.ok("POST", f"/v1/jobs/{job}/cancel")
    return started


@pytest.mark.parametrize("basis", ["state", "memory", "parameters"])
@pytest.mark.parametrize("budgets", [{"state_budget": 900}, {"memory_budget": 30_000}])
def test_a_comparison_keeps_its_entries_within_budgets(api, shop, basis, budgets):
    started = started_and_cancelled(api, dataset=shop, basis=basis, sizes=[10**6, 10**7], **budgets)
    assert [entry["architecture"] for entry in started["entries"]] == ["tcn", "gru"]
    for settings in started["settings"]:
        assert budgets.items() <= settings.items()
        memory = plan(api, **settings | dict.fromkeys(budgets), dataset=shop, series=1)["memory"]
        ((kind, budget),) = budgets.items()
        assert budget / 2 < memory["state_bytes" if kind == "state_budget" else "total_bytes"] <= budget


def test_serving_an_entry_changes_only_a_models_network_and_keeps_to_its_budget(api, shop, name, sales):
    api.upload(name, sales())
    api.train(name, horizon=2, known=["promo"], holidays="DE", cap=500, state_budget=2200, seed=3)
    url = f"/v1/models/{name}"
    before, started = api.ok("GET", url), started_and_cancelled(api, dataset=shop, sizes=[2000, 2100, 6000])
    serve = f"/v1/comparisons/{started['id']}/serve"
    assert "state_budget" in api.refused(422, "POST", serve, json={"entry": 5, "model": name})["detail"]
    assert api.ok("GET", url) == before
    api.finish(api.ok("POST", serve, json={"entry": 2, "model": name}))
    after, entry = api.ok("GET", url), started["settings"][1]
    network = {key: entry[key] for key in ("architecture", "kernel_size", "levels", "channels", "head_width")}
    kept = [*entry, "dataset"]
    assert {key: after[key] for key in kept} == {key: before[key] for key in kept} | network
    assert (after["architecture"], after["memory"]["state_bytes"] <= 2200) == ("gru", True)


def test_an_instant_model_that_is_given_an_entrys_network_takes_its_quality(api, name, sales):
    api.upload(name, sales())
    api.train(name, known=["promo"], quality="instant")
    refusal = api.refused(422, "POST", "/v1/comparisons", json=DESIGN | {"dataset": name, "quality": "instant"})
    assert "pretrained" in refusal["detail"]
    started = started_and_cancelled(api, dataset=name, sizes=["8KB"])
    api.finish(api.ok("POST", f"/v1/comparisons/{started['id']}/serve", json={"entry": 2, "model": name}))
    model = api.ok("GET", f"/v1/models/{name}")
    assert (model["architecture"], model["quality"]) == ("gru", "fast")
