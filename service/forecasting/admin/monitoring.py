"""The readiness check and Prometheus gauges. They come from the database, so every API process gives the same."""

from collections.abc import Iterator
from typing import get_args

from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.registry import Collector

from tempocast.service.errors import UnavailableError
from tempocast.service.forecasting.context import Context
from tempocast.service.store import migrate, stats, workers
from tempocast.service.store.rows import JobStatus


def check_ready(context: Context) -> None:
    """The broker and the workers do not count: without them, data is still taken and forecasts are served."""
    if context.stopping.is_set():
        raise UnavailableError("This process is shutting down.")
    with context.database.read() as connection:
        if not migrate.is_current(connection):
            raise UnavailableError("The database's tables are those of another release. Run the same one everywhere.")


class Gauges(Collector):
    def __init__(self, context: Context) -> None:
        self._database = context.database

    def collect(self) -> Iterator[Gauge]:
        with self._database.read() as connection:
            jobs = Gauge("tempocast_jobs", "Job records.", labels=["status"])
            counts = stats.jobs_by_status(connection)
            for status in get_args(JobStatus):
                jobs.add_metric([status], counts.get(status, 0))
            yield jobs
            for name, (meaning, value) in stats.gauges(connection).items():
                yield Gauge(f"tempocast_{name}", meaning, value)
            yield Gauge("tempocast_workers", "Live workers.", workers.count(connection, gpu=False))
            yield Gauge("tempocast_gpu_workers", "Those with a GPU.", workers.count(connection, gpu=True))
            yield Gauge("tempocast_database_bytes", "The database on disk.", self._database.size(connection))
