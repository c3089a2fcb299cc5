"""The arguments and options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    pass

FlagSet = Literal["settings", "reading"]

FILE = typer.Argument(exists=True, dir_okay=False, allow_dash=True, help="- is standard input.")
File = Annotated[Path, FILE]
Data = Annotated[Path | None, typer.Option(metavar="DIR", help="The SQLite files' folder.  [default: tempocast-data]")]
Url = Annotated[str | None, typer.Option("--url", metavar="URL", help="[default: TEMPOCAST_URL, or port 8000 here]")]
Series = Annotated[list[str] | None, typer.Option(metavar="A,B", help="Ids.  [default: all]")]
Quantiles = Annotated[str | None, typer.Option(metavar="A,B", help="Levels, such as 0.05,0.5,0.95.")]
Origin = Annotated[Literal["own", "common"], typer.Option(help="Each series' last value, or the last of all.")]
Horizon = Annotated[int | None, typer.Option(metavar="NUMBER", help="Fewer steps than the model's.")]
Version = Annotated[int | None, typer.Option(metavar="NUMBER", help="One of the model's versions.")]
Model = Annotated[str, typer.Argument(help="The model's name.")]
Start = Annotated[str | None, typer.Option("--from", metavar="TIME", help="The first time, such as 2026-03-01.")]
End = Annotated[str | None, typer.Option("--to", metavar="TIME", help="The last time.")]
IfMatch = Annotated[str | None, typer.Option(metavar="ETAG", help="Go ahead only if the dataset still has this ETag.")]
