"""Ending a command with an error message."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

import typer

from tempocast.service.errors import explain

if TYPE_CHECKING:
    from pydantic import ValidationError


def fail(message: str) -> NoReturn:
    typer.echo(f"Error: {message}", err=True)
    raise typer.Exit(1)


def validation_message(error: "ValidationError", spelled: Callable[[str], str]) -> str:
    """Names each field as the user wrote it: `spelled` gives its flag or its environment variable."""
    named = ((each["field"], each["detail"]) for each in explain(error.errors()))
    return "; ".join(detail if field == "body" else f"{spelled(field)}: {detail}" for field, detail in named)
