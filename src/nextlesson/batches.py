"""Working through many queries a batch at a time."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from nextlesson.compiled import cores

T = TypeVar("T")
MAX_QUERIES_PER_BATCH = 256
MAX_SCORES_PER_BATCH = 4_000_000
_thread_pools = cache(ThreadpoolController)


def in_batches(work: Callable[[slice], T], query_count: int, item_count: int) -> Iterator[T]:
    """Small batches bound the memory and stay in the cache. Each core works on its own batch."""
    size = max(1, min(MAX_QUERIES_PER_BATCH, MAX_SCORES_PER_BATCH // max(1, item_count)))
    if query_count <= size:
        yield work(slice(0, query_count))
        return
    with _thread_pools().limit(limits=1, user_api="blas"), ThreadPoolExecutor(cores()) as pool:
        yield from pool.map(work, (slice(start, start + size) for start in range(0, query_count, size)))
