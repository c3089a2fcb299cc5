"""The commands that need no server: the result on standard output, and all else on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.filesize import decimal
from rich.progress import Progress

from tempocast.models import memory
from tempocast.models.card import Card
from tempocast.models.errors import ModelError
from tempocast.models.settings import DATES, ModelSettings
from tempocast.service.cli.options import fail, from_flags, load_settings
from tempocast.service.errors import ServiceError
from tempocast.service.forecasting import local, plans, standings
from tempocast.service.forecasting.outcome import Quantiles
from tempocast.service.forecasting.plans import Sketch
from tempocast.service.forecasting.standings import Design, Standing
from tempocast.service.forecasting.views import as_table
from tempocast.service.ingest import export
from tempocast.service.ingest.errors import IngestError
from tempocast.service.ingest.options import ReadOptions
from tempocast.service.ingest.reading import read
from tempocast.service.ingest.upload import Report, Upload

MOST_SKIPPED = 10

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def forecast(
    file: Path, options: ReadOptions, settings: ModelSettings, quantiles: str | None, *, common_origin: bool
) -> None:
    levels = from_flags(Quantiles, {"quantiles": quantiles}).levels
    with _refusals():
        upload = _read(file, options, settings)
        with _progress(f"Training {settings.architecture}") as progress:
            card, outcome = local.forecast(upload, settings, progress, common_origin=common_origin)
    _tell_model(card, len(upload.ids))
    for skip in outcome.skipped[:MOST_SKIPPED]:
        console.print(f"Skipped {skip.unique_id!r}: {skip.reason}.")
    if len(outcome.skipped) > MOST_SKIPPED:
        console.print(f"Skipped {len(outcome.skipped) - MOST_SKIPPED} more series.")
    sys.stdout.buffer.writelines(export.csv_chunks(outcome.tables(levels)))


def plan(file: Path | None, options: ReadOptions, settings: ModelSettings, flags: dict[str, str | None]) -> None:
    sketch = from_flags(Sketch, flags)
    if (file and sketch.history) or not (file or sketch.freq):
        fail("Give either a FILE, or --freq with any of --history and --covariates.")
    with _refusals():
        if file:
            planned = local.plan(_read(file, options, settings), settings, sketch.series)
        else:
            planned = plans.of_sketch(settings, sketch)
    print(planned.model_dump_json(indent=2))


def compare(
    file: Path, options: ReadOptions, settings: ModelSettings, flags: dict[str, str | None], plot: Path | None
) -> None:
    design = from_flags(Design, flags)
    if plot and not (plot.suffix == ".html" and plot.parent.is_dir()):
        fail("--plot names an .html file in a folder that exists.")
    with _refusals():
        upload = _read(file, options, settings)
        with _progress(f"Comparing {', '.join(design.architectures)}") as progress:
            rows = local.compare(upload, settings, design, progress)
        sys.stdout.buffer.writelines(export.csv_chunks([as_table(rows, Standing)]))
        if plot:
            plot.write_text(standings.plot(rows, design.basis), encoding="utf-8")


def _read(file: Path, options: ReadOptions, settings: ModelSettings) -> Upload:
    """Columns that the settings name are covariates, so they cannot be mistaken for the target or an id."""
    flags = [name for name in settings.exclude if not DATES.fullmatch(name)]
    covariates = ",".join(dict.fromkeys(filter(None, [options.covariates, *settings.known, *flags])))
    source = sys.stdin.buffer.read() if str(file) == "-" else file if file.is_file() else file.read_bytes()
    upload = read(source, options.model_copy(update={"covariates": covariates or None}), load_settings().limits)
    _tell_reading(upload.report)
    return upload


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except IngestError as error:
        option = error.fields.get("option")
        flag = "known or --covariates" if option == "covariates" else str(option).replace("_", "-")
        fail(f"{error} The flag is --{flag}." if option else str(error))
    except (ModelError, ServiceError, OSError) as error:
        fail(str(error))


@contextmanager
def _progress(title: str) -> Iterator[Callable[[float], None]]:
    with Progress(console=console, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=1)
        yield lambda done: bar.update(task, completed=done)
        bar.update(task, completed=1)


def _tell_reading(report: Report) -> None:
    roles = {"time": report.time, "id": report.id, "target": report.target, "covariates": list(report.covariates)}
    console.print(
        f"Read {report.series} series at frequency {report.freq}, {report.first} to {report.last}: "
        f"{report.values} values, {report.gaps} gaps."
    )
    console.print("; ".join(f"{role}: {', '.join(columns)}" for role, columns in roles.items() if columns))
    for line in [*(f"Left out {each.what}: {each.reason}" for each in report.left_out), *report.notes]:
        console.print(line)


def _tell_model(card: Card, series: int) -> None:
    if scores := card.scores:
        console.print(
            f"On held-out rows: quantile loss {scores.sql:.3f} (seasonal naive {scores.seasonal_naive.sql:.3f}), "
            f"MASE {scores.mase:.3f}; the 80% interval covered {scores.coverage:.0%}."
        )
    for note in card.notes:
        console.print(note)
    used = memory.report(card.blueprint, series)
    field = f"receptive field {used.receptive_field} ({used.receptive_field_span}), " if used.receptive_field else ""
    console.print(
        f"Memory: {field}weights {decimal(used.weights_bytes)}, state {decimal(used.state_bytes)} a series, "
        f"peak {decimal(used.peak_bytes)}, total {decimal(used.total_bytes)}."
    )
