from collections.abc import Sequence
from typing import ClassVar

from tempocast.service.ingest.options import Limits


class IngestError(ValueError):
    """Data that cannot be read. The message names the cause, the place and the remedy."""

    status: ClassVar[int] = 422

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
        super().__init__(message)
        given = {"line": line, "column": column, "value": value, "option": option, "choices": choices}
        self.fields: dict[str, object] = {name: field for name, field in given.items() if field is not None}


class TooLargeError(IngestError):
    status = 413


def check_limit(count: int, limits: Limits, name: str, what: str) -> None:
    """Refuse `count` of `what` when it is past the limit called `name`."""
    limit = getattr(limits, name)
    if count > limit:
        error = TooLargeError if name.endswith("bytes") else IngestError
        remedy = f"Send less, or raise {name} with TEMPOCAST_LIMITS__{name.upper()}."
        raise error(f"Too many {what}: {count:,}, where the limit is {limit:,}. {remedy}")
