"""Requests that schemathesis makes from the OpenAPI document. FUZZ_EXAMPLES and FUZZ_SEED vary the run."""

import os
import subprocess
import sys
from pathlib import Path

# Most requests name things that exist, so that they get past the 404. Nothing waits, since no worker runs.
CONFIG = """
[parameters]
"query.wait" = 0

[[operations]]
include-method = ["GET", "POST", "PUT"]
parameters = { "path.name" = "sales", "path.id" = 1, "body.dataset" = "sales" }
"""


def test_no_request_gets_a_server_error(own_server, sales, tmp_path):
    own_server.environment["TEMPOCAST_MAX_QUEUED_JOBS"] = "100000"
    api = own_server.start()
    api.upload("sales", sales())
    api.train("sales", known=["promo"], channels=4)
    api.ok("POST", "/v1/models/sales/backtests?wait=100", json={"windows": 1})
    api.ok("POST", "/v1/comparisons", json={"dataset": "sales", "horizon": 2, "device": "cuda", "quality": "fast"})
    api.ok("PUT", "/v1/models/sales/schedule", json={"cron": "0 3 1 1 *"})
    own_server.stop()
    api = own_server.start(workers=0)
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    options = {
        "--checks": "not_a_server_error",
        "--phases": "fuzzing",
        "--max-examples": os.environ.get("FUZZ_EXAMPLES", "5"),
        "--seed": os.environ.get("FUZZ_SEED", "1"),
        "--generation-database": "none",
        "--suppress-health-check": "all",
        "--request-timeout": "60",
    }
    command = [Path(sys.executable).with_name("schemathesis"), "run", str(api.base_url.join("/openapi.json"))]
    command += [f"{name}={value}" for name, value in options.items()]
    environment = os.environ | {"NO_PROXY": "127.0.0.1"}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    print(result.stdout)
    assert result.returncode == 0, result.stderr + own_server.log.read_text()
    assert "Traceback" not in own_server.log.read_text()
