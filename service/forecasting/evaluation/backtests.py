"""Rolling backtests. A new model learns from the rows up to the first origin, and then forecasts from each in turn."""

from collections.abc import Generator, Sequence
from statistics import median_high

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection

from tempocast.models.data.calendar import Calendar
from tempocast.models.data.series import Floats
from tempocast.models.errors import DivergedError
from tempocast.models.evaluation.backtest import BacktestForecasts, backtest
from tempocast.models.forecast import DECILES
from tempocast.models.settings import ModelSettings
from tempocast.service.batching import BLOCK_CELLS, batches, blocks
from tempocast.service.errors import ConflictError, NotFoundError, ServiceError, quoted
from tempocast.service.forecasting import loaders, train_job
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.datasets.crud import split_ids
from tempocast.service.forecasting.evaluation import reports
from tempocast.service.forecasting.evaluation.reports import Ranking, SeriesMetrics, Summary, Window
from tempocast.service.forecasting.jobs.leases import Lease
from tempocast.service.forecasting.jobs.queue import Job, queue
from tempocast.service.forecasting.schemas import Page, Paging, page
from tempocast.service.store import backtests, datasets, jobs, models, versions
from tempocast.service.store.rows import JobRow

KEPT = 5  # for each model
USUAL_WINDOWS = 5
TRAINING_SHARE = 0.8  # of the job's progress
COLUMNS = ("mean", *map(str, DECILES), "seasonal_naive")  # stored after the actual


class BacktestSpec(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"windows": 2}]})

    windows: int | None = Field(
        None, ge=1, le=100, description="By default up to 5, within the last third of the data."
    )
    step: int | None = Field(None, ge=1, le=10**6, description="Periods between origins. The default is the horizon.")


class BacktestResult(Summary):
    cutoffs: list[str] = Field(description="The origins. Training saw nothing after the first.")


class BacktestJob(Job):
    """A job, with its result once it has succeeded."""

    windows: int
    step: int
    result: BacktestResult | None


class _Stored(BacktestResult):
    calendar: Calendar
    origins: list[int]


def start(context: Context, name: str, asked: BacktestSpec) -> BacktestJob:
    """With the serving version's settings or, until there is one, the model's."""
    with context.database.read() as connection:
        model = models.get(connection, name)
        source = versions.find(connection, model, model.serving) or model
        stats = loaders.stats(connection, datasets.get(connection, source.dataset))
    horizon = source.settings["horizon"]
    step = asked.step or horizon
    windows = asked.windows or min(max((stats.longest // 3 - horizon) // step + 1, 1), USUAL_WINDOWS)
    if windows > (most := (stats.longest - 2 * horizon - 1) // step + 1):
        remedy = f"`windows` can be at most {most} at this `step`" if most > 0 else "Shorten the horizon"
        raise ServiceError(
            f"Too few of the longest series' {stats.longest} steps would be left to learn from. {remedy}."
        )
    if (rows := stats.series * windows * horizon) > context.settings.max_forecast_rows:
        raise ServiceError(
            f"The backtest would have {rows} rows. Lower `windows`, or raise TEMPOCAST_MAX_FORECAST_ROWS."
        )
    arguments = {"dataset": source.dataset, "settings": source.settings, "windows": windows, "step": step}
    with context.database.write() as connection:
        model = models.get(connection, name, lock=True)
        job = queue(context, connection, "backtest", arguments, "request", model_id=model.id, model=name)
    context.broker.wake()
    return BacktestJob(**dict(job), windows=windows, step=step, result=None)


def get(context: Context, job_id: int) -> BacktestJob:
    with context.database.read() as connection:
        job, text = _job(connection, job_id), jobs.result(connection, job_id)
    result = BacktestResult.model_validate_json(text) if text else None
    return BacktestJob.model_validate(job._asdict() | job.arguments | {"result": result})


def listing(context: Context, name: str, paging: Paging) -> Page[Job]:
    with context.database.read() as connection:
        query = jobs.listing(model_id=models.get(connection, name).id, kind="backtest")
        return page(connection, query, paging, Job.model_validate)


def by_series(context: Context, job_id: int, ranking: Ranking) -> Page[SeriesMetrics]:
    with context.database.read() as connection:
        _finished(connection, job_id)
        _, names, sums = zip(*backtests.error_sums(connection, job_id), strict=True)
    return reports.ranked(names, np.frombuffer(b"".join(sums), "<f8").reshape(len(names), 2, -1), ranking)


def forecasts(context: Context, job_id: int, asked: Sequence[str]) -> Generator[pa.Table, None, None]:
    with context.database.read() as connection:
        result = _finished(connection, job_id)
        numbers = {row.name: row.number for row in backtests.error_sums(connection, job_id)}
        names = split_ids(asked, numbers) or list(numbers)
        if unknown := [name for name in names if name not in numbers]:
            raise NotFoundError(f"Backtest {job_id} has no series {quoted(unknown)}.")
        shape = len(result.origins), len(result.by_step), 1 + len(COLUMNS)
        windows = (
            Window(name, origin, grid[:, 0], grid[:, 1:])
            for some in batches(names, min(1 + BLOCK_CELLS // int(np.prod(shape)), 1000))
            for name, cells in backtests.cells(connection, job_id, [numbers[name] for name in some])
            for origin, grid in zip(result.origins, np.frombuffer(cells, "<f8").reshape(shape), strict=True)
            if not np.isnan(grid[:, 0]).all()
        )
        yield from reports.tables(result.calendar, COLUMNS, windows)


def _job(connection: Connection, job_id: int) -> JobRow:
    job = jobs.get(connection, job_id)
    if job.kind != "backtest" or job.model_id is None:
        raise NotFoundError(f"There is no backtest {job_id}. GET /v1/models/{{name}}/backtests lists a model's.")
    return job


def _finished(connection: Connection, job_id: int) -> _Stored:
    job, text = _job(connection, job_id), jobs.result(connection, job_id)
    if text is None:
        raise ConflictError(f"Backtest {job_id} has no result: its status is {job.status}.", job=job_id)
    return _Stored.model_validate_json(text)


def run(context: Context, lease: Lease) -> None:
    job, settings = lease.job, ModelSettings(**lease.job.arguments["settings"])
    with context.database.read() as connection:
        dataset = datasets.get(connection, job.arguments["dataset"])
        series, schema = loaders.training_series(connection, dataset), loaders.schema(dataset)
    # The same origins for all, so that no series gives away another's future; a few that run ahead do not move them.
    end = median_high([last for one in series.values() if (last := one.origin) is not None] or [0])
    origins = [end - settings.horizon - back * job.arguments["step"] for back in range(job.arguments["windows"])][::-1]
    past = [one.window(one.start, min(one.stop, origins[0] + 1)) for one in series.values()]
    forecaster = train_job.fit(schema, past, settings, lambda done: lease.report(TRAINING_SHARE * done))
    with context.database.write() as connection:
        lease.lock(connection)
        backtests.clear(connection, job.id)  # of an earlier attempt
    sums, done, cells = [], 0, 30 * len(origins) * settings.horizon + forecaster.state_dtype.itemsize // 8
    for names in blocks(series, lambda name: len(series[name].y) + cells):
        aligned = [forecaster.signature.align(series[name], schema.columns, series) for name in names]
        test = backtest(forecaster, aligned, origins)
        grids, block_sums = _grids(test), test.error_sums()
        parts = ([each.astype("<f8").tobytes() for each in part] for part in (block_sums.by_series, grids))
        with context.database.write() as connection:
            lease.lock(connection)
            backtests.put(connection, job, list(zip(range(done, done + len(names)), names, *parts, strict=True)))
        sums.append(block_sums)
        done += len(names)
        lease.report(TRAINING_SHARE + (1 - TRAINING_SHARE) * done / (len(series) + 1))
    times = {"calendar": schema.calendar, "origins": origins, "cutoffs": schema.calendar.labels(origins)}
    result = _Stored.model_validate(dict(reports.summary(reports.joined(sums))) | times)
    with context.database.write() as connection:
        model = lease.lock(connection)
        jobs.succeed(connection, job, result=result.model_dump_json())
        backtests.prune(connection, model.id, keep=KEPT)


def _grids(test: BacktestForecasts) -> Floats:
    """The actual and `COLUMNS` for each series, origin and step."""
    if not np.isfinite(test.deciles[~np.isnan(test.actual)]).all():
        raise DivergedError("Some forecasts of the backtest are not finite. Look for extreme values in the data.")
    columns = test.actual[..., None], test.mean[..., None], test.deciles, test.naive[..., [len(DECILES) // 2]]
    return np.concatenate(columns, axis=-1)
