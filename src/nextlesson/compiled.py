"""The one way in which loops are compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def compiled(function: Function) -> Function:
    """Compile on first use and keep the result on disk. The loop releases the GIL, so batches run side by side."""
    # These two flags let sums vectorise; unlike full fastmath, they keep NaN and infinity meaningful.
    jit = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
    return cast("Function", jit(function))
