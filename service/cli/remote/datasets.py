"""The commands that upload, append and export rows."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from tempocast.service.cli.lazy_flags import with_flags
from tempocast.service.cli.options import File, Series, Url
from tempocast.service.cli.remote.connection import connected, write_table

if TYPE_CHECKING:
    pass

app = typer.Typer()

Dataset = Annotated[str, typer.Argument(help="The dataset's name.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would change, and store nothing.")]
Force = Annotated[bool, typer.Option("--force", help="Go ahead where it looks like a mistake.")]


def _source(file: Path) -> Path | bytes:
    return sys.stdin.buffer.read() if str(file) == "-" else file


def _print_result(result: dict[str, Any]) -> None:
    from tempocast.service.cli import output

    output.reading(result)
    ending = " Nothing was stored." if result["dry_run"] else ""
    output.say(
        "Dataset {dataset}: {added} cells added, {changed} changed, {removed} removed.".format(**result) + ending
    )


@with_flags(app, "reading")
def upload(
    dataset: Dataset, file: File, dry_run: DryRun = False, force: Force = False, url: Url = None, **flags: str | None
) -> None:
    """Create or replace a dataset on a server."""
    with connected(url) as client:
        _print_result(client.upload(dataset, _source(file), dry_run=dry_run, force=force, **flags))


@with_flags(app, "reading")
def append(
    dataset: Dataset,
    file: File,
    mode: Annotated[Literal["replace", "add"] | None, typer.Option(help="For sums, where a period has one.")] = None,
    idempotency_key: Annotated[str | None, typer.Option(metavar="TEXT", help="A file with a key counts once.")] = None,
    dry_run: DryRun = False,
    force: Force = False,
    url: Url = None,
    **flags: str | None,
) -> None:
    """Add or correct rows of a dataset."""
    options = {"mode": mode, "idempotency_key": idempotency_key, "dry_run": dry_run, "force": force}
    with connected(url) as client:
        _print_result(client.append(dataset, _source(file), **options, **flags))


@app.command()
def export(dataset: Dataset, series: Series = None, url: Url = None) -> None:
    """Write a dataset's rows as CSV."""
    write_table(url, "datasets", dataset, "observations", series=series)
