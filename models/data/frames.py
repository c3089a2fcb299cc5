"""From a tidy DataFrame in long form to a panel. Files as people have them are read by `service.ingest`."""

import numpy as np
import pandas as pd
from pandas.api import types

from tempocast.models.data.calendar import Calendar
from tempocast.models.data.series import ID, TARGET, TIME, Column, Floats, Panel, Series
from tempocast.models.errors import ModelError


def calendar_of(frame: pd.DataFrame, freq: str | None) -> Calendar:
    """The grid through the frame's times. Without `freq`, the times of all series together must have no gap."""
    times = _times(frame).unique().sort_values()
    if not freq and len(times) > 2:
        with pd.option_context("future.infer_freq_returns_offset", False):
            freq = pd.infer_freq(times)
    if not freq:
        raise ModelError(f'The times in `{TIME}` show no frequency. Give it, as in freq="D".')
    try:
        return Calendar(freq, str(times.tz) if times.tz else None).through(times[0])
    except ValueError as error:
        raise ModelError(str(error)) from None


def to_panel(frame: pd.DataFrame, calendar: Calendar) -> tuple["pd.Index[str]", Panel]:
    """The ids in the order of their first rows, and their series. A period without a row is a gap."""
    times = _times(frame)
    if times.tz and not calendar.timezone:
        raise ModelError(f"The times in `{TIME}` have a zone, and those that the model was trained on had none.")
    if not (on_grid := calendar.on_grid(times)).all():
        raise ModelError(f"The time {times[int(on_grid.argmin())]} does not fit the frequency {calendar.freq}.")
    if not types.is_numeric_dtype(frame[TARGET]):
        raise ModelError(f"`{TARGET}` must hold numbers, and its type is {frame[TARGET].dtype}.")
    names = [TARGET, *(name for name in frame.columns if name not in (ID, TIME, TARGET))]
    columns, values = zip(*(_encoded(str(name), frame[name]) for name in names), strict=True)
    cells, positions = np.column_stack(values), calendar.positions(times)
    codes, ids = pd.factorize(frame[ID])
    series = []
    for name, rows in zip(ids, np.split(codes.argsort(), np.bincount(codes).cumsum()[:-1]), strict=True):
        start, distinct = int(positions[rows].min()), np.unique_counts(positions[rows])
        if len(distinct.values) < len(rows):
            raise ModelError(
                f"Series {name!r} has several rows for {calendar.labels(distinct.values[distinct.counts > 1])[0]}."
            )
        grid = np.full((int(positions[rows].max()) + 1 - start, len(names)), np.nan)
        grid[positions[rows] - start] = cells[rows]
        series.append(Series(start, grid[:, 0], grid[:, 1:], str(name)))
    return pd.Index(ids), Panel(calendar, columns[1:], series)


def _times(frame: pd.DataFrame) -> pd.DatetimeIndex:
    if absent := [name for name in (ID, TIME, TARGET) if name not in frame]:
        raise ModelError(f"The frame needs the columns {ID}, {TIME} and {TARGET}, and lacks {', '.join(absent)}.")
    if frame.empty or frame[[ID, TIME]].isna().any(axis=None):
        raise ModelError(f"The frame needs rows, and each of them needs a value of `{ID}` and of `{TIME}`.")
    try:
        return pd.DatetimeIndex(pd.to_datetime(frame[TIME], format="ISO8601"))
    except ValueError:
        raise ModelError(f"`{TIME}` must hold datetimes, or ISO 8601 text with one offset or none.") from None


def _encoded(name: str, values: "pd.Series[float]") -> tuple[Column, Floats]:
    if not types.is_numeric_dtype(values):
        codes, categories = pd.factorize(values.astype("string"))
        return Column(name, tuple(categories)), np.where(codes < 0, np.nan, codes).astype(np.float64)
    numbers = np.asarray(values.to_numpy(float, na_value=np.nan), np.float64)
    if np.isinf(numbers).any():
        raise ModelError(f"`{name}` holds an infinite value. Replace it with a number, or with NaN for a gap.")
    return Column(name), numbers
