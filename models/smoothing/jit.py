"""Just-in-time compilation with Numba, and a cache on disk that cannot go stale."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])
Struct = Any  # Numba reads the fields of a structured array as attributes

# Numba checks only a function's own file, but it builds in the code and constants that it takes from the others.
_STAMP = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def compiled(function: Function) -> Function:
    """For loops that only other compiled code calls."""
    return cast(Function, numba.njit(function, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True))


def cached(function: Function) -> Function:
    """For loops that Python calls."""
    function.__qualname__ += f"_{_STAMP:08x}"
    return cast(Function, numba.njit(function, error_model="numpy", cache=True, nogil=True))
