"""The routes that help a user who asked for something that does not exist."""

from tempocast.service.store.errors import MissingRowError, RowKind

_HINTS: dict[RowKind, str] = {
    "dataset": "PUT /v1/datasets/{name} makes one; GET /v1/datasets lists them.",
    "model": "PUT /v1/models/{name} makes one; GET /v1/models lists them.",
    "job": "GET /v1/jobs lists them.",
    "comparison": "GET /v1/comparisons lists them.",
    "version": "GET /v1/models/{name}/versions lists them.",
    "schedule": "PUT /v1/models/{name}/schedule sets one.",
}


def with_hint(error: Exception) -> str:
    """The message of an error, as a response or a failed job shows it."""
    if isinstance(error, MissingRowError):
        return f"{error} {_HINTS[error.kind].format(name=error.name)}"
    return str(error)
