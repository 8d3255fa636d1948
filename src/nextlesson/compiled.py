"""Compiling loops with numba."""

import os
import sys
from collections.abc import Callable
from typing import TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., object])
_is_interpreted = False


def interpret_loops() -> None:
    """For a process that gives one small answer, which plain Python does in less time than numba takes to load.

    It must be called before any module with a loop is imported.
    """
    global _is_interpreted
    _is_interpreted = "numba" not in sys.modules


def cores() -> int:
    """How many threads of compiled loops are worth running."""
    return min(16, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


def compiled(function: Function) -> Function:
    """Compile on first use and keep the result on disk. The loop releases the GIL, so batches run side by side."""
    if _is_interpreted:
        return function
    import numba

    # These two flags let sums vectorise; unlike full fastmath, they keep NaN and infinity meaningful.
    jit = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
    return cast("Function", jit(function))
