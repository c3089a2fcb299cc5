import io
import subprocess
import sys

import pandas as pd
import pytest


def test_the_sample_is_forecast_with_no_server_as_the_server_would(api, tempocast, name, tmp_path):
    sample = tempocast("sample").stdout
    assert sample == tempocast("sample").stdout
    (tmp_path / "sales.csv").write_text(sample)
    flags = ["--horizon", 8, "--known", "promo", "--quality", "fast", "--quantiles", "0.05,0.95"]
    result = tempocast("forecast", "sales.csv", *flags, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert all(words in result.stderr for words in ("Read 3 series", "100%", "Memory: receptive field"))
    assert [path.name for path in tmp_path.iterdir()] == ["sales.csv"]

    api.ok("PUT", f"/v1/datasets/{name}", content=sample)
    api.train(name, horizon=8, known=["promo"])
    served = pd.DataFrame(api.forecast(name, quantiles="0.05,0.95")["forecast"])
    assert len(served) == 3 * 8
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(result.stdout)), served, rtol=1e-4)


def test_a_known_column_is_never_taken_for_the_target(tempocast, sales):
    rows = sales(ids=["a"]).drop(columns="unique_id").set_axis(["date", "bread", "level"], axis=1)
    text = rows.assign(level=rows.level + 2.5).to_csv(index=False)
    result = tempocast("plan", "-", "--horizon", 2, "--known", "level", "--defaults", '{"level": "last"}', input=text)
    assert "target: bread; covariates: level" in result.stderr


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
    ("module", "slow"), [("cli", {"numpy", "rich", "sqlalchemy"}), ("api.app", {"torch", "numba", "celery"})]
)
def test_slow_libraries_are_imported_only_on_need(module, slow):
    code = f"import sys, tempocast.service.{module}; print(*sys.modules)"
    assert not slow & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
