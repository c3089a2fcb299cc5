"""The commands that upload, append, export and remove rows, and undo those writes."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from tempocast.service.cli.errors import fail
from tempocast.service.cli.lazy_flags import with_flags
from tempocast.service.cli.options import End, File, IfMatch, Series, Start, Url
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

    if "format" in result:
        output.reading(result)
    for label, field in (("New series", "new_series"), ("Removed series", "removed_series")):
        if ids := result.get(field):
            more = result[f"{field}_count"] - len(ids)
            output.say(f"{label}: {', '.join(map(repr, ids))}{f' and {more} more' if more else ''}.")
    if undone := result.get("undone"):
        output.say(f"The latest write: the {undone['kind']} of {undone['created_at']}.", *result["notes"], sep="\n")
    ending = " Nothing was stored." if result["dry_run"] else ""
    ending += f" The ETag is {result['etag']}." if result["dry_run"] and result["etag"] else ""
    output.say(
        "Dataset {dataset}: {added} cells added, {changed} changed, {removed} removed.".format(**result) + ending
    )


@with_flags(app, "reading")
def upload(
    dataset: Dataset,
    file: File,
    dry_run: DryRun = False,
    force: Force = False,
    if_match: IfMatch = None,
    url: Url = None,
    **flags: str | None,
) -> None:
    """Create or replace a dataset on a server."""
    with connected(url) as client:
        _print_result(client.upload(dataset, _source(file), dry_run=dry_run, force=force, if_match=if_match, **flags))


@with_flags(app, "reading")
def append(
    dataset: Dataset,
    file: File,
    mode: Annotated[Literal["replace", "add"] | None, typer.Option(help="For sums, where a period has one.")] = None,
    idempotency_key: Annotated[str | None, typer.Option(metavar="TEXT", help="A file with a key counts once.")] = None,
    complete: Annotated[bool, typer.Option("--complete", help="For sums: series without rows get zeros.")] = False,
    dry_run: DryRun = False,
    force: Force = False,
    if_match: IfMatch = None,
    url: Url = None,
    **flags: str | None,
) -> None:
    """Add or correct rows of a dataset."""
    options = {"mode": mode, "idempotency_key": idempotency_key, "dry_run": dry_run, "force": force}
    with connected(url) as client:
        _print_result(client.append(dataset, _source(file), complete=complete, if_match=if_match, **options, **flags))


@app.command()
def export(dataset: Dataset, series: Series = None, url: Url = None) -> None:
    """Write a dataset's rows as CSV."""
    write_table(url, "datasets", dataset, "observations", series=series)


@app.command()
def remove(
    dataset: Dataset,
    series: Series = None,
    start: Start = None,
    end: End = None,
    dry_run: DryRun = False,
    if_match: IfMatch = None,
    url: Url = None,
) -> None:
    """Remove series or a range of times from a dataset."""
    options = {"series": series, "dry_run": dry_run, "if_match": if_match}
    with connected(url) as client:
        if start is not None or end is not None:
            _print_result(client.delete_observations(dataset, start=start, end=end, **options))
        elif series:
            _print_result(client.delete_series(dataset, series, dry_run=dry_run, if_match=if_match))
        else:
            fail("Say what to remove, with --series, --from or --to.")


@app.command()
def undo(
    dataset: Dataset, dry_run: DryRun = False, force: Force = False, if_match: IfMatch = None, url: Url = None
) -> None:
    """Take back a dataset's latest write."""
    with connected(url) as client:
        _print_result(client.undo(dataset, dry_run=dry_run, force=force, if_match=if_match))
