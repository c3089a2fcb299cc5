"""The command line. Each command imports what it needs when it runs, which keeps `--help` quick."""

import runpy
from pathlib import Path
from typing import Annotated

import typer

from tempocast.service import sample as sample_data
from tempocast.service.cli import backups, keys, options, remote
from tempocast.service.cli.environment import load_settings
from tempocast.service.cli.errors import fail
from tempocast.service.cli.lazy_flags import with_flags
from tempocast.service.cli.options import FILE, Data, File
from tempocast.service.cli.remote.connection import connected, write_forecast

app = typer.Typer(
    help="Forecast time series with TCN and recurrent models, and see the memory that each needs.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.add_typer(remote.app)
app.add_typer(keys.app, name="keys")
app.add_typer(backups.app)


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    data: Data = None,
    workers: Annotated[int, typer.Option(min=0, help="Worker processes to keep beside the API.")] = 1,
) -> None:
    """Run the API, a worker and the scheduler."""
    from tempocast.service.cli import server

    server.serve(load_settings(data), host, port, workers)


@app.command()
def worker(data: Data = None) -> None:
    """Run one more worker."""
    from tempocast.service.processes import WORKER_MODULE

    load_settings(data)
    runpy.run_module(WORKER_MODULE, run_name="__main__")


@app.command()
def migrate(data: Data = None) -> None:
    """Bring the database's tables up to date. `serve` and `worker` do this too."""
    from tempocast.service.cli import server

    server.prepare(load_settings(data))


@with_flags(app, "settings", "reading")
def forecast(
    file: Annotated[Path | None, FILE] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="In place of a file: a server's model.")] = None,
    series: options.Series = None,
    quantiles: options.Quantiles = None,
    origin: options.Origin = "own",
    plot: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Save a chart of up to 12 series.")] = None,
    version: options.Version = None,
    url: options.Url = None,
    **flags: str | None,
) -> None:
    """Write a forecast as CSV: of a file, or by --model.

    FILE --horizon H trains a model and keeps nothing, so it needs no server.
    """
    from tempocast.service.cli.flags import reading, settings, spelled

    _check_plot(plot)
    if (file is None) == (model is None):
        fail("Give either a FILE and --horizon, or the --model to fetch from a server.")
    horizon = flags.pop("horizon", None) if model else None
    inapplicable = flags if model else {"version": version, "url": url}
    if stray := [spelled(name) for name, value in inapplicable.items() if value is not None]:
        fail(f"{', '.join(stray)} can be given only with {'a FILE' if model else '--model'}.")
    if model:
        selection = {"series": series, "quantiles": quantiles, "origin": origin, "version": version, "horizon": horizon}
        write_forecast(url, model, "forecast", None, **selection)
        if plot:
            with connected(url) as client:
                client.plot(model, plot, **selection)
    elif file:
        chosen = reading(flags), settings(flags)
        from tempocast.service.cli import local

        local.forecast(file, *chosen, quantiles, series or [], plot, common_origin=origin == "common")


def _check_plot(plot: Path | None) -> None:
    if plot and not (plot.suffix == ".html" and plot.parent.is_dir() and not plot.is_dir()):
        fail("--plot names an .html file in a folder that exists. The page has a button that saves a PNG.")


@with_flags(app, "settings", "reading")
def plan(
    file: Annotated[Path | None, FILE] = None,
    series: Annotated[str | None, typer.Option(metavar="NUMBER", help="The default is the file's, or 1.")] = None,
    history: Annotated[str | None, typer.Option(metavar="NUMBER", help="Without a file: steps in a series.")] = None,
    **flags: str | None,
) -> None:
    """Write a model's shape and memory, without training.

    As JSON, for a file or for data of a given --freq. It needs no server.
    """
    from tempocast.service.cli import local

    local.plan(file, flags | {"series": series, "history": history})


@with_flags(app, "settings", "reading")
def compare(
    file: File,
    architectures: Annotated[str | None, typer.Option(metavar="A,B", help="[default: tcn,lstm,gru,hybrid]")] = None,
    basis: Annotated[str, typer.Option(metavar="state|memory|parameters", help="What is equal.")] = "state",
    sizes: Annotated[str | None, typer.Option(metavar="A,B", help="Such as 4KB,16KB. By default, three.")] = None,
    seeds: Annotated[str | None, typer.Option(metavar="NUMBER", help="Trainings of each entry.  [default: 3]")] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Save error against size.")] = None,
    **flags: str | None,
) -> None:
    """Train architectures at equal size on a file.

    Their errors and memory are written as CSV. It needs no server.
    """
    from tempocast.service.cli import local

    _check_plot(plot)
    spec = {"architectures": architectures, "basis": basis, "sizes": sizes, "seeds": seeds}
    local.compare(file, flags | spec, plot)


@app.command()
def sample() -> None:
    """Write a small made-up sales file as CSV."""
    print("\n".join(sample_data.lines()))
