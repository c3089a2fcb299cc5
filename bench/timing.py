"""The timer that the benchmarks share. Each of them states its own repeats, warm-up and statistic."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

Work = Callable[[], object]
Trial = Callable[[], AbstractContextManager[Work]]  # sets one run up, yields the work to time, and cleans up


def trial(work: Work, before: Work = lambda: None, after: Work = lambda: None) -> Trial:
    """Only `work` is timed."""

    @contextmanager
    def run() -> Iterator[Work]:
        before()
        yield work
        after()

    return run


@dataclass(frozen=True, kw_only=True)
class Timer:
    repeats: int
    warm_up: int  # runs that come first and do not count
    statistic: Callable[[Sequence[float]], float]  # such as `min` or `statistics.median`

    def seconds(self, one: Trial) -> float:
        return self.interleaved(one)[0]

    def interleaved(self, *trials: Trial) -> list[float]:
        """The seconds of each trial. They take turns, so that a change in the machine's load affects all alike."""
        rounds = [[_time(each) for each in trials] for _ in range(self.warm_up + self.repeats)]
        return [self.statistic(times) for times in zip(*rounds[self.warm_up :], strict=True)]


def _time(one: Trial) -> float:
    with one() as work:
        began = time.perf_counter()
        work()
        return time.perf_counter() - began
