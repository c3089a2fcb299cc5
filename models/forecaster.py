"""The interface of a trained model. It needs no torch, and the service knows a model through nothing else."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from tempocast.models.card import ModelCard
from tempocast.models.data.series import Floats, Integers, Series, States
from tempocast.models.forecast import Forecast

# So many series are replayed at a time, so that only their states are in memory.
REPLAYED_SERIES = 256
REPLAYED_BYTES = 32 << 20

between_batches: ContextVar[Callable[[], None]] = ContextVar("between_batches", default=lambda: None)


@contextmanager
def interruptible(check: Callable[[], None]) -> Iterator[None]:
    """A foundation model's forecast can take minutes. Within this, it calls `check` often, and an exception ends it."""
    token = between_batches.set(check)
    try:
        yield
    finally:
        between_batches.reset(token)


class Forecaster(ABC):
    """Each series has a state, which advances over its rows. Series come as `signature.align` gives them."""

    state_dtype: np.dtype[np.void]

    def __init__(self, card: ModelCard) -> None:
        self.card, self.signature = card, card.signature

    @abstractmethod
    def empty(self, count: int) -> States:
        """The states of series that have no rows yet."""

    @abstractmethod
    def advance(self, states: States, rows: Sequence[Series]) -> States:
        """New states, after every row of each series."""

    @abstractmethod
    def predict(self, states: States, origins: Integers, future: Floats) -> Forecast:
        """From states whose last rows were at `origins`. `future` is (series, step, known column)."""

    def without_foundation(self) -> "Forecaster":
        """The part of the model that was trained here, for work that takes thousands of forecasts."""
        return self

    def forecast(
        self, series: Sequence[Series], origins: Sequence[int], futures: Sequence[Floats] | None = None
    ) -> Forecast:
        """Replays each series up to its origin, and predicts from there: by default, with its own future."""
        futures = futures or [self.signature.future(*pair) for pair in zip(series, origins, strict=True)]
        values, size = [], min(max(REPLAYED_BYTES // self.state_dtype.itemsize, 1), REPLAYED_SERIES)
        for first in range(0, len(series), size):
            block = slice(first, first + size)
            pasts = [one.until(origin) for one, origin in zip(series[block], origins[block], strict=True)]
            states = self.advance(self.empty(len(pasts)), pasts)
            values.append(self.predict(states, np.array(origins[block], np.int64), np.stack(futures[block])).values)
        return Forecast(np.concatenate(values))
