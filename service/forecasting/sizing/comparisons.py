"""Comparisons on the server. Each entry and seed is a job of its own, so that they spread over the workers."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pydantic import Field
from sqlalchemy import Connection

from tempocast.models.artifact.formats import read_card
from tempocast.models.card import ModelCard
from tempocast.models.errors import ModelError
from tempocast.models.evaluation import comparison
from tempocast.models.evaluation.comparison import ComparisonEntry
from tempocast.models.settings import ModelSettings
from tempocast.models.sizing.defaults import plan
from tempocast.service.errors import ConflictError, NotFoundError, ServiceError
from tempocast.service.forecasting import loaders, train_job
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.jobs.leases import Lease
from tempocast.service.forecasting.jobs.queue import Job, queue
from tempocast.service.forecasting.registry import definitions
from tempocast.service.forecasting.registry.models import check_horizon, define
from tempocast.service.forecasting.schemas import Page, Paging, page
from tempocast.service.forecasting.sizing import leaderboard
from tempocast.service.forecasting.sizing.leaderboard import ComparisonSpec, LeaderboardRow
from tempocast.service.store import catalog, comparisons, datasets, jobs, models
from tempocast.service.store.rows import ComparisonRow, DatasetRow, JobStatus, TrialRow, WaitingFor


class Comparison(ComparisonSpec):
    id: int
    dataset: str
    status: JobStatus = Field(description="Failed or cancelled if any trial was; the others' results still count.")
    progress: float
    error: str | None = Field(description="Of the first trial that failed.")
    waiting_for: WaitingFor | None
    entries: list[LeaderboardRow]
    settings: list[ModelSettings] = Field(description="For each entry, the settings that build it.")
    jobs: list[int]
    created_at: datetime


def start(context: Context, dataset_name: str, settings: ModelSettings, spec: ComparisonSpec) -> Comparison:
    check_horizon(context, settings)
    with context.database.read() as connection:
        dataset = datasets.get(connection, dataset_name)
        entries = leaderboard.entries(settings, spec, loaders.schema(dataset), loaders.stats(connection, dataset))
        # Trials that start after an append must still be judged on the same rows.
        rows = {
            "generation": dataset.generation_id,
            "through": catalog.totals(connection, dataset.generation_id).origin,
        }
    with context.database.write() as connection:
        comparison_id = comparisons.add(
            connection,
            datasets.get(connection, dataset_name, lock=True).id,
            spec=spec.model_dump(mode="json")
            | {"sizes": sorted({entry.size for entry in entries if not entry.settings.foundation})},
            entries=[entry.model_dump(mode="json") for entry in entries],
        )
        # Seed by seed, so that the whole table fills early.
        for trials in zip(*(leaderboard.trials(entry, spec) for entry in entries), strict=True):
            for index, trial in enumerate(trials):
                arguments = {"dataset": dataset_name, "settings": trial.model_dump(mode="json"), "entry": index}
                queue(context, connection, "trial", arguments | rows, "request", comparison_id=comparison_id)
        started = _view(connection, comparisons.get(connection, comparison_id))
    context.broker.wake()
    return started


def get(context: Context, comparison_id: int) -> Comparison:
    with context.database.read() as connection:
        return _view(connection, comparisons.get(connection, comparison_id))


def listing(context: Context, paging: Paging, dataset: str | None) -> Page[Comparison]:
    with context.database.read() as connection:
        return page(connection, comparisons.listing(dataset), paging, lambda row: _view(connection, row))


def delete(context: Context, comparison_id: int) -> None:
    with context.database.write() as connection:
        comparisons.get(connection, comparison_id)
        jobs.cancel_trials(connection, comparison_id, error=f"Comparison {comparison_id} was deleted.")
        comparisons.remove(connection, comparison_id)


def serve(context: Context, comparison_id: int, entry: int, name: str) -> Job:
    """A new model gets all of the entry's settings. One that exists gets its network, and keeps all else."""
    found = get(context, comparison_id)
    if entry > len(found.settings):
        raise NotFoundError(f"Comparison {comparison_id} has the entries 1 to {len(found.settings)}.")
    settings = found.settings[entry - 1]
    with context.database.write() as connection:
        model = models.find(connection, name)
        own = model and definitions.intended(connection, model)
        dataset = datasets.get(connection, own.dataset if own else found.dataset, lock=True)
        model = models.find(connection, name, lock=True)  # datasets are always locked before models
        if own != (model and definitions.intended(connection, model)):
            raise ConflictError(f"Model {name!r} was changed just now. Look at it, and try again.")
        if own:
            settings = _with_network(connection, dataset, ModelSettings(**own.settings), settings)
        job = define(context, connection, name, dataset, settings)
    context.broker.wake()
    return job


def _with_network(
    connection: Connection, dataset: DatasetRow, own: ModelSettings, entry: ModelSettings
) -> ModelSettings:
    changed = own.model_copy(update=entry.model_dump(include=comparison.NETWORK))
    if own.quality == "instant":  # the entry's shape is not pretrained
        changed = changed.model_copy(update={"quality": entry.quality})
    schema = loaders.schema(dataset)
    data = schema.calendar, schema.columns, loaders.stats(connection, dataset)
    # With the seasons that the model has now, since a plan would otherwise give one up to make room.
    same_seasons = changed.model_copy(update={"seasons": plan(own, *data).seasons})
    try:
        plan(same_seasons, *data)
    except ModelError as error:
        remedy = "Choose a smaller entry, raise the model's budget, or serve the entry under a new name."
        raise ServiceError(f"The model cannot take this entry's network. {error} {remedy}") from error
    return changed


def run_trial(context: Context, lease: Lease) -> None:
    arguments: dict[str, Any] = lease.job.arguments
    with context.database.read() as connection:
        dataset = datasets.get(connection, arguments["dataset"])
        if dataset.generation_id != arguments["generation"]:
            raise ConflictError(f"Dataset {dataset.name!r} was replaced during the comparison. Start another.")
        series = loaders.training_series(connection, dataset).values()
    past = [one.window(one.start, min(one.stop, arguments["through"] + 1)) for one in series]
    card = train_job.fit(loaders.schema(dataset), past, ModelSettings(**arguments["settings"]), lease.report).card
    comparison.result([card])  # refuses a card without scores
    with context.database.write() as connection:
        jobs.succeed(connection, lease.job, result=card.model_dump_json())


def _view(connection: Connection, row: ComparisonRow) -> Comparison:
    trials, entries = comparisons.trials(connection, row.id), [ComparisonEntry(**entry) for entry in row.entries]
    cards: list[list[ModelCard]] = [[] for _ in entries]
    for trial in trials:
        if trial.result:
            cards[trial.arguments["entry"]].append(read_card(trial.result))
    left = sum(1 - trial.progress for trial in trials if trial.status in jobs.ACTIVE)
    is_running = any(trial.status == "running" for trial in trials)
    return Comparison(
        **row.spec,
        id=row.id,
        dataset=row.dataset,
        status=_status(trials),
        progress=1 - left / max(len(trials), 1),
        error=next((trial.error for trial in trials if trial.error), None),
        waiting_for=next((trial.waiting_for for trial in trials if trial.waiting_for and not is_running), None),
        entries=leaderboard.table(entries, cards, row.series),
        settings=[entry.settings for entry in entries],
        jobs=[trial.id for trial in trials],
        created_at=row.created_at,
    )


def _status(trials: Sequence[TrialRow]) -> JobStatus:
    seen = {trial.status for trial in trials}
    if seen.intersection(jobs.ACTIVE):
        return "queued" if seen == {"queued"} else "running"
    return "failed" if "failed" in seen else "cancelled" if "cancelled" in seen else "succeeded"
