"""Log lines, for a person or as JSON, that carry the ids of the request or job at hand and no password."""

import json
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from types import MappingProxyType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tempocast.service.settings import Settings

subject: ContextVar[Mapping[str, object]] = ContextVar("subject", default=MappingProxyType({}))

_PASSWORD = re.compile(r"(://[^:/\s]*:)\S+(?=@)|(\bpassword=)[^\s&]+")


@contextmanager
def about(**facts: object) -> Iterator[None]:
    """Adds `facts` to every line that this thread or task logs meanwhile."""
    token = subject.set({**subject.get(), **facts})
    try:
        yield
    finally:
        subject.reset(token)


def without_passwords(text: str) -> str:
    return _PASSWORD.sub(r"\1\2***", text)


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = f"{record.levelname}: " if record.levelno > logging.INFO else ""
        facts = "".join(f" {name}={value}" for name, value in subject.get().items())
        first, newline, rest = without_passwords(super().format(record)).partition("\n")
        return f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {level}{first}{facts}{newline}{rest}"


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "logger": record.name, "pid": record.process}
        return json.dumps({**line, "message": without_passwords(super().format(record)), **subject.get()}, default=str)


def start(settings: "Settings") -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if settings.log_format == "json" else _Text())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("tempocast").setLevel(logging.INFO)
