"""The one path from queries to lists. Python, the command line and every check on quality go through it."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from numbers import Integral
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from nextlesson.compiled import cores
from nextlesson.data.arrays import Bools, Floats, Ints
from nextlesson.data.log import Queries
from nextlesson.errors import InputError
from nextlesson.models.base import AnyScorer
from nextlesson.models.top_k import CandidateFilter, best_eligible, reordered

T = TypeVar("T")
MAX_QUERIES_PER_BATCH = 256
MAX_SCORES_PER_BATCH = 4_000_000


@dataclass(frozen=True)
class Lists:
    """A row per query, best first. A list that runs out of eligible items ends in `NONE`."""

    items: Ints
    scores: Floats
    is_fallback: Bools  # popularity stood in

    def __getitem__(self, rows: Ints) -> "Lists":
        return Lists(*(each[rows] for each in vars(self).values()))

    def cut(self, k: int) -> "Lists":
        return Lists(*(np.ascontiguousarray(each[:, :k]) for each in vars(self).values()))


def checked_length(k: int) -> int:
    if not isinstance(k, Integral) or k < 1:
        raise InputError(f"k is {k!r}. Ask for a whole number of items, 1 or more.")
    return int(k)


def rank(scorer: AnyScorer, popularity: Floats, queries: Queries, k: int) -> Lists:
    """With no rule but that taken items are left out. `tutoring.index` adds the others."""
    batches = in_batches(
        lambda rows: rank_batch(scorer, popularity, queries[rows], k, CandidateFilter()), len(queries), len(popularity)
    )
    return joined(batches)


def rank_batch(scorer: AnyScorer, popularity: Floats, queries: Queries, k: int, limits: CandidateFilter) -> Lists:
    proposal = scorer.retrieve(queries, limits.barred)
    width = min(max(k, proposal.width), len(popularity))
    items, scores, is_fallback = best_eligible(proposal.scores, popularity, queries, width, limits)
    if proposal.is_popular is not None:
        is_fallback |= np.take_along_axis(proposal.is_popular, items, axis=1)
    if proposal.rescore is None:
        return Lists(items, scores, is_fallback).cut(k)
    return Lists(*reordered(items, proposal.rescore(items), is_fallback, min(k, width)))


def joined(batches: Iterable[Lists]) -> Lists:
    parts = [vars(batch).values() for batch in batches]
    return Lists(*(parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))))


def rate(scorer: AnyScorer, queries: Queries, items: Ints) -> Floats:
    """The rating that each query would give its one item."""
    if not len(items):
        return np.zeros(0, np.float32)
    return np.concatenate(list(in_batches(lambda rows: scorer.rate(queries[rows], items[rows]), len(items), 1)))


def in_batches(
    work: Callable[[slice], T], query_count: int, item_count: int, most: int = MAX_QUERIES_PER_BATCH
) -> Iterator[T]:
    """Small batches bound the memory and stay in the cache; each core works on its own."""
    size = max(1, min(most, MAX_SCORES_PER_BATCH // max(1, item_count)))
    if query_count <= size:
        yield work(slice(0, query_count))
        return
    with _thread_pools().limit(limits=1, user_api="blas"), ThreadPoolExecutor(cores()) as pool:
        yield from pool.map(work, (slice(start, start + size) for start in range(0, query_count, size)))


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
