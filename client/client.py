"""The Python client, with a method for each route. Keyword arguments go to the server, which validates them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

import pandas as pd
import pyarrow as pa

from tempocast.client import charts, frames
from tempocast.client.connection import Connection, Document, fields, given, route
from tempocast.client.frames import COUNTS, TIMES, Data


@dataclass(frozen=True)
class Accuracy:
    """The metrics of a backtest, or of the forecasts that were issued."""

    overall: dict[str, float | None]
    undefined: dict[str, int]  # for each metric, the series that have none
    by_step: pd.DataFrame = field(repr=False)
    by_series: pd.DataFrame = field(repr=False)  # worst first
    forecasts: Callable[..., pd.DataFrame] = field(repr=False)  # fetches them, beside their actuals


class Client:
    """`url` and `key` default to TEMPOCAST_URL and TEMPOCAST_KEY, and then to this machine's port 8000 and no key."""

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float = 600,
        retries: int = 4,
        progress: bool = True,
    ) -> None:
        self.connection = Connection(url, key, timeout=timeout, retries=retries, progress=progress)
        self._request = self.connection.document

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.http.close()

    # Data

    def upload(self, dataset: str, data: Data, **options: Any) -> Document:
        """Creates or replaces a dataset from a frame, a file or rows, and says how it was read."""
        with frames.as_file(data) as file:
            return self._request("PUT", route("datasets", dataset), options, file, idempotent=True)

    def append(self, dataset: str, data: Data, **options: Any) -> Document:
        """Adds or corrects cells, all or nothing. `mode="add"` needs an `idempotency_key`."""
        with frames.as_file(data) as file:
            return self._request("POST", route("datasets", dataset, "observations"), options, file, idempotent=True)

    def observations(self, dataset: str, **options: Any) -> pd.DataFrame:
        return self._rows(route("datasets", dataset, "observations"), options, self.dataset(dataset))

    def series(self, dataset: str, **options: Any) -> pd.DataFrame:
        """Each series' first and last time."""
        found = pd.DataFrame(self.connection.items(route("datasets", dataset, "series"), options))
        zone = cache(lambda: self.dataset(dataset)["timezone"])
        ends = {end: pa.array(found.get(end, []), pa.string(), from_pandas=True) for end in ("first", "last")}
        return found.assign(**{end: frames.as_times(texts, zone).to_pandas() for end, texts in ends.items()})

    def dataset(self, dataset: str) -> Document:
        return self._request("GET", route("datasets", dataset))

    def datasets(self, **options: Any) -> pd.DataFrame:
        return self._list("datasets", **options)

    def delete_dataset(self, dataset: str, *, force: bool = False, if_match: str | None = None) -> None:
        self.connection.request("DELETE", route("datasets", dataset), {"force": force, "if_match": if_match})

    def delete_series(self, dataset: str, series: str | Iterable[str], **options: Any) -> Document:
        """Removes whole series. `undo` brings them back."""
        return self._request("DELETE", route("datasets", dataset, "series"), {"series": series} | options)

    def delete_observations(self, dataset: str, **options: Any) -> Document:
        """Removes the rows from `start` to `end`, both included, of all series or of `series`."""
        return self._request("DELETE", route("datasets", dataset, "observations"), options)

    def undo(self, dataset: str, **options: Any) -> Document:
        """Takes back the latest append, replacement or removal."""
        return self._request("POST", route("datasets", dataset, "undo"), options)

    def writes(self, dataset: str) -> pd.DataFrame:
        """The writes that can be undone, the latest first."""
        return self._list("datasets", dataset, "undo")

    # Training

    def train(self, model: str, *, dataset: str | None = None, wait: bool = True, **settings: Any) -> Document:
        """Defines a model, by default on the dataset of its name. Gives the model, or without `wait` the job."""
        job = self._request("PUT", route("models", model), body={"dataset": dataset or model} | fields(settings))
        return self._trained(job, wait)

    def retrain(self, model: str, *, wait: bool = True) -> Document:
        """A new version with the `pending` settings, or else the serving ones."""
        return self._trained(self._request("POST", route("models", model, "train")), wait)

    def model(self, model: str) -> Document:
        return self._request("GET", route("models", model))

    def models(self, **options: Any) -> pd.DataFrame:
        return self._list("models", **options)

    def delete_model(self, model: str) -> None:
        self.connection.request("DELETE", route("models", model))

    def wait(self, job: Document | int) -> Document:
        """The job once it has succeeded. Any other end raises."""
        found = job if isinstance(job, dict) else self._request("GET", route("jobs", job))
        title = f"Training {found['model']}" if found["kind"] == "train" else f"Job {found['id']}"
        return self.connection.wait_for("jobs", found, title)

    def cancel(self, job: Document | int) -> Document:
        return self._request(
            "POST", route("jobs", job["id"] if isinstance(job, dict) else job, "cancel"), idempotent=True
        )

    def jobs(self, **options: Any) -> pd.DataFrame:
        return self._list("jobs", **options)

    # Forecasts

    def forecast(
        self, model: str, *, history: Data | None = None, future: Data | None = None, **options: Any
    ) -> pd.DataFrame:
        """`unique_id, ds, mean` and the quantiles. `attrs` holds `version`, `memory`, `shortened` and `skipped`."""
        rows = given({"history": frames.as_json(history), "future": frames.as_json(future)})
        return self._forecast(model, "forecast", options, rows or None)

    def what_if(self, model: str, *changes: Document, future: Data | None = None, **options: Any) -> pd.DataFrame:
        """The forecast with known columns changed, beside its `base` and the `difference`."""
        body = {"changes": [fields(change) for change in changes], "future": frames.as_json(future)}
        return self._forecast(model, "scenario", options, body)

    def template(self, model: str, **options: Any) -> pd.DataFrame:
        """The known columns over the horizon, to fill in and then append or pass as `future`."""
        return self._rows(route("models", model, "future"), options, self._dataset_of(model))

    def totals(self, model: str, **options: Any) -> pd.DataFrame:
        """Means summed `by` columns such as store, and by `period`."""
        return self._forecast(model, "totals", options)

    def table(self, model: str, **options: Any) -> pd.DataFrame:
        """History and forecast in one frame, with the file's own id columns."""
        response = self.connection.csv(route("models", model, "table"), options)
        frames.warn_if_shortened(response.headers, stacklevel=3)
        return self._parsed(model, response.content)

    def plot(self, model: str, file: str | Path | None = None, **options: Any) -> Any:
        """A plotly figure of the `series` named, or of the dataset's first twelve. `file` saves it as HTML."""
        if options.get("series") is None:
            options["series"] = self.series(self.model(model)["dataset"], limit=charts.MOST_SERIES).unique_id
        figure = charts.fan_chart(self.table(model, **options))
        if file:
            charts.save(figure, Path(file))
        return figure

    # Accuracy

    def backtest(self, model: str, *, windows: int | None = None, step: int | None = None) -> Accuracy:
        """Trains on the rows before the test windows, and scores each window beside seasonal naive."""
        return self._backtest_accuracy(self.connection.backtest(model, windows, step))

    def backtest_result(self, job: int) -> Accuracy:
        """The result of an earlier backtest, which `jobs(kind="backtest")` lists."""
        return self._backtest_accuracy(self.connection.wait_for_backtest(self._request("GET", route("backtests", job))))

    def accuracy(self, model: str, *, version: int | None = None) -> Accuracy:
        """The metrics of the forecasts that were issued, as far as their actuals have arrived."""
        summary = self._request("GET", route("models", model, "accuracy"), {"version": version})
        by_series = self._list("models", model, "accuracy", "series", version=version)
        return _accuracy(summary, by_series, partial(self.issued, model, version=version))

    def issued(self, model: str, **options: Any) -> pd.DataFrame:
        return self._frame(model, route("models", model, "issued"), **options)

    def anomalies(self, model: str, **options: Any) -> pd.DataFrame:
        """The actuals outside the interval that was issued for them."""
        return self._frame(model, route("models", model, "anomalies"), **options)

    # Memory

    def plan(self, **settings: Any) -> Document:
        """The shape and memory that settings will give on a `dataset`, or on data of some `freq`."""
        return self._request("POST", route("plan"), body=fields(settings), idempotent=True)

    def lookback(self, model: str, **options: Any) -> Document:
        return self._request("GET", route("models", model, "lookback"), options)

    def compare(self, dataset: str, **settings: Any) -> pd.DataFrame:
        """Trains `architectures` at equal `sizes`, and gives a row for each entry."""
        started = self._request("POST", route("comparisons"), body={"dataset": dataset} | fields(settings))
        done = self.connection.wait_for("comparisons", started, f"Comparison {started['id']}")
        return pd.DataFrame(done["entries"]).assign(comparison=done["id"])

    def adopt(self, model: str, *, comparison: int, entry: int, wait: bool = True) -> Document:
        """Trains a new model with the settings of a comparison's entry, or gives one that exists its network."""
        job = self._request("POST", route("comparisons", comparison, "serve"), body={"entry": entry, "model": model})
        return self._trained(job, wait)

    # Versions, schedules and links

    def versions(self, model: str, **options: Any) -> pd.DataFrame:
        return self._list("models", model, "versions", **options)

    def version(self, model: str, version: int) -> Document:
        return self._request("GET", route("models", model, "versions", version))

    def pin(self, model: str, version: int | None = None) -> Document:
        return self._request("PUT", route("models", model, "pin"), body={"version": version}, idempotent=True)

    def unpin(self, model: str) -> Document:
        return self._request("DELETE", route("models", model, "pin"))

    def rollback(self, model: str, version: int | None = None) -> Document:
        """Serves that version, or the one before the serving one."""
        return self._request("POST", route("models", model, "rollback"), body={"version": version})

    def schedule(self, model: str, cron: str | None = None, **settings: Any) -> Document:
        """Retrains by `cron` in a `timezone`, or `after_rows`. `paused=True` holds it."""
        return self._request(
            "PUT", route("models", model, "schedule"), body=given({"cron": cron} | settings), idempotent=True
        )

    def unschedule(self, model: str) -> None:
        self.connection.request("DELETE", route("models", model, "schedule"))

    def runs(self, model: str, **options: Any) -> pd.DataFrame:
        return self._list("models", model, "runs", **options)

    def link(self, model: str, **link: Any) -> Document:
        """A read-only `url` for a spreadsheet, which is shown only now."""
        return self._request("POST", route("models", model, "links"), body=link)

    def links(self, model: str, **options: Any) -> pd.DataFrame:
        return self._list("models", model, "links", **options)

    def revoke_link(self, model: str, link: int) -> None:
        self.connection.request("DELETE", route("models", model, "links", link))

    def _trained(self, job: Document, wait: bool) -> Document:
        return self.model(self.wait(job)["model"]) if wait else job

    def _backtest_accuracy(self, job: Document) -> Accuracy:
        forecasts = partial(self._frame, job["model"], route("backtests", job["id"], "forecast"))
        return _accuracy(job["result"], self._list("backtests", job["id"], "series"), forecasts)

    def _dataset_of(self, model: str) -> Document:
        return self.dataset(self.model(model)["dataset"])

    def _list(self, *parts: object, **options: Any) -> pd.DataFrame:
        return frames.from_items(self.connection.items(route(*parts), options))

    def _rows(self, path: str, options: Document, dataset: Document) -> pd.DataFrame:
        categories = {name: pa.string() for name, kind in dataset["covariates"].items() if kind == "category"}
        content = self.connection.csv(path, options).content
        return frames.from_csv(content, {"ds": TIMES["ds"]} | categories, lambda: dataset["timezone"])

    def _frame(self, model: str, path: str, **options: Any) -> pd.DataFrame:
        return self._parsed(model, self.connection.csv(path, options).content)

    def _parsed(self, model: str, content: bytes) -> pd.DataFrame:
        return frames.from_csv(content, TIMES | COUNTS, cache(lambda: self._dataset_of(model)["timezone"]))

    def _forecast(self, model: str, kind: str, options: Document, body: Document | None = None) -> pd.DataFrame:
        response, lacking = self.connection.forecast(route("models", model, kind), options, body)
        frame = self._parsed(model, response.content)
        frames.note_forecast(frame, response.headers, lacking)
        return frame


def _accuracy(summary: Document, by_series: pd.DataFrame, forecasts: Callable[..., pd.DataFrame]) -> Accuracy:
    metrics = {name: float for name in summary["overall"] if name != "values"}  # so that null is NaN, never None
    by_step = pd.DataFrame(summary["by_step"], columns=["step", *summary["overall"]]).astype(metrics)
    by_series = by_series.reindex(columns=["unique_id", *summary["overall"]]).astype(metrics)
    return Accuracy(summary["overall"], summary["undefined"], by_step, by_series, forecasts)
