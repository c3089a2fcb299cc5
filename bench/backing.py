"""A PostgreSQL, Redis, PgBouncer or nginx of one's own on 127.0.0.1, for tests and benchmarks."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import psycopg
import redis

PATIENCE = 120


def program(name: str) -> str | None:
    """Debian keeps PostgreSQL's server programs off the path, and those in /usr/sbin too unless you are root."""
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), reverse=True)
    return str(debian[0]) if debian else shutil.which(name) or shutil.which(name, path="/usr/sbin")


def missing(names: Iterable[str] = ("initdb", "postgres", "redis-server")) -> list[str]:
    return [name for name in names if not program(name)]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Certificate(NamedTuple):
    file: Path
    key: Path


def certificate(folder: Path) -> Certificate:
    """A self-signed one for 127.0.0.1."""
    made = Certificate(folder / "certificate.pem", folder / "key.pem")
    options = "-x509 -nodes -newkey rsa:2048 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = ["openssl", "req", *options.split(), "-out", made.file, "-keyout", made.key]
    subprocess.run(command, check=True, capture_output=True)
    return made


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
            with suppress(psycopg.OperationalError, redis.ConnectionError, ConnectionError):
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

    def __init__(self, password: str | None = None, tls: Certificate | None = None) -> None:
        super().__init__(password)
        self.tls = tls

    def url(self, database: int = 0) -> str:
        return f"{'rediss' if self.tls else 'redis'}://:{self.password}@127.0.0.1:{self.port}/{database}"

    def client(self, database: int = 0) -> redis.Redis:
        trust = {"ssl_ca_certs": self.tls.file} if self.tls else {}
        return redis.Redis.from_url(self.url(database), retry=None, **trust)

    def start(self) -> None:
        options: list[Any] = ["--bind", "127.0.0.1", "--requirepass", self.password, "--save", ""]
        if self.tls:
            options += ["--port", "0", "--tls-port", str(self.port), "--tls-auth-clients", "no"]
            options += ["--tls-cert-file", self.tls.file, "--tls-key-file", self.tls.key]
        else:
            options += ["--port", str(self.port)]
        with self.client() as client:
            self._run([program("redis-server"), *options], client.ping)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class PgBouncer(_Daemon):
    """In transaction mode, with so few connections that its clients must share them."""

    def __init__(self, postgres: Postgres) -> None:
        super().__init__(postgres.password)
        self.account = postgres.account
        self.folder.chmod(0o755)
        (self.folder / "users").write_text(f'"tempocast" "{self.password}"\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 3\n"
        )

    url = Postgres.url

    def start(self) -> None:
        self._run([program("pgbouncer"), "pgbouncer.ini"], lambda: psycopg.connect(self.url()).close())


class Nginx(_Daemon):
    """A TLS proxy from `location` to `upstream`, set up as docs/operations.md says."""

    def __init__(self, tls: Certificate, location: str, upstream: str) -> None:
        super().__init__()
        self.url = f"https://127.0.0.1:{self.port}"
        kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
        (self.folder / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid pid; events {{}}
            http {{
                access_log off; {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
                server {{
                    listen 127.0.0.1:{self.port} ssl; ssl_certificate {tls.file}; ssl_certificate_key {tls.key};
                    location {location} {{
                        proxy_pass {upstream};
                        proxy_http_version 1.1;
                        proxy_set_header Host $http_host;
                        proxy_set_header X-Forwarded-Proto $scheme;
                        client_max_body_size 0;
                    }}
                }}
            }}""")

    def start(self) -> None:
        command = [program("nginx"), "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]
        self._run(command, lambda: socket.create_connection(("127.0.0.1", self.port)).close())
