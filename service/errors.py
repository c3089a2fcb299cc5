"""The errors that the service reports to its users, and helpers for writing their messages."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

MAX_ERRORS = 10


class ServiceError(Exception):
    """A refused request. The message names the cause and the remedy.

    `status` is the HTTP status, and `facts` become extra members of the RFC 9457 problem document.
    """

    status = 422

    def __init__(self, message: str, **facts: object) -> None:
        super().__init__(message)
        self.facts = facts


class NotFoundError(ServiceError):
    status = 404


class ConflictError(ServiceError):
    status = 409


class PreconditionFailedError(ServiceError):
    status = 412


class TooLargeError(ServiceError):
    status = 413


class BusyError(ServiceError):
    status = 429


class UnavailableError(ServiceError):
    status = 503


def quoted(names: Sequence[str], most: int = 12) -> str:
    """Names in quotes for an error message, cut short if they are many or long."""
    shown = ", ".join(f"'{name if len(name) <= 80 else name[:77] + '...'}'" for name in names[:most])
    return shown + (f" and {len(names) - most} more" if len(names) > most else "")


def cause(error: Exception) -> str:
    """What the database or the system said, in one line and without the statement."""
    return str(getattr(error, "orig", error)).partition("\n")[0]


def explain(errors: Iterable[Mapping[str, Any]]) -> list[dict[str, str]]:
    """The first few of pydantic's validation errors, each as a field and a sentence."""
    return [_explain(error) for error in islice(errors, MAX_ERRORS)]


def _explain(error: Mapping[str, Any]) -> dict[str, str]:
    if error["type"] == "json_invalid":
        return {"field": "body", "detail": f"not valid JSON ({error['ctx']['error']})"}
    field = ".".join(str(part)[:80] for part in error["loc"]) or "body"
    detail = "not a known name; /docs lists them" if error["type"] == "extra_forbidden" else error["msg"]
    return {"field": field, "detail": detail.removeprefix("Value error, ")[:300]}
