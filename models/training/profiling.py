"""Memory profiling: the peak of the tensors that a piece of work allocates, on any device."""

import weakref
from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


def peak_allocation(work: Callable[[], object]) -> int:
    """The most bytes that tensors made by `work` hold at one time."""
    with _Meter() as meter:  # type: ignore[no-untyped-call]
        work()
    return int(meter.peak)


class _Meter(TorchDispatchMode):
    live = peak = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        given = {each.untyped_storage().data_ptr() for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor)}
        for storage in (each.untyped_storage() for each in tree_leaves(result) if isinstance(each, Tensor)):
            if storage.data_ptr() not in given:  # a view, or a result written in place, allocates nothing
                self.live += storage.nbytes()
                weakref.finalize(storage, self._free, storage.nbytes())
        self.peak = max(self.peak, self.live)
        return result

    def _free(self, size: int) -> None:
        self.live -= size
