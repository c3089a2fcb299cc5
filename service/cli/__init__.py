"""The command line. Each command imports what it needs when it runs, which keeps `--help` quick."""

import runpy
import sys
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
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, allow_dash=True, help="- is standard input.")],
    quantiles: Annotated[str | None, typer.Option(help="Levels, such as 0.05,0.5,0.95.")] = None,
    origin: Annotated[str, typer.Option(metavar="own|common", help="Each series' last value, or the file's.")] = "own",
    **flags: str | None,
) -> None:
    """Train on a file and write its forecast as CSV, with no server."""
    settings, options = from_flags(ModelSettings, flags), from_flags(ReadOptions, flags)
    if origin not in ("own", "common"):
        fail("--origin is own or common")
    from tempocast.service.cli import forecasting

    source = sys.stdin.buffer.read() if str(file) == "-" else file if file.is_file() else file.read_bytes()
    forecasting.forecast(source, options, settings, quantiles, common_origin=origin == "common")


@app.command()
def sample() -> None:
    """Write a small made-up sales file as CSV."""
    print("\n".join(sample_data.lines()))
