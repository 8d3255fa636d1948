"""The processes that train one model, each on its shard of the learners. On one machine there is only one."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nextlesson.data.arrays import Floats

T = TypeVar("T")
QUANTILE_SAMPLE = 10_000  # values that each process sends to estimate a quantile


class ProcessGroup:
    """All processes must make the same calls, in order, from one thread. A cluster overrides `each` and `sum`."""

    size, rank = 1, 0

    def each(self, own: T) -> Iterator[T]:
        """Every process's value in turn, so that no process has to hold them all."""
        yield own

    def sum(self, own: ArrayLike) -> NDArray[Any]:
        return np.asarray(own)

    def side_executor(self) -> Executor:
        """Runs jobs in order on a second thread, or inline with several processes, whose calls must keep in step."""
        return ThreadPoolExecutor(1) if self.size == 1 else _InlineExecutor()

    def all_gather(self, own: NDArray[Any]) -> NDArray[Any]:
        return own if self.size == 1 else np.concatenate(list(self.each(own)))

    def span(self, values: Floats) -> tuple[float, float]:
        """The minimum and maximum over all processes. NaN if any value is."""
        ends = self.all_gather(np.array([values.min(), values.max()] if len(values) else [], np.float64))
        return (float(ends.min()), float(ends.max())) if len(ends) else (np.nan, np.nan)

    def quantiles(self, values: Floats, shares: ArrayLike) -> Floats:
        """Exact for one process; for several, from an evenly spaced sample of each one's values."""
        if self.size > 1:
            step = 1 + int(self.sum(len(values))) // (QUANTILE_SAMPLE * self.size)
            values = np.append(self.all_gather(np.sort(values)[::step]), self.span(values))
        found: Floats = np.quantile(values, np.asarray(shares))
        return found


class _InlineExecutor(Executor):
    def submit(self, job: Callable[..., T], /, *arguments: Any, **named: Any) -> Future[T]:
        done = Future[T]()
        done.set_result(job(*arguments, **named))
        return done


SINGLE_PROCESS = ProcessGroup()
