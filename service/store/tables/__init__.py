"""Every table, by subject. A test holds `metadata` equal to what the migrations make."""

from tempocast.service.store.tables.auth import tokens
from tempocast.service.store.tables.base import metadata
from tempocast.service.store.tables.data import chunks, datasets, generations, idempotency_keys, patches, series, writes
from tempocast.service.store.tables.queue import backtest_series, comparisons, jobs, workers
from tempocast.service.store.tables.registry import IS_SERVING, artifacts, models, runs, schedules, versions
from tempocast.service.store.tables.serving import forecast_cache, forecast_log, log_batches, log_watermarks

__all__ = [
    "IS_SERVING",
    "artifacts",
    "backtest_series",
    "chunks",
    "comparisons",
    "datasets",
    "forecast_cache",
    "forecast_log",
    "generations",
    "idempotency_keys",
    "jobs",
    "log_batches",
    "log_watermarks",
    "metadata",
    "models",
    "patches",
    "runs",
    "schedules",
    "series",
    "tokens",
    "versions",
    "workers",
    "writes",
]
