"""A batch of forecasts: the series that were served, shortened or skipped, and the table of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ConfigDict, Field, field_validator

from tempocast.models.data.series import Column, Floats, Series
from tempocast.models.forecast import DECILES, LEVELS, Forecast
from tempocast.models.forecaster import Forecaster
from tempocast.models.signature import Signature
from tempocast.service import export
from tempocast.service.batching import blocks
from tempocast.service.errors import ServiceError, quoted
from tempocast.service.forecasting.forecast_writer import SeriesForecast, from_stored
from tempocast.service.forecasting.registry.servable import servable_steps
from tempocast.service.forecasting.serving.freshness import Freshness
from tempocast.service.store.catalog import SeriesEntry

MOST_SKIPPED_IN_AN_ERROR = 100
LONGEST_GAP = 100_000  # steps up to a common origin, each of which the model must take


Level = Annotated[float, Field(ge=LEVELS[0], le=LEVELS[-1])]


class QuantileQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    quantiles: tuple[Level, ...] = Field(DECILES, max_length=99, description="Levels, such as 0.05,0.5,0.95.")

    @field_validator("quantiles", mode="before")
    @classmethod
    def _split(cls, values: list[object]) -> list[str]:
        return ",".join(map(str, values)).split(",")

    @property
    def levels(self) -> list[float]:
        return sorted(set(self.quantiles))


class Skipped(BaseModel):
    unique_id: str
    reason: str
    columns: list[str] = Field([], description="The known columns that lack future values.")
    missing: list[str] = Field([], description="The times that they lack.")
    retired: bool = Field(False, description="Long silent, so forecast only when asked for by id.")


class Shortened(BaseModel):
    """A series whose known columns run out before the horizon ends."""

    unique_id: str
    steps: int = Field(description="The leading steps that are served.")
    reason: str
    columns: list[str] = Field(description="The known columns that lack future values.")
    missing: list[str] = Field(description="The times that they lack.")


@dataclass
class ForecastBatch:
    signature: Signature
    served: dict[str, tuple[int, Floats]] = field(default_factory=dict)  # id -> origin, (step, 1 + level)
    skipped: list[Skipped] = field(default_factory=list)
    shortened: dict[str, Shortened] = field(default_factory=dict)  # those served with fewer than `horizon` steps
    horizon: int = 0  # the steps asked for; by default, the model's
    not_finite: int = 0  # how many were skipped for that
    _steps: dict[str, int] = field(default_factory=dict)  # servable ones, where they are fewer than the model's
    _uncut: dict[str, tuple[int, Floats]] = field(default_factory=dict)  # to store, where `horizon` left some out
    _labels: dict[int, list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.horizon = self.horizon or self.signature.horizon

    def skip(self, name: str, reason: str) -> None:
        self.skipped.append(Skipped(unique_id=name, reason=reason))

    def origins(self, lasts: Mapping[str, int | None], common: int | None) -> dict[str, int]:
        """Where each series is forecast from, given its last value's position. Those with no origin are skipped."""
        found = {}
        for name, last in lasts.items():
            if last is None:
                self.skip(name, "it has no value of y to forecast from")
            elif common is not None and common - last > LONGEST_GAP:
                self.skip(name, f"it ends over {LONGEST_GAP} steps before the common origin")
            else:
                found[name] = last if common is None else common
        return found

    def skip_retired(self, name: str) -> None:
        reason = "it has long been silent; ?series= still forecasts it"
        self.skipped.append(Skipped(unique_id=name, reason=reason, retired=True))

    def accepts(self, name: str, origin: int, future: Floats) -> bool:
        """Whether the series has the future of its first step. It is noted as skipped or shortened if it lacks any."""
        future = future[:, : len(self.signature.known)]
        steps = servable_steps(future)
        if steps < len(future):
            self._steps[name] = steps
        if steps == 0:
            self.skipped.append(Skipped(unique_id=name, **self._missing(origin, future)))
        elif steps < self.horizon:
            self.shortened[name] = Shortened(unique_id=name, steps=steps, **self._missing(origin, future))
        return steps > 0

    def _missing(self, origin: int, future: Floats) -> dict[str, Any]:
        blank = np.isnan(future[: self.horizon])
        if origin not in self._labels:
            self._labels[origin] = self.signature.calendar.labels(range(origin + 1, origin + 1 + self.horizon))
        columns = [self.signature.known[column] for column in np.flatnonzero(blank.any(axis=0)).tolist()]
        times = [self._labels[origin][step] for step in np.flatnonzero(blank.any(axis=1)).tolist()]
        when = times[0] if len(times) == 1 else f"{len(times)} times from {times[0]} to {times[-1]}"
        reason = f"it lacks future values of {quoted(columns)} for {when}"
        return {"reason": reason, "columns": columns, "missing": times}

    def add(self, names: Sequence[str], origins: Sequence[int], forecast: Forecast) -> None:
        """For series that were accepted. No step needs the known values of a later one, so the servable ones hold."""
        finite = np.ravel(np.isfinite(forecast.values).all(axis=(1, 2)))
        for name, origin, values, is_finite in zip(names, origins, forecast.values, finite, strict=True):
            servable = values[: self._steps.get(name)]
            if is_finite or np.isfinite(servable).all():
                self._serve(name, origin, servable)
            else:
                self.not_finite += 1
                self.shortened.pop(name, None)
                self.skip(name, "its forecast is not finite; look for an extreme value in its rows")

    def add_stored(self, name: str, origin: int, cells: bytes) -> bool:
        """False if it has fewer steps than were asked for, which `accepts` then has to explain."""
        self._serve(name, origin, values := from_stored(cells))
        return len(values) >= self.horizon

    def _serve(self, name: str, origin: int, values: Floats) -> None:
        if len(values) > self.horizon:
            self._uncut[name], values = (origin, values), values[: self.horizon]
        self.served[name] = origin, values

    def arrange(self, order: Sequence[str]) -> None:
        self.served = {name: self.served[name] for name in order if name in self.served}
        self.shortened = {name: self.shortened[name] for name in order if name in self.shortened}

    def to_write(self, entries: Iterable[SeriesEntry], freshness: Freshness) -> list[SeriesForecast]:
        """The forecasts of those of the entries that were served, with every servable step."""
        served = self.served | self._uncut
        return [
            SeriesForecast(e, freshness.last_writes(e).forecast, *served[e.name]) for e in entries if e.name in served
        ]

    def require_any(self) -> None:
        if not self.served:
            first, more = min(self.skipped, key=lambda skip: not skip.missing), len(self.skipped) - 1
            remedy = " Add rows that hold those values, and no y." if first.missing else ""
            raise ServiceError(
                f"Series {first.unique_id!r} cannot be forecast: {first.reason}.{remedy}"
                + (f" Nor can the other {more}." if more else ""),
                skipped=[skip.model_dump() for skip in self.skipped[:MOST_SKIPPED_IN_AN_ERROR]],
            )

    def tables(self, levels: Sequence[float]) -> Iterator[pa.Table]:
        names, size = list(self.served), max(export.BLOCK_ROWS // self.horizon, 1)
        for first in range(0, len(names), size):
            ids = names[first : first + size]
            origins, values = zip(*map(self.served.__getitem__, ids), strict=True)
            forecast, lengths = Forecast(np.concatenate(values)), np.array([len(each) for each in values])
            columns = {"mean": forecast.mean, **dict(zip(map(str, levels), forecast.quantiles(levels).T, strict=True))}
            yield export.table(self.signature.calendar, ids, np.array(origins) + 1, lengths, columns)


def latest(lasts: Mapping[str, int | None]) -> int | None:
    return max((last for last in lasts.values() if last is not None), default=None)


def replay(forecaster: Forecaster, batch: ForecastBatch, cases: Iterable[tuple[str, Series, int, Floats]]) -> None:
    """Forecasts whole series that are in memory. A case is an id, an aligned series, its origin and its future."""
    ready = (case for case in cases if batch.accepts(case[0], *case[2:]))
    for block in blocks(ready, lambda case: len(case[1].y) + batch.signature.horizon):
        names, histories, origins, futures = zip(*block, strict=True)
        batch.add(names, origins, forecaster.forecast(histories, origins, futures))


def replay_dataset(
    forecaster: Forecaster,
    batch: ForecastBatch,
    columns: Sequence[Column],
    series: Mapping[str, Series],
    origins: Mapping[str, int],
) -> None:
    """The same for those of a dataset's series that are given an origin. They hold their own futures."""
    signature = forecaster.signature
    aligned = ((name, signature.align(series[name], columns, series), origin) for name, origin in origins.items())
    replay(forecaster, batch, ((name, one, origin, signature.future(one, origin)) for name, one, origin in aligned))
