"""Splitting work into pieces of bounded size."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

BLOCK_CELLS = 2**21
BLOCK_SERIES = 4000


def batches(items: Sequence[T], size: int = 1000) -> Iterator[Sequence[T]]:
    """Pieces short enough for an IN list."""
    return (items[first : first + size] for first in range(0, len(items), size))


def blocks(items: Iterable[T], cells: Callable[[T], int]) -> Iterator[list[T]]:
    """Runs of series that are small enough to hold in memory, or to write in one short transaction."""
    block: list[T] = []
    size = 0
    for item in items:
        block.append(item)
        size += cells(item)
        if size >= BLOCK_CELLS or len(block) == BLOCK_SERIES:
            yield block
            block, size = [], 0
    if block:
        yield block
