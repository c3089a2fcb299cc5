"""What the commands share. It imports only typer, since `tempocast --help` loads it."""

import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NoReturn

import typer
from typer.core import TyperCommand

from tempocast.service.errors import explain

if TYPE_CHECKING:
    from pydantic import ValidationError

    from tempocast.service.settings import Settings

Command = Callable[..., None]
FlagSet = Literal["settings", "reading"]

FILE = typer.Argument(exists=True, dir_okay=False, allow_dash=True, help="- is standard input.")
File = Annotated[Path, FILE]
Data = Annotated[Path | None, typer.Option(metavar="DIR", help="The SQLite files' folder.  [default: tempocast-data]")]
Url = Annotated[str | None, typer.Option("--url", metavar="URL", help="[default: TEMPOCAST_URL, or port 8000 here]")]
Series = Annotated[list[str] | None, typer.Option(metavar="A,B", help="Ids.  [default: all]")]
Quantiles = Annotated[str | None, typer.Option(metavar="A,B", help="Levels, such as 0.05,0.5,0.95.")]
Origin = Annotated[Literal["own", "common"], typer.Option(help="Each series' last value, or the last of all.")]
Version = Annotated[int | None, typer.Option(metavar="NUMBER", help="One of the model's versions.")]


def fail(message: str) -> NoReturn:
    typer.echo(f"Error: {message}", err=True)
    raise typer.Exit(1)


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


def load_settings(data: Path | None = None) -> "Settings":
    from pydantic import ValidationError

    from tempocast.service.settings import Settings

    if data:
        os.environ["TEMPOCAST_DATA"] = str(data)  # for the workers too
    try:
        return Settings()
    except ValidationError as error:
        fail(sentences(error, lambda field: "TEMPOCAST_" + field.replace(".", "__").upper()))


def sentences(error: "ValidationError", spelled: Callable[[str], str]) -> str:
    named = ((each["field"], each["detail"]) for each in explain(error.errors()))
    return "; ".join(detail if field == "body" else f"{spelled(field)}: {detail}" for field, detail in named)
