"""The commands for what-if scenarios, their template, and totals."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tempocast.service.cli.errors import fail
from tempocast.service.cli.options import End, Horizon, Model, Origin, Quantiles, Series, Start, Url
from tempocast.service.cli.remote.connection import connected, write_forecast, write_table

if TYPE_CHECKING:
    pass

app = typer.Typer()


@app.command()
def template(
    model: Model, series: Series = None, origin: Origin = "own", horizon: Horizon = None, url: Url = None
) -> None:
    """Write the future rows to fill in."""
    write_table(url, "models", model, "future", series=series, origin=origin, horizon=horizon)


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
    horizon: Horizon = None,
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
    write_forecast(url, model, "scenario", body, series=series, quantiles=quantiles, origin=origin, horizon=horizon)


@app.command()
def totals(
    model: Model,
    by: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Columns such as store or region.")] = None,
    period: Annotated[str | None, typer.Option(metavar="FREQ", help="Such as W-MON, MS or QS.")] = None,
    series: Series = None,
    horizon: Horizon = None,
    url: Url = None,
) -> None:
    """Sum the forecast's means over series and time."""
    write_forecast(url, model, "totals", by=by, period=period, series=series, horizon=horizon)
