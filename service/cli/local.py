"""The commands that need no server: the result on standard output, and all else on standard error."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
from rich.progress import Progress

from tempocast.models.errors import ModelError
from tempocast.models.settings import DATES, ModelSettings
from tempocast.service import export
from tempocast.service.cli import output
from tempocast.service.cli.environment import load_settings
from tempocast.service.cli.errors import fail
from tempocast.service.cli.flags import Flags, from_flags
from tempocast.service.errors import ServiceError, quoted
from tempocast.service.forecasting import local
from tempocast.service.forecasting.datasets.crud import split_ids
from tempocast.service.forecasting.loaders import uploaded_series
from tempocast.service.forecasting.schemas import as_table
from tempocast.service.forecasting.serving.results import ForecastBatch, QuantileQuery
from tempocast.service.forecasting.sizing import plans
from tempocast.service.forecasting.sizing.leaderboard import ComparisonSpec, LeaderboardRow
from tempocast.service.forecasting.sizing.plans import DataDescription
from tempocast.service.ingest.options import ReadOptions
from tempocast.service.ingest.pipeline import read
from tempocast.service.ingest.result import Upload


def forecast(
    file: Path,
    options: ReadOptions,
    settings: ModelSettings,
    quantiles: str | None,
    series: list[str],
    plot: Path | None,
    *,
    common_origin: bool,
) -> None:
    levels = from_flags(QuantileQuery, {"quantiles": quantiles}).levels
    with _exit_on_error():
        upload = _read(file, options, settings)
        names = split_ids(series, ids := set(upload.ids))
        if unknown := [name for name in names if name not in ids]:
            fail(f"The file has no series {quoted(unknown)}. It has {quoted(upload.ids)}.")
        _check_future(upload, settings)
        with _progress(f"Training {settings.architecture}") as progress:
            card, batch = local.forecast(upload, settings, progress, common_origin=common_origin)
        used = card.memory(len(upload.ids))
        output.model(
            card.scores.model_dump() if card.scores else None, [note.text for note in card.notes], used.model_dump()
        )
        if names:
            batch.arrange(names)
            batch.skipped = [skip for skip in batch.skipped if skip.unique_id in names]
            batch.require_any()
        output.incomplete([dict(each) for each in batch.skipped], [dict(each) for each in batch.shortened.values()])
        if plot:
            _plot(upload, batch, levels, plot)
    sys.stdout.buffer.writelines(export.csv_chunks(batch.tables(levels)))


def _check_future(upload: Upload, settings: ModelSettings) -> None:
    """Fails before training if no series has the future covariates of its first step."""
    names = [column.name for column in upload.schema.columns]
    needed = [name for name in settings.known if name in names and name not in settings.defaults]
    places = [names.index(name) for name in needed]
    series = uploaded_series(upload).values()
    ahead = (
        one.window(one.origin + 1, one.origin + 2).covariates[:, places] for one in series if one.origin is not None
    )
    if needed and all(np.isnan(row).any() for row in ahead):
        example = json.dumps(dict.fromkeys(needed, "last"), ensure_ascii=False)
        fail(
            f"No series has values of {quoted(needed)} for the step after its last target. Add "
            f"rows that hold them and no target, or say what stands in: --defaults '{example}', or numbers."
        )


def _plot(upload: Upload, batch: ForecastBatch, levels: list[float], file: Path) -> None:
    from tempocast.client import charts, frames

    shown = ForecastBatch(batch.signature, dict(islice(batch.served.items(), charts.MOST_SERIES)))
    pasts = {name: rows for name, rows, _ in upload if name in shown.served}
    series = ((name, pasts[name].window(pasts[name].start, origin + 1)) for name, (origin, _) in shown.served.items())
    calendar = upload.schema.calendar
    history = (rows.select(range(3)) for rows in export.observations(calendar, upload.schema.columns, series))
    table = pa.concat_tables([*history, *shown.tables(levels)], promote_options="default")
    table = table.set_column(1, "ds", frames.as_times(table["ds"], lambda: calendar.timezone))
    charts.save(charts.fan_chart(table.to_pandas()), file)


def plan(file: Path | None, flags: Flags) -> None:
    settings, options = from_flags(ModelSettings, flags), from_flags(ReadOptions, flags)
    description = from_flags(DataDescription, flags)
    if (file and description.history) or not (file or description.freq):
        fail("Give either a FILE, or --freq with any of --history and --covariates.")
    with _exit_on_error():
        if file:
            planned = local.plan(_read(file, options, settings), settings, description.series)
        else:
            planned = plans.for_description(settings, description)
    print(planned.model_dump_json(indent=2))


def compare(file: Path, flags: Flags, plot: Path | None) -> None:
    settings, options = from_flags(ModelSettings, flags), from_flags(ReadOptions, flags)
    spec = from_flags(ComparisonSpec, flags)
    with _exit_on_error():
        upload = _read(file, options, settings)
        with _progress(f"Comparing {', '.join(spec.architectures)}") as progress:
            rows = local.compare(upload, settings, spec, progress)
        sys.stdout.buffer.writelines(export.csv_chunks([as_table(rows, LeaderboardRow)]))
        if plot:
            from tempocast.client import charts

            charts.save(charts.pareto_chart([dict(row) for row in rows], spec.basis), plot)


def _read(file: Path, options: ReadOptions, settings: ModelSettings) -> Upload:
    """Columns that the settings name are covariates, so they cannot be mistaken for the target or an id."""
    flags = [name for name in settings.exclude if not DATES.fullmatch(name)]
    covariates = ",".join(dict.fromkeys(filter(None, [options.covariates, *settings.known, *flags])))
    source = sys.stdin.buffer.read() if str(file) == "-" else file if file.is_file() else file.read_bytes()
    upload = read(source, options.model_copy(update={"covariates": covariates or None}), load_settings().limits)
    output.reading(upload.report.model_dump())
    return upload


@contextmanager
def _exit_on_error() -> Iterator[None]:
    try:
        yield
    except ServiceError as error:
        option = error.facts.get("option")
        flag = "known or --covariates" if option == "covariates" else str(option).replace("_", "-")
        fail(f"{error} The flag is --{flag}." if option else str(error))
    except (ModelError, OSError) as error:
        fail(str(error))


@contextmanager
def _progress(title: str) -> Iterator[Callable[[float], None]]:
    with Progress(console=output.console, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=1)
        yield lambda done: bar.update(task, completed=done)
        bar.update(task, completed=1)
