"""A PostgreSQL and a Redis of one's own on 127.0.0.1, for tests and benchmarks. Each can be killed and restarted."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import psycopg
import redis

PATIENCE = 120


def program(name: str) -> str | None:
    """Debian keeps PostgreSQL's server programs off the path."""
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), reverse=True)
    return str(debian[0]) if debian else shutil.which(name)


def missing() -> list[str]:
    return [name for name in ("initdb", "postgres", "redis-server") if not program(name)]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class _Daemon:
    process: subprocess.Popen[bytes]

    def __init__(self, password: str | None = None) -> None:
        self.port, self.password = free_port(), password or secrets.token_hex(12)
        self.folder = Path(tempfile.mkdtemp(prefix="tempocast-"))
        self.account: dict[str, Any] = {}

    def start(self) -> None:
        raise NotImplementedError

    def _run(self, command: list[Any], answer: Callable[[], object]) -> None:
        log, deadline = self.folder / "log", time.monotonic() + PATIENCE
        with log.open("a") as file:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=file, stderr=file, **self.account)
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(psycopg.OperationalError, redis.ConnectionError):
                answer()
                return
            time.sleep(0.05)
        raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()[-2000:]}")

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.process.send_signal(signal.SIGINT)
        self.process.wait(PATIENCE)
        shutil.rmtree(self.folder)


class Postgres(_Daemon):
    def __init__(self, password: str | None = None) -> None:
        super().__init__(password)
        (self.folder / "password").write_text(self.password)
        if os.geteuid() == 0:  # which PostgreSQL refuses to be
            self.account = {"user": "nobody"}
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, "nobody")
        options = "-D data -U tempocast -A scram-sha-256 --pwfile password -E UTF8 --locale C --no-sync"
        collation = "--locale-provider icu --icu-locale en-US"  # as most have it, and unlike SQLite's
        command = [program("initdb"), *options.split(), *collation.split()]
        subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **self.account)

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://tempocast:{self.password}@127.0.0.1:{self.port}/{database}"

    def start(self) -> None:
        command = [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        self._run(command, lambda: self.execute("SELECT 1"))

    def execute(self, statement: str) -> None:
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(statement)

    def kill(self) -> None:
        """With its children, which would otherwise finish their transactions."""
        self.process.send_signal(signal.SIGSTOP)
        children = subprocess.run(["pgrep", "-P", str(self.process.pid)], capture_output=True).stdout.split()
        for child in children:
            with suppress(ProcessLookupError):
                os.kill(int(child), signal.SIGKILL)
        self.process.kill()
        self.process.wait()
        time.sleep(0.5)  # it does not start while a dying child holds its shared memory

    @contextmanager
    def database(self) -> Iterator[str]:
        """The URL of an empty one."""
        name = f"t{secrets.token_hex(6)}"
        self.execute(f"CREATE DATABASE {name}")
        yield self.url(name)
        self.execute(f"DROP DATABASE {name} WITH (FORCE)")


class Redis(_Daemon):
    """It saves nothing, so it starts empty every time."""

    def url(self, database: int = 0) -> str:
        return f"redis://:{self.password}@127.0.0.1:{self.port}/{database}"

    def start(self) -> None:
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--requirepass", self.password, "--save", ""]
        with redis.Redis.from_url(self.url(), retry=None) as client:
            self._run([program("redis-server"), *options], client.ping)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
