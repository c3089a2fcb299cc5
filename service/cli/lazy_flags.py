"""Commands whose flags are built only when they are chosen, so that `tempocast --help` loads no pydantic."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import typer
from typer.core import TyperCommand

from tempocast.service.cli.options import FlagSet

if TYPE_CHECKING:
    pass

Command = Callable[..., None]


def with_flags(app: typer.Typer, *sets: FlagSet) -> Callable[[Command], None]:
    """Adds a command whose `**flags` are a model's settings or the read options. They are made when it is chosen."""

    def add(command: Command) -> None:
        declared = inspect.signature(command)

        class Deferred(TyperCommand):
            def make_context(self, *arguments: Any, **options: Any) -> Any:
                from tempocast.service.cli import flags

                setattr(command, "__signature__", flags.signature(declared, sets))  # noqa: B010
                whole = typer.Typer(add_completion=False, rich_markup_mode=None)
                whole.command()(command)
                return typer.main.get_command(whole).make_context(*arguments, **options)

        app.command(command.__name__, cls=Deferred, help=command.__doc__)(lambda: None)

    return add
