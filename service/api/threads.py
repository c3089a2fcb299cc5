"""Running blocking work in threads, with a limit for each kind of work."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

import anyio
from fastapi import Request

from tempocast.service.forecasting.serving.predictor import NeedsFoundationError, may_run_foundation

T = TypeVar("T")


class ThreadLimiters:
    """How many threads each kind of slow work may take, so that some are always left for other requests."""

    def __init__(self) -> None:
        self.large_writes = anyio.CapacityLimiter(1)  # each holds a whole upload in memory
        self.small_writes = anyio.CapacityLimiter(4)
        self.bulk_forecasts = anyio.CapacityLimiter(2)
        self.reports = anyio.CapacityLimiter(2)  # accuracy, issued forecasts, anomalies and lookbacks
        self.forecasts = anyio.CapacityLimiter(8)  # and other reads of chosen series
        self.exports = anyio.CapacityLimiter(2)
        self.foundation_forecasts = anyio.CapacityLimiter(1)  # of chosen series
        self.bulk_foundation_forecasts = anyio.CapacityLimiter(1)

    def for_export(self, series: Sequence[str]) -> anyio.CapacityLimiter:
        """A few series do not wait behind whole datasets."""
        return self.forecasts if series else self.exports

    async def forecast(self, limiter: anyio.CapacityLimiter, work: Callable[[], T]) -> T:
        """Like `in_thread`, but work that turns out to need a foundation model starts again in a thread for that.

        So it holds up neither other models nor stored forecasts. `work` must be able to run twice.
        """

        def without_foundation() -> T:
            may_run_foundation.set(False)  # in the copy of the context that the thread has
            return work()

        with suppress(NeedsFoundationError):
            return await in_thread(limiter, without_foundation)
        own = self.foundation_forecasts if limiter is self.forecasts else self.bulk_foundation_forecasts
        return await in_thread(own, work)


def limiters(request: Request) -> ThreadLimiters:
    found: ThreadLimiters = request.app.state.limiters
    return found


async def in_thread(limiter: anyio.CapacityLimiter, work: Callable[[], T]) -> T:
    return await anyio.to_thread.run_sync(work, limiter=limiter)
