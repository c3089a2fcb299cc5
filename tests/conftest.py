import os
import sys
from pathlib import Path

import pytest

# Servers, workers and tests share the cores, and tiny models gain nothing from threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of many processes compiles the source again

sys.path.append(str(Path(__file__).parents[1] / "bench"))  # it starts PostgreSQL, Redis and servers for both


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """With `-n 2 --dist loadgroup`, tests that share a server, or a module's trained models, share a process."""
    for item in items:
        setup = item.callspec.params.get("setup") if hasattr(item, "callspec") else None
        item.add_marker(pytest.mark.xdist_group(setup or item.path.stem))
