"""The manual's examples, as written but for their names, the server's address and a quicker training."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

DOCS = Path(__file__).parents[2] / "docs"
QUICKER = {
    "horizon=8": 'horizon=8, quality="fast"',
    "--horizon 8": "--horizon 8 --quality fast",
    '"horizon": 8': '"horizon": 8, "quality": "fast"',
}
STRICT = """set -euo pipefail; curl() { command curl --fail-with-body --silent --noproxy '*' "$@"; echo; }\n"""


@pytest.fixture
def examples(api, name, tempocast, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TEMPOCAST_URL", str(api.base_url))
    monkeypatch.setenv("PATH", str(Path(tempocast.command).parent), prepend=os.pathsep)
    Path(f"{name}.csv").write_text(tempocast("sample").stdout)

    def of(page, language):
        blocks = re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)
        assert blocks
        code = re.sub(r"\b(sales|bakery)\b", name, "".join(blocks))
        for old, new in (QUICKER | {"localhost:8000": api.base_url.netloc.decode()}).items():
            code = code.replace(old, new)
        assert ":8000" not in code
        return code

    yield of
    api.delete(f"/v1/datasets/{name}?force=true")


def shell(script):
    result = subprocess.run(["bash", "-c", STRICT + script], capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr + result.stdout[-1000:]
    return result.stdout


def test_the_python_examples(examples, api, name):
    made = {}
    exec(examples("client.md", "python"), made)
    assert made["forecast"].shape == (3 * 8, 12)
    assert made["test"].forecasts().y.count() == made["test"].overall["values"] == made["test"].by_step["values"].sum()
    assert list(made["client"].anomalies(name).query("y == 40").unique_id) == ["coffee"]
    model = api.ok("GET", f"/v1/models/{name}")
    assert (model["version"], model["holidays"], model["schedule"]["cron"]) == (1, "auto", "0 3 * * MON")
    assert api.ok("GET", f"/v1/models/{name}/versions/2")["settings"]["holidays"] == "DE"  # which was rolled back


@pytest.mark.thorough
def test_the_what_if_examples_find_the_samples_promotion_effect(examples, name):
    made = {}
    code, later, _ = examples("client.md", "python").partition("# How much in all?")
    assert later
    exec(code, made)
    # In the sample a promotion adds 40%, and coffee sells 242 without one in the third week ahead.
    assert list(made["promoted"].difference) == pytest.approx([0, 0, 0.4 * 242, 0, 0, 0, 0, 0], rel=0.25)
    planned = made["client"].template(name).promo
    assert planned.any()
    assert list(np.sign(made["never"].difference)) == list(-planned)


def test_the_shell_examples(examples):
    output = shell(examples("client.md", "sh"))
    assert all(header in output for header in ("base,difference", "members,left_out", "beats_baseline"))
    assert len(Path("forecast.csv").read_text().splitlines()) == 1 + 3 * 8
    assert len(Path("worst-first.csv").read_text().splitlines()) == 1 + 3
    assert ['"text":"bread"' in Path(chart).read_text() for chart in ("forecast.html", "coffee.html")] == [True, False]


def test_the_curl_examples(examples, api):
    assert "\ncoffee,2025-12-29," in shell(examples("../README.md", "sh"))
    backtest = api.ok("GET", "/v1/jobs")["items"][0]["id"] + 1
    output = shell(examples("planning.md", "sh").replace("/backtests/2/", f"/backtests/{backtest}/"))
    assert all(word in output for word in ("seasonal_naive", "difference", "left_out"))
    assert "\ncoffee,2025-01-06," in shell(examples("dashboards.md", "sh"))
    assert '"outcome"' in shell(examples("retraining.md", "sh"))
