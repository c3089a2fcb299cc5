"""The limits that grow with a file's size, so that a small file cannot take much memory or time."""

from collections.abc import Callable
from dataclasses import dataclass

from tempocast.service.errors import TooLargeError
from tempocast.service.ingest.errors import IngestError, limit_remedy
from tempocast.service.ingest.options import Limits

# About what memory these take while a file is read, beside their text.
ROW_BYTES, CELL_BYTES, OBJECT_BYTES = 24, 8, 64

_MIN_BYTES = 512 << 10  # a smaller file counts as this large
_MIN_VALUES = 5000  # and fewer values as this many
_BYTES_PER_VALUE = 8


@dataclass
class ExpansionBudget:
    """The bytes that one file may expand to. A step charges what it is about to build, before it builds it."""

    limits: Limits
    sent_bytes: Callable[[], int] = lambda: 0  # asked only of large jobs, since parsed JSON has to be measured
    used: int = 0

    @property
    def left(self) -> int:
        return self.limits.max_expansion * max(self.sent_bytes(), _MIN_BYTES) - self.used

    def allows(self, size: int) -> bool:
        return self.used + size <= self.limits.max_expansion * _MIN_BYTES or size <= self.left

    def charge(self, size: int, what: str) -> None:
        if not self.allows(size):
            cause = f"The file has {self.sent_bytes():,} bytes, but {what} would take over {self.used + self.left:,}"
            limit = f"The limit is {self.limits.max_expansion:,} times the file's size."
            raise TooLargeError(f"{cause} in memory. {limit} {limit_remedy('max_expansion')}")
        self.used += size

    def check_sparsity(self, empty: int, values: int, what: Callable[[], str]) -> None:
        """Like the function, but repeats that compress to nothing do not count as values."""
        if empty > self.limits.max_sparsity * _MIN_VALUES:
            check_sparsity(empty, min(values, self.sent_bytes() // _BYTES_PER_VALUE), self.limits, what())


def check_sparsity(empty: int, values: int, limits: Limits, what: str) -> None:
    """Refuse `empty` of `what` when they are out of proportion to the `values` that were sent."""
    if empty > (most := limits.max_sparsity * max(values, _MIN_VALUES)):
        cause = f"Too many {what}: {empty:,}, where the limit for so few values is {most:,}."
        raise IngestError(f"{cause} {limit_remedy('max_sparsity')}")
