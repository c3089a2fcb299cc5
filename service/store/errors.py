"""The error for a row that does not exist."""

from typing import Literal

from tempocast.service.errors import NotFoundError

RowKind = Literal["dataset", "model", "job", "comparison", "version", "schedule"]


class MissingRowError(NotFoundError):
    """Says what is missing. `forecasting.hints` adds the routes that help, from `kind` and `name`."""

    def __init__(self, kind: RowKind, name: str | int, message: str | None = None) -> None:
        """For a version or a schedule, `name` is that of its model."""
        super().__init__(message or f"There is no {kind} {name!r}.")
        self.kind, self.name = kind, name
