"""The commands that talk to a server. Tables go to standard output as the server wrote them."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from tempocast.service.cli.options import File, Origin, Quantiles, Series, Url, Version, fail, with_flags

if TYPE_CHECKING:
    from tempocast.client import Client

app = typer.Typer()

Dataset = Annotated[str, typer.Argument(help="The dataset's name.")]
Model = Annotated[str, typer.Argument(help="The model's name.")]
Start = Annotated[str | None, typer.Option("--from", metavar="TIME", help="The first time, such as 2026-03-01.")]
End = Annotated[str | None, typer.Option("--to", metavar="TIME", help="The last time.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would change, and store nothing.")]
Force = Annotated[bool, typer.Option("--force", help="Go ahead where it looks like a mistake.")]
Detail = Annotated[Literal["series", "steps", "forecasts"], typer.Option(help="The table to write.")]


@contextmanager
def connected(url: str | None) -> Iterator["Client"]:
    from tempocast.client import Client, TempocastError

    try:
        with Client(url) as client:
            yield client
    except BrokenPipeError:  # as after `| head`, which typer ends quietly
        raise
    except OSError as error:
        fail(str(error))
    except TempocastError as error:
        hints = [f"The flag is --{option.replace('_', '-')}."] if (option := error.facts.get("option")) else []
        hints += [f"Its choices: {', '.join(map(str, choices))}."] if (choices := error.facts.get("choices")) else []
        hints += ["The key is read from TEMPOCAST_KEY."] if error.status == 401 else []
        fail(" ".join([str(error), *hints]))


def write_forecast(url: str | None, model: str, kind: str, body: dict[str, Any] | None = None, **options: Any) -> None:
    from tempocast.client.connection import route
    from tempocast.service.cli import output

    with connected(url) as client:
        table, skipped = client.connection.forecast(route("models", model, kind), options, body)
    output.skipped(skipped)
    sys.stdout.buffer.write(table.content)


def _write(url: str | None, *parts: object, **options: Any) -> None:
    from tempocast.client.connection import route

    with connected(url) as client:
        sys.stdout.buffer.writelines(client.connection.csv_pages(route(*parts), options))


def _source(file: Path) -> Path | bytes:
    return sys.stdin.buffer.read() if str(file) == "-" else file


def _tell_receipt(receipt: dict[str, Any]) -> None:
    from tempocast.service.cli import output

    output.reading(receipt)
    ending = " Nothing was stored." if receipt["dry_run"] else ""
    output.say(
        "Dataset {dataset}: {added} cells added, {changed} changed, {removed} removed.".format(**receipt) + ending
    )


@with_flags(app, "reading")
def upload(
    dataset: Dataset, file: File, dry_run: DryRun = False, force: Force = False, url: Url = None, **flags: str | None
) -> None:
    """Create or replace a dataset on a server."""
    with connected(url) as client:
        _tell_receipt(client.upload(dataset, _source(file), dry_run=dry_run, force=force, **flags))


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
        _tell_receipt(client.append(dataset, _source(file), **options, **flags))


@app.command()
def export(dataset: Dataset, series: Series = None, url: Url = None) -> None:
    """Write a dataset's rows as CSV."""
    _write(url, "datasets", dataset, "observations", series=series)


@with_flags(app, "settings")
def train(
    model: Model,
    dataset: Annotated[str | None, typer.Option(metavar="NAME", help="The default has the model's name.")] = None,
    wait: Annotated[bool, typer.Option(help="Without waiting, the job's id is written.")] = True,
    url: Url = None,
    **flags: str | None,
) -> None:
    """Train a model on a server.

    With settings it is defined anew, so give all of them. With none, it is trained again as it is defined.
    """
    from tempocast.service.cli import output
    from tempocast.service.cli.flags import settings

    chosen = settings(flags).model_dump(exclude_unset=True) if dataset or any(flags.values()) else None
    with connected(url) as client:
        if chosen:
            job = client.train(model, dataset=dataset, wait=False, **chosen)
        elif model in set(client.models().get("name", ())):
            job = client.retrain(model, wait=False)
        else:
            fail(f"There is no model {model!r} to train again. Give --horizon to define it.")
        if not wait:
            return print(job["id"])
        try:
            made = client.version(model, client.wait(job)["version"])
        except KeyboardInterrupt:
            fail(f"Stopped waiting. The training goes on; `tempocast cancel {job['id']}` ends it.")
    output.model(made["scores"], made["notes"], made["memory"])
    return output.say(f"Version {made['version']} of {model} {'serves' if made['serving'] else 'is stored'}.")


@app.command()
def backtest(
    model: Model,
    windows: Annotated[int | None, typer.Option(help="Origins.  [default: up to 5]")] = None,
    step: Annotated[int | None, typer.Option(help="Periods between them.  [default: the horizon]")] = None,
    detail: Detail = "series",
    url: Url = None,
) -> None:
    """Test a model on the past, beside seasonal naive."""
    from tempocast.client.connection import route
    from tempocast.service.cli import output

    with connected(url) as client:
        job = client.connection.document(
            "POST", route("models", model, "backtests"), body={"windows": windows, "step": step}
        )
        done = client.connection.finish("backtests", job, f"Backtest {job['id']} of {model}")
    output.accuracy(done["result"])
    _write(url, "backtests", job["id"], *{"series": ["series"], "steps": [], "forecasts": ["forecast"]}[detail])


@app.command()
def accuracy(model: Model, version: Version = None, detail: Detail = "series", url: Url = None) -> None:
    """Score the forecasts that were issued."""
    from tempocast.client.connection import route
    from tempocast.service.cli import output

    with connected(url) as client:
        output.accuracy(client.connection.document("GET", route("models", model, "accuracy"), {"version": version}))
    parts = {"series": ["accuracy", "series"], "steps": ["accuracy"], "forecasts": ["issued"]}[detail]
    _write(url, "models", model, *parts, version=version)


@app.command()
def anomalies(
    model: Model,
    coverage: Annotated[float, typer.Option(help="Of the interval.")] = 0.98,
    series: Series = None,
    start: Start = None,
    end: End = None,
    url: Url = None,
) -> None:
    """List the actuals that fell outside their interval."""
    _write(url, "models", model, "anomalies", coverage=coverage, series=series, start=start, end=end)


@app.command()
def template(model: Model, series: Series = None, origin: Origin = "own", url: Url = None) -> None:
    """Write the future rows to fill in."""
    _write(url, "models", model, "future", series=series, origin=origin)


@app.command()
def what_if(
    model: Model,
    column: Annotated[str | None, typer.Option(metavar="NAME", help="The known column to change.")] = None,
    value: Annotated[str | None, typer.Option("--set", metavar="VALUE", help="A number or a category.")] = None,
    add: float | None = None,
    multiply: Annotated[float | None, typer.Option(help="0.9 is 10% down.")] = None,
    steps: Annotated[str | None, typer.Option(metavar="A,B", help="Steps ahead, from 1.  [default: all]")] = None,
    start: Start = None,
    end: End = None,
    future: Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="A filled-in template.")] = None,
    series: Series = None,
    quantiles: Quantiles = None,
    origin: Origin = "own",
    url: Url = None,
) -> None:
    """Forecast with a known column changed, beside the base."""
    from tempocast.client.connection import given
    from tempocast.client.frames import as_json

    change = {"column": column, "set": value, "add": add, "multiply": multiply, "start": start, "end": end}
    change = given(change | {"steps": steps and steps.split(",")})
    if not (change or future):
        fail("Give --column with one of --set, --add and --multiply, or give --future.")
    with connected(url):  # for its handling of errors
        body = {"changes": [change] if change else [], "future": as_json(future)}
    write_forecast(url, model, "scenario", body, series=series, quantiles=quantiles, origin=origin)


@app.command()
def totals(
    model: Model,
    by: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Columns such as store or region.")] = None,
    period: Annotated[str | None, typer.Option(metavar="FREQ", help="Such as W-MON, MS or QS.")] = None,
    series: Series = None,
    url: Url = None,
) -> None:
    """Sum the forecast's means over series and time."""
    write_forecast(url, model, "totals", by=by, period=period, series=series)


COLUMNS = {
    "datasets": "name freq series values first last models",
    "models": "name dataset horizon architecture version pinned scores.sql beats_baseline job.status",
    "jobs": "id kind model status progress waiting_for error",
    "versions": "version serving pinned scores.sql beats_baseline created_at",
    "runs": "created_at outcome version reason",
    "links": "id name history created_at",
}


@app.command("list")
def list_(
    kind: Literal["datasets", "models", "jobs", "versions", "runs", "links"],
    model: Annotated[str | None, typer.Argument(help="Whose versions, scheduled runs, links or jobs.")] = None,
    url: Url = None,
) -> None:
    """List what a server holds."""
    if kind != "jobs" and (model is None) != (kind in ("datasets", "models")):
        fail(f"Write `tempocast list {kind}{'' if model else ' MODEL'}`.")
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
        _tell_serving(client.rollback(model, version))


@app.command()
def pin(
    model: Model,
    version: Version = None,
    off: Annotated[bool, typer.Option("--off", help="Remove the pin.")] = False,
    url: Url = None,
) -> None:
    """Keep a version serving, whatever is trained later."""
    with connected(url) as client:
        _tell_serving(client.unpin(model) if off else client.pin(model, version))


def _tell_serving(model: dict[str, Any]) -> None:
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
    url: Url = None,
) -> None:
    """Delete a dataset or a model."""
    with connected(url) as client:
        if yes or typer.confirm(f"Delete the {kind} {name!r} for good?", abort=True, err=True):
            client.delete_model(name) if kind == "model" else client.delete_dataset(name, force=force)
