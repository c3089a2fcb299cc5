"""The commands that measure accuracy: backtests, issued forecasts and anomalies."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tempocast.service.cli.options import End, Model, Series, Start, Url, Version
from tempocast.service.cli.remote.connection import connected, write_table

if TYPE_CHECKING:
    pass

app = typer.Typer()

Detail = Annotated[Literal["series", "steps", "forecasts"], typer.Option(help="The table to write.")]


@app.command()
def backtest(
    model: Model,
    windows: Annotated[int | None, typer.Option(help="Origins.  [default: up to 5]")] = None,
    step: Annotated[int | None, typer.Option(help="Periods between them.  [default: the horizon]")] = None,
    detail: Detail = "series",
    url: Url = None,
) -> None:
    """Test a model on the past, beside seasonal naive."""
    from tempocast.service.cli import output

    with connected(url) as client:
        job = client.connection.backtest(model, windows, step)
    output.accuracy(job["result"])
    write_table(url, "backtests", job["id"], *{"series": ["series"], "steps": [], "forecasts": ["forecast"]}[detail])


@app.command()
def accuracy(model: Model, version: Version = None, detail: Detail = "series", url: Url = None) -> None:
    """Score the forecasts that were issued."""
    from tempocast.client.connection import route
    from tempocast.service.cli import output

    with connected(url) as client:
        output.accuracy(client.connection.document("GET", route("models", model, "accuracy"), {"version": version}))
    parts = {"series": ["accuracy", "series"], "steps": ["accuracy"], "forecasts": ["issued"]}[detail]
    write_table(url, "models", model, *parts, version=version)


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
    write_table(url, "models", model, "anomalies", coverage=coverage, series=series, start=start, end=end)
