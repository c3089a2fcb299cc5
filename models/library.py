"""The library's public functions, which take and give pandas DataFrames in long form."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tempocast.models.artifact import io
from tempocast.models.card import Scores
from tempocast.models.data import frames
from tempocast.models.data.series import ID, TIME
from tempocast.models.errors import ModelError
from tempocast.models.forecast import DECILES
from tempocast.models.nn.inference import NeuralForecaster
from tempocast.models.settings import ModelSettings
from tempocast.models.sizing.memory import Memory
from tempocast.models.training.train import train as train_on_panel

__all__ = ["ModelError", "ModelSettings", "TrainedModel", "load", "train"]


@dataclass(frozen=True, repr=False)
class TrainedModel:
    forecaster: NeuralForecaster

    @property
    def scores(self) -> Scores | None:
        """Errors on held-out rows, beside seasonal naive's. None if the series were too short to hold any out."""
        return self.forecaster.card.scores

    @property
    def notes(self) -> list[str]:
        return [note.text for note in self.forecaster.card.notes]

    def memory(self, series: int = 1) -> Memory:
        """The bytes that serving so many series takes."""
        return self.forecaster.card.memory(series)

    def forecast(self, frame: pd.DataFrame, quantiles: Sequence[float] = DECILES) -> pd.DataFrame:
        """`unique_id, ds, mean` and the quantiles, for the horizon after each series' last value of `y`."""
        signature = self.forecaster.signature
        ids, panel = frames.to_panel(frame, signature.calendar)
        if reason := signature.mismatch(panel.calendar, panel.columns):
            raise ModelError(f"The model cannot forecast these rows: {reason}.")
        series, origins = signature.align_all(panel.series, panel.columns), []
        for name, given, aligned in zip(ids, panel.series, series, strict=True):
            if given.origin is None:
                raise ModelError(f"Series {name!r} has no value of y to forecast from.")
            if (
                blank := np.isnan(signature.future(aligned, given.origin)[:, : len(signature.known)]).any(axis=0)
            ).any():
                raise ModelError(
                    f"Series {name!r} lacks future values of {signature.known[blank.argmax()]!r}. Add rows that hold "
                    f"them and no y for the next {signature.horizon} steps, or train with `defaults`."
                )
            origins.append(given.origin)
        forecast = self.forecaster.forecast(series, origins)
        positions = np.add.outer(origins, np.arange(1, signature.horizon + 1)).ravel()
        keys = {ID: ids.repeat(signature.horizon), TIME: signature.calendar.times(positions)}
        levels = zip(map(str, quantiles), forecast.quantiles(quantiles).reshape(len(positions), -1).T, strict=True)
        return pd.DataFrame({**keys, "mean": forecast.mean.ravel(), **dict(levels)})

    def save(self, path: str | Path) -> None:
        """One safetensors file, which holds no code."""
        io.save(self.forecaster, Path(path))


def train(frame: pd.DataFrame, *, freq: str | None = None, **settings: Any) -> TrainedModel:
    """Trains one model on all series of a frame with `unique_id, ds, y` and any covariates.

    The keywords are the fields of `ModelSettings`, of which only `horizon` is required.
    """
    _, panel = frames.to_panel(frame, frames.calendar_of(frame, freq))
    return TrainedModel(train_on_panel(panel, ModelSettings(**settings)))


def load(path: str | Path) -> TrainedModel:
    return TrainedModel(io.read(Path(path)))
