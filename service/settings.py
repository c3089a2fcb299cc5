"""The service's settings, each read from the environment as TEMPOCAST_<NAME>."""

import ipaddress
import re
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, IPvAnyNetwork, SecretStr
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from tempocast.service.ingest.options import Limits


def _split(value: object) -> object:
    return value.replace(",", " ").lower().split() if isinstance(value, str) else value


def _root_path(value: str) -> str:
    root = value.rstrip("/")
    if not re.fullmatch(r"(/\w[\w.~-]*)*", root, re.ASCII):
        raise ValueError("must be a path such as /forecasts, of letters, digits, _ . ~ and -")
    if re.fullmatch(r"/(v1|static|static-offline-docs|docs|health|ready|metrics)", root):
        raise ValueError(f"{root} is one of the server's own paths. Choose another")
    return root


Names = Annotated[frozenset[str], NoDecode, BeforeValidator(_split)]
Networks = Annotated[list[IPvAnyNetwork], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="TEMPOCAST_", env_nested_delimiter="__", env_ignore_empty=True, frozen=True
    )

    data: Path = Path("tempocast-data")
    database_url: str | None = None
    broker_url: str | None = None

    first_key: SecretStr | None = Field(None, min_length=32)
    allowed_hosts: Names = frozenset()
    allowed_origins: Names = frozenset()
    trusted_proxies: Networks = [ipaddress.ip_network("127.0.0.0/8"), ipaddress.ip_network("::1")]
    root_path: Annotated[str, AfterValidator(_root_path)] = ""

    limits: Limits = Limits()
    max_forecast_rows: int = Field(10_000_000, ge=1)
    max_queued_jobs: int = Field(1000, ge=1)
    cache_bytes: ByteSize = ByteSize(2**29)
    spool_bytes: ByteSize = ByteSize(2**32)
    stall_seconds: float = Field(60, ge=1, le=86_400)

    lease_seconds: float = Field(20, ge=1)
    max_attempts: int = Field(3, ge=1)
    keep_versions: int = Field(10, ge=1)
    issued_days: float = Field(400, gt=0)
    issued_bytes: ByteSize = ByteSize(2**30)
    undo_writes: int = Field(100, ge=1)
    undo_days: float = Field(30, gt=0)
    undo_bytes: ByteSize = Field(ByteSize(2**28), gt=0)

    log_format: Literal["text", "json"] = "text"
    log_requests: bool = False
    heartbeat_file: Path | None = None

    @property
    def database(self) -> str:
        return self.database_url or f"sqlite:///{self._file('tempocast.db')}"

    @property
    def broker(self) -> str:
        return self.broker_url or f"sqla+sqlite:///{self._file('broker.db')}"

    def _file(self, name: str) -> Path:
        self.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.data.resolve() / name


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
