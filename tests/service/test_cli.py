import io
import json
import subprocess
import sys

import pandas as pd
import pytest
from typer.testing import CliRunner

from tempocast.models.settings import ModelSettings
from tempocast.service.cli import app
from tempocast.service.ingest.options import ReadOptions


@pytest.fixture
def run(api):
    """A command against the session's server, in this process, which spares the imports."""

    def run(*arguments, status=0, **options):
        environment = {"TEMPOCAST_URL": str(api.base_url)}
        result = CliRunner().invoke(app, list(map(str, arguments)), env=environment, catch_exceptions=False, **options)
        assert result.exit_code == status, result.output
        return result.stderr if status else result.stdout

    return run


def as_flags(values):
    for name, value in values.items():
        yield "--" + name.replace("_", "-")
        yield (
            json.dumps(value)
            if isinstance(value, dict)
            else ",".join(map(str, value))
            if isinstance(value, list)
            else value
        )


def test_the_sample_is_forecast_with_no_server_as_the_server_would(api, tempocast, name, tmp_path):
    sample = tempocast("sample").stdout
    assert sample == tempocast("sample").stdout
    (tmp_path / "sales.csv").write_text(sample)
    flags = ["--horizon", 8, "--known", "promo", "--quality", "instant", "--holidays", "none"]
    result = tempocast("forecast", "sales.csv", *flags, "--quantiles", "0.05,0.95", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert all(words in result.stderr for words in ("Read 3 series", "100%", "Memory: receptive field"))
    assert [path.name for path in tmp_path.iterdir()] == ["sales.csv"]

    api.ok("PUT", f"/v1/datasets/{name}", content=sample)
    api.train(name, horizon=8, known=["promo"], quality="instant", holidays="none")
    notes = api.ok("GET", f"/v1/models/{name}")["notes"]
    assert any("fitted effects" in note for note in notes)
    for printed in result.stderr, tempocast("train", name, "--url", api.base_url).stderr:
        assert all(note in printed for note in notes)
    served = pd.DataFrame(api.forecast(name, quantiles="0.05,0.95")["forecast"])
    assert len(served) == 3 * 8
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(result.stdout)), served, rtol=1e-4)


def test_a_known_column_is_never_taken_for_the_target(tempocast, sales):
    rows = sales(ids=["a"]).drop(columns="unique_id").set_axis(["date", "bread", "level"], axis=1)
    text = rows.assign(level=rows.level + 2.5).to_csv(index=False)
    result = tempocast("plan", "-", "--horizon", 2, "--known", "level", "--defaults", '{"level": "last"}', input=text)
    assert "target: bread; covariates: level" in result.stderr


def test_every_read_option_and_setting_is_a_flag(run, api, name):
    reading = {"time": "When", "id": "Shop", "target": "Sold", "covariates": "Price,Out", "ignore": "Till"}
    reading |= {"freq": "D", "timezone": "Asia/Tokyo", "aggregate": "max", "fill": "zero", "date_order": "dmy"}
    reading |= {"decimal": "comma", "missing": "lost", "header": 2, "separator": "!", "encoding": "cp1250"}
    assert {*reading, "sheet"} == set(ReadOptions.model_fields)
    rows = [f"{day}/01/24!Łódź!{day},{late}00!2!0!{late}" for day in (1, 2, 4) for late in (1, 5)]
    text = "\n".join(
        ["Report", "When!Shop!Sold!Price!Out!Till", *rows, "5/01/24!Łódź!lost!2!0!1", "6/01/24!Łódź!6!2!0!1"]
    )
    run("upload", name, "-", *as_flags(reading), input=text.encode("cp1250"))
    stored = pd.read_csv(io.StringIO(run("export", name)))
    assert list(stored) == ["unique_id", "ds", "y", "Price", "Out"]
    assert (stored.unique_id[0], stored.ds[0]) == ("Łódź", "2024-01-01T00:00:00+09:00")
    assert list(stored.y[:4]) == [1.5, 2.5, 0, 4.5]
    sheets = json.dumps({key: [{"unique_id": key, "ds": "2024-01-01", "y": 1}] for key in ("a", "b")})
    run("append", name, "-", "--sheet", "b", input=sheets)
    assert set(pd.read_csv(io.StringIO(run("export", name))).unique_id) == {"Łódź", "b"}

    settings = {"horizon": 2, "architecture": "hybrid", "known": ["Price"], "defaults": {"Price": 1.5}, "cap": 9.5}
    settings |= {"holidays": "JP", "events": {"fair": ["2024-01-02"]}, "exclude": ["Out", "2024-01-03/2024-01-04"]}
    settings |= {"quality": "fast", "seed": 3, "device": "cpu", "memory_budget": 10**6, "state_budget": 10**5}
    settings |= {"kernel_size": 2, "levels": 2, "channels": 4, "head_width": 8, "dropout": 0.2, "seasons": [2, 3]}
    settings |= {"floor": -1}
    assert {*settings, "foundation"} == set(ModelSettings.model_fields)  # test_foundation.py has that flag
    api.post(f"/v1/jobs/{run('train', name, '--no-wait', *as_flags(settings)).strip()}/cancel")
    assert json.loads(run("show", name)).items() >= settings.items()
    run("delete", "dataset", name, "--force", input="n\n", status=1)
    assert name in run("list", "datasets")
    run("delete", "dataset", name, "--force", "--yes")
    assert name not in run("list", "models")


def test_the_commands_give_what_the_server_does(run, api, shop, tmp_path):
    url = f"/v1/models/{shop}"
    for command, path in {"anomalies": "anomalies", "template": "future", "totals": "totals"}.items():
        assert run(command, shop, "--series", "a,b") == api.get(f"{url}/{path}?series=a,b&format=csv").text
    assert run("accuracy", shop, "--detail", "steps") == api.get(f"{url}/accuracy?format=csv").text
    (tmp_path / "future.csv").write_text(run("template", shop).replace(",0\n", ",1\n"))
    by_flags = run("what-if", shop, "--column", "promo", "--set", 1)
    assert run("what-if", shop, "--future", tmp_path / "future.csv") == by_flags

    for undo, expected in ([], True), (["--off"], False):
        run("pin", shop, *undo)
        run("schedule", shop, *(undo or ["--after-rows", 10**9]))
        model = api.ok("GET", url)
        assert (model["pinned"], bool(model["schedule"])) == (expected, expected)
    link = run("link", shop, "--name", "Budget").strip()
    assert api.get(link).text == run("forecast", "--model", shop)
    run("link", shop, "--revoke", run("list", "links", shop).splitlines()[1].split()[0])
    assert api.get(link).status_code == 401


def test_a_command_that_cannot_work_says_what_would(run, shop, sales):
    without_future = sales(ahead=0).to_csv(index=False)
    assert "--defaults" in run("forecast", "-", "--horizon", 2, "--known", "promo", input=without_future, status=1)
    assert "only with a FILE" in run("forecast", "--model", shop, "--seed", 2, status=1)
    assert ".html" in run("forecast", "--model", shop, "--plot", "chart.png", status=1)
    assert "--horizon" in run("train", "nobody", status=1)
    assert "--force" in run("upload", shop, "-", input=sales(days=5).to_csv(index=False), status=1)


@pytest.mark.parametrize(
    ("flags", "mention"),
    [([], "--horizon"), (["--horizon", 2, "--memory-budget", "lots"], "--memory-budget"), (["--horizon", 2], "soon")],
)
def test_a_mistake_gets_a_message_and_no_output(tempocast, flags, mention):
    result = tempocast("forecast", "-", *flags, input="ds,y\n2024-01-01,1\nsoon,2\n2024-01-03,3\n2024-01-04,3\n")
    assert (result.returncode > 0, result.stdout) == (True, "")
    assert mention in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("module", "slow"),
    [("cli", {"numpy", "pydantic", "rich", "sqlalchemy"}), ("api.app", {"torch", "numba", "celery"})],
)
def test_slow_libraries_are_imported_only_on_need(module, slow):
    code = f"import sys, tempocast.service.{module}; print(*sys.modules)"
    assert not slow & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
