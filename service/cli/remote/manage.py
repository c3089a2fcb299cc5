"""The commands that list, inspect and manage models, versions, jobs, schedules and links."""

import json
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from tempocast.service.cli.errors import fail
from tempocast.service.cli.options import IfMatch, Model, Url, Version
from tempocast.service.cli.remote.connection import connected

if TYPE_CHECKING:
    pass

app = typer.Typer()

COLUMNS = {
    "datasets": "name freq series values first last models",
    "models": "name dataset horizon architecture version pinned scores.sql beats_baseline job.status",
    "jobs": "id kind model status progress waiting_for error",
    "versions": "version serving pinned scores.sql beats_baseline created_at",
    "runs": "created_at outcome version reason",
    "writes": "revision kind added changed removed created_at",
    "links": "id name history created_at",
}


@app.command("list")
def list_(
    kind: Literal["datasets", "models", "jobs", "versions", "runs", "links", "writes"],
    model: Annotated[
        str | None, typer.Argument(help="Whose versions, scheduled runs, links or jobs; for writes, a dataset.")
    ] = None,
    url: Url = None,
) -> None:
    """List what a server holds."""
    if kind != "jobs" and (model is None) != (kind in ("datasets", "models")):
        owner = " DATASET" if kind == "writes" else " MODEL"
        fail(f"Write `tempocast list {kind}{'' if model else owner}`.")
    with connected(url) as client:
        found = client.jobs(model=model, limit=100) if kind == "jobs" else getattr(client, kind)(*filter(None, [model]))
    if found.empty:
        return typer.echo(f"There are no {kind}.", err=True)
    shown = found.reindex(columns=COLUMNS[kind].split()).convert_dtypes()
    if "created_at" in shown:
        shown["created_at"] = shown["created_at"].dt.strftime("%F %R UTC")
    return print(shown.round(3).astype("string").fillna("-").to_string(index=False))


@app.command()
def show(model: Model, url: Url = None) -> None:
    """Write a model's settings, scores and memory as JSON."""
    with connected(url) as client:
        print(json.dumps(client.model(model), indent=2, ensure_ascii=False))


@app.command()
def cancel(job: int, url: Url = None) -> None:
    """Cancel a job."""
    with connected(url) as client:
        client.cancel(job)


@app.command()
def rollback(model: Model, version: Version = None, url: Url = None) -> None:
    """Serve the version before, or --version."""
    with connected(url) as client:
        _print_serving(client.rollback(model, version))


@app.command()
def pin(
    model: Model,
    version: Version = None,
    off: Annotated[bool, typer.Option("--off", help="Remove the pin.")] = False,
    url: Url = None,
) -> None:
    """Keep a version serving, whatever is trained later."""
    with connected(url) as client:
        _print_serving(client.unpin(model) if off else client.pin(model, version))


def _print_serving(model: dict[str, Any]) -> None:
    typer.echo(
        f"Version {model['version']} of {model['name']} {'is pinned' if model['pinned'] else 'serves'}.", err=True
    )


@app.command()
def schedule(
    model: Model,
    cron: Annotated[str | None, typer.Option(metavar="TEXT", help="Such as '0 3 * * MON'.")] = None,
    timezone: Annotated[str, typer.Option(metavar="ZONE", help="Of --cron.")] = "UTC",
    after_rows: Annotated[int | None, typer.Option(help="Instead of --cron: so many new values.")] = None,
    off: Annotated[bool, typer.Option("--off", help="Remove the schedule.")] = False,
    url: Url = None,
) -> None:
    """Retrain a model by the clock, or as rows arrive."""
    with connected(url) as client:
        if off:
            return client.unschedule(model)
        when = client.schedule(model, cron, timezone=timezone, after_rows=after_rows)["next_run"]
    return typer.echo(f"The next run is {f'at {when}' if when else f'after {after_rows} new values'}.", err=True)


@app.command()
def link(
    model: Model,
    name: Annotated[str, typer.Option(metavar="TEXT", help="A reminder of who has it.")] = "",
    history: Annotated[bool, typer.Option("--history", help="Show past values too.")] = False,
    revoke: Annotated[int | None, typer.Option(metavar="ID", help="Revoke that link instead.")] = None,
    url: Url = None,
) -> None:
    """Write a new read-only URL for a spreadsheet."""
    with connected(url) as client:
        if revoke is None:
            print(client.link(model, name=name, history=history)["url"])
        else:
            client.revoke_link(model, revoke)


@app.command()
def delete(
    kind: Literal["dataset", "model"],
    name: str,
    force: Annotated[bool, typer.Option("--force", help="Delete a dataset's models with it.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    if_match: IfMatch = None,
    url: Url = None,
) -> None:
    """Delete a dataset or a model."""
    if if_match is not None and kind == "model":
        fail("--if-match is for datasets.")
    with connected(url) as client:
        if yes or typer.confirm(f"Delete the {kind} {name!r} for good?", abort=True, err=True):
            client.delete_model(name) if kind == "model" else client.delete_dataset(
                name, force=force, if_match=if_match
            )
