"""A real `tempocast serve` on a scratch folder, for the benchmarks that go over HTTP."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

COMMAND = Path(sys.executable).with_name("tempocast")


def _check(response: httpx.Response) -> None:
    if response.is_error:
        raise RuntimeError(f"{response.request.url}: {response.read().decode()}")


@contextmanager
def serve(threads: int | None = None) -> Iterator[tuple[httpx.Client, int]]:
    """A client that raises on errors, and the server's process id."""
    environment = os.environ | ({"OMP_NUM_THREADS": str(threads)} if threads else {})
    with tempfile.TemporaryDirectory() as folder:
        command = [COMMAND, "serve", "--port", "0", "--data", folder]
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as server:
            try:
                url = next(found[1] for line in server.stdout if (found := re.search(r"Serving (\S+),", line)))
                with httpx.Client(
                    base_url=url, timeout=None, trust_env=False, event_hooks={"response": [_check]}
                ) as client:
                    yield client, server.pid
            finally:
                server.terminate()


def finished(client: httpx.Client, kind: str, started: httpx.Response) -> dict[str, Any]:
    """A job or a comparison, once it has succeeded."""
    work = started.json()
    while work["status"] in ("queued", "running"):
        work = client.get(f"/v1/{kind}/{work['id']}", params={"wait": 60}).json()
    if work["status"] != "succeeded":
        raise RuntimeError(work["error"])
    return work


def train(client: httpx.Client, name: str, **settings: object) -> None:
    finished(client, "jobs", client.put(f"/v1/models/{name}", json={"dataset": name} | settings))
