"""`tempocast forecast`: CSV on standard output, and all else on standard error."""

import sys
from pathlib import Path

from rich.console import Console
from rich.filesize import decimal
from rich.progress import Progress

from tempocast.models import memory
from tempocast.models.card import Card
from tempocast.models.errors import ModelError
from tempocast.models.settings import ModelSettings
from tempocast.service.cli.options import fail, from_flags, load_settings
from tempocast.service.errors import ServiceError
from tempocast.service.forecasting import local
from tempocast.service.forecasting.outcome import Quantiles
from tempocast.service.ingest import export
from tempocast.service.ingest.errors import IngestError
from tempocast.service.ingest.options import ReadOptions
from tempocast.service.ingest.reading import read
from tempocast.service.ingest.upload import Report

MOST_SKIPPED = 10

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def forecast(
    source: bytes | Path, options: ReadOptions, settings: ModelSettings, quantiles: str | None, *, common_origin: bool
) -> None:
    levels = from_flags(Quantiles, {"quantiles": quantiles}).levels
    try:
        upload = read(source, options, load_settings().limits)
        _tell_reading(upload.report)
        with Progress(console=console, redirect_stdout=False) as bar:
            task = bar.add_task(f"Training {settings.architecture}", total=1)
            card, outcome = local.forecast(
                upload, settings, lambda done: bar.update(task, completed=done), common_origin=common_origin
            )
            bar.update(task, completed=1)
    except IngestError as error:
        option = error.fields.get("option")
        fail(f"{error} The flag is --{str(option).replace('_', '-')}." if option else str(error))
    except (ModelError, ServiceError) as error:
        fail(str(error))
    _tell_model(card, len(upload.ids))
    for skip in outcome.skipped[:MOST_SKIPPED]:
        console.print(f"Skipped {skip.unique_id!r}: {skip.reason}.")
    if len(outcome.skipped) > MOST_SKIPPED:
        console.print(f"Skipped {len(outcome.skipped) - MOST_SKIPPED} more series.")
    sys.stdout.buffer.writelines(export.csv_chunks(outcome.tables(levels)))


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
