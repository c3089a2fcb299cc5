"""The command line. Each command imports what it needs when it runs, which keeps `--help` quick."""

import runpy
from pathlib import Path
from typing import Annotated

import typer

from tempocast.models.settings import ModelSettings
from tempocast.service import sample as sample_data
from tempocast.service.cli import keys, operations
from tempocast.service.cli.options import fail, flags_of, from_flags, load_settings
from tempocast.service.ingest.options import ReadOptions

app = typer.Typer(
    help="Forecast time series with TCN and recurrent models, and see the memory that each needs.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.add_typer(keys.app, name="keys")
app.add_typer(operations.app)

File = Annotated[Path, typer.Argument(exists=True, dir_okay=False, allow_dash=True, help="- is standard input.")]
Data = Annotated[Path | None, typer.Option(metavar="DIR", help="Where the SQLite files go.  [default: tempocast-data]")]


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    data: Data = None,
    workers: Annotated[int, typer.Option(min=0, help="Worker processes to keep beside the API.")] = 1,
) -> None:
    """Run the API, a worker and the scheduler."""
    from tempocast.service.cli import serving

    serving.serve(load_settings(data), host, port, workers)


@app.command()
def worker(data: Data = None) -> None:
    """Run one more worker."""
    from tempocast.service.processes import WORKER_MODULE

    load_settings(data)
    runpy.run_module(WORKER_MODULE, run_name="__main__")


@app.command()
def migrate(data: Data = None) -> None:
    """Bring the database's tables up to date. `serve` and `worker` do this too."""
    from tempocast.service.cli import serving

    serving.prepare(load_settings(data))


@app.command()
@flags_of(ModelSettings, ReadOptions)
def forecast(
    file: File,
    quantiles: Annotated[str | None, typer.Option(help="Levels, such as 0.05,0.5,0.95.")] = None,
    origin: Annotated[str, typer.Option(metavar="own|common", help="Each series' last value, or the file's.")] = "own",
    **flags: str | None,
) -> None:
    """Train on a file and write its forecast as CSV, with no server."""
    settings, options = from_flags(ModelSettings, flags), from_flags(ReadOptions, flags)
    if origin not in ("own", "common"):
        fail("--origin is own or common")
    from tempocast.service.cli import forecasting

    forecasting.forecast(file, options, settings, quantiles, common_origin=origin == "common")


@app.command()
@flags_of(ModelSettings, ReadOptions)
def plan(
    file: Annotated[Path | None, typer.Argument(exists=True, dir_okay=False, allow_dash=True)] = None,
    series: Annotated[str | None, typer.Option(metavar="NUMBER", help="The default is the file's, or 1.")] = None,
    history: Annotated[str | None, typer.Option(metavar="NUMBER", help="Without a file: steps in a series.")] = None,
    **flags: str | None,
) -> None:
    """Write a model's shape and memory as JSON, without training: for a file, or for data of a given --freq."""
    settings, options = from_flags(ModelSettings, flags), from_flags(ReadOptions, flags)
    from tempocast.service.cli import forecasting

    forecasting.plan(file, options, settings, flags | {"series": series, "history": history})


@app.command()
@flags_of(ModelSettings, ReadOptions)
def compare(
    file: File,
    architectures: Annotated[str | None, typer.Option(metavar="A,B", help="[default: tcn,lstm,gru,hybrid]")] = None,
    basis: Annotated[str, typer.Option(metavar="state|memory|parameters", help="What is equal.")] = "state",
    sizes: Annotated[str | None, typer.Option(metavar="A,B", help="Such as 1KB,4KB. By default, three.")] = None,
    seeds: Annotated[str | None, typer.Option(metavar="NUMBER", help="Trainings of each entry.  [default: 3]")] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Save error against size.")] = None,
    **flags: str | None,
) -> None:
    """Train architectures at equal size, and write their errors and memory as CSV, with no server."""
    settings, options = from_flags(ModelSettings, flags), from_flags(ReadOptions, flags)
    from tempocast.service.cli import forecasting

    design = {"architectures": architectures, "basis": basis, "sizes": sizes, "seeds": seeds}
    forecasting.compare(file, options, settings, design, plot)


@app.command()
def sample() -> None:
    """Write a small made-up sales file as CSV."""
    print("\n".join(sample_data.lines()))
