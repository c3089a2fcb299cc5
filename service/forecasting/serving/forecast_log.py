"""Keeping the forecast log complete, with the forecasts that nobody has fetched, and within its limits."""

from contextlib import suppress
from itertools import accumulate

from tempocast.service.batching import batches
from tempocast.service.errors import ConflictError
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.forecast_writer import STEP_BYTES
from tempocast.service.forecasting.serving.predictor import Predictor, SeriesRequest
from tempocast.service.forecasting.serving.results import ForecastBatch
from tempocast.service.store import forecast_log, models, versions
from tempocast.service.store.rows import LogBacklogRow

PRUNED_BYTES = 2**25  # in one transaction


def catch_up(context: Context) -> None:
    """Call it between jobs: loading a version would disturb the random numbers of a training."""
    with context.database.read() as connection:
        backlog = forecast_log.backlog(connection)
    for behind in backlog:
        if context.stopping.is_set():
            return
        # The watermark moves first, so that one worker does the work, and a crash in it is not repeated without end.
        with context.database.write() as connection:
            due = models.find(connection, behind.model, lock=True) and forecast_log.advance_watermark(
                connection, behind.model
            )
        if due:
            # The version may not suit the dataset as it is now, or this worker may lack its foundation model.
            with suppress(ConflictError):
                _issue(context, due)


def _issue(context: Context, due: LogBacklogRow) -> None:
    with context.database.read() as connection:
        model = models.find(connection, due.model)
        version = model and versions.find(connection, model, due.number)
        if not version or version.id != due.version_id:
            return
        predictor = Predictor(context, connection, due.model, version)
        since = due.watermark or version.dataset_revision  # the training has logged its own
        signature, changed = predictor.signature, predictor.freshness.changed_since(connection, since)
        requests = [SeriesRequest(entry, entry.origin, entry.origin) for entry in changed if entry.origin is not None]
        for some in batches(requests[: context.settings.max_forecast_rows // signature.horizon]):
            sizes = forecast_log.logged_bytes(connection, version, [(each.entry.name, each.origin) for each in some])
            had = {key for key, size in sizes.items() if size == signature.horizon * STEP_BYTES}
            batch = ForecastBatch(signature)
            predictor.forecast(batch, [each for each in some if (each.entry.name, each.origin) not in had], {})
            context.forecast_writer.write(
                predictor.source, batch.to_write((each.entry for each in some), predictor.freshness)
            )
            if context.stopping.is_set():
                return


def prune(context: Context) -> bool:
    """True if there may be more."""
    seconds, most_bytes = context.settings.issued_days * 86_400, int(context.settings.issued_bytes)
    with context.database.read() as connection:
        expired = forecast_log.expired(connection, seconds=seconds, most_bytes=most_bytes)
    if expired:
        before = accumulate((release.bytes for release in expired), initial=0)
        with context.database.write() as connection:
            forecast_log.remove(
                connection, [each.id for each, size in zip(expired, before, strict=False) if size < PRUNED_BYTES]
            )
    return bool(expired)
