"""The error for data that cannot be read, and the check of size limits."""

from collections.abc import Sequence

from tempocast.service.errors import ServiceError, TooLargeError
from tempocast.service.ingest.options import Limits


class IngestError(ServiceError):
    """Data that cannot be read. The message names the cause, the place and the remedy."""

    def __init__(
        self,
        message: str,
        *,
        line: int | None = None,
        column: str | None = None,
        value: str | None = None,
        option: str | None = None,
        choices: Sequence[str] | None = None,
    ) -> None:
        facts = {"line": line, "column": column, "value": value, "option": option, "choices": choices}
        super().__init__(message, **{name: fact for name, fact in facts.items() if fact is not None})


def check_limit(count: int, limits: Limits, name: str, what: str) -> None:
    """Refuse `count` of `what` when it is past the limit called `name`."""
    limit = getattr(limits, name)
    if count > limit:
        error = TooLargeError if name.endswith("bytes") else IngestError
        raise error(f"Too many {what}: {count:,}, where the limit is {limit:,}. {limit_remedy(name)}")


def limit_remedy(name: str) -> str:
    return f"Send less, or raise {name} with TEMPOCAST_LIMITS__{name.upper()}."
