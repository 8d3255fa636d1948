"""Which items may be offered, and the best of those. Filtering comes before the cut, so lists stay full."""

from dataclasses import dataclass

import numpy as np

from nextlesson.compiled import compiled
from nextlesson.data.arrays import Bools, Floats, Ints
from nextlesson.data.log import Queries

NONE = -1
BLOCK = 64  # scores that are tested at once; in a large catalogue most blocks hold nothing good


@dataclass(frozen=True)
class CandidateFilter:
    """What a request rules out, beyond the items that each learner has taken."""

    barred: Bools | None = None  # by item, for every query
    among: Ints | None = None  # a row per query: only these items, padded with NONE
    locked: Bools | None = None  # by query and item

    def __getitem__(self, rows: slice) -> "CandidateFilter":
        among = None if self.among is None else self.among[rows]
        return CandidateFilter(self.barred, among, None if self.locked is None else self.locked[rows])

    def within(self, count: int, also_barred: Bools) -> "CandidateFilter":
        """For the first `count` items only, and with more of them barred."""
        return CandidateFilter(
            barred=(also_barred if self.barred is None else self.barred | also_barred)[:count],
            among=None if self.among is None else np.where(self.among < count, self.among, NONE),
            locked=None if self.locked is None else np.ascontiguousarray(self.locked[:, :count]),
        )


def best_eligible(
    scores: Floats, popularity: Floats, queries: Queries, width: int, limits: CandidateFilter | None = None
) -> tuple[Ints, Floats, Bools]:
    """The best items of each row, their scores, and where popularity stood in. Overwrites `scores`.

    Equal scores keep the catalogue's order. Items with no score come after all that have one.
    """
    if limits and limits.barred is not None:
        scores[:, limits.barred] = -np.inf
    if limits and limits.locked is not None:
        _shut(scores, limits.locked)
    if limits and limits.among is not None:
        is_allowed = np.zeros((len(scores), scores.shape[1] + 1), np.bool_)
        np.put_along_axis(is_allowed, limits.among, True, axis=1)
        scores[~is_allowed[:, :NONE]] = -np.inf
    histories = queries.histories
    return _select(scores, popularity, histories.starts, histories.ends, histories.events.items, width)


@compiled
def reordered(items: Ints, scores: Floats, is_fallback: Bools, k: int) -> tuple[Ints, Floats, Bools]:
    """The best `k` of each row by these scores. Equal scores keep their order."""
    chosen, best = np.full((len(items), k), NONE, np.int32), np.full((len(items), k), -np.inf, np.float32)
    stands_in, scratch = np.zeros((len(items), k), np.bool_), np.empty(items.shape[1] + 1, np.int32)
    for row in range(len(items)):
        listed = np.count_nonzero(items[row] != NONE)
        for place in range(_top(scores[row, :listed], chosen[row], best[row], scratch)):
            stands_in[row, place], chosen[row, place] = (
                is_fallback[row, chosen[row, place]],
                items[row, chosen[row, place]],
            )
    return chosen, best, stands_in


@compiled
def picked(scores: Floats, items: Ints) -> Floats:
    """Each row's scores for its own items; zero for the padding of a short list."""
    found = np.zeros(items.shape, np.float32)
    for row in range(len(items)):
        for place, item in enumerate(items[row]):
            found[row, place] = 0 if item == NONE else scores[row, item]
    return found


@compiled
def _shut(scores: Floats, locked: Bools) -> None:
    """Without a branch, which makes it many times faster than assigning through a mask."""
    for row in range(len(scores)):
        for item in range(scores.shape[1]):
            scores[row, item] = np.float32(-np.inf) if locked[row, item] else scores[row, item]


@compiled
def _select(
    scores: Floats, popularity: Floats, starts: Ints, ends: Ints, taken: Ints, width: int
) -> tuple[Ints, Floats, Bools]:
    items = np.full((len(scores), width), NONE, np.int32)
    best = np.full((len(scores), width), -np.inf, np.float32)
    is_fallback = np.zeros((len(scores), width), np.bool_)
    scratch = np.empty(scores.shape[1] + 1, np.int32)
    for row in range(len(scores)):
        for at in range(starts[row], ends[row]):
            scores[row, taken[at]] = -np.inf
        found = _top(scores[row], items[row], best[row], scratch)
        if found < width:
            stand_ins = np.full(len(popularity), -np.inf, np.float32)
            for item in range(len(popularity)):
                if np.isnan(scores[row, item]):
                    stand_ins[item] = popularity[item]
            for place in range(found, found + _top(stand_ins, items[row, found:], best[row, found:], scratch)):
                is_fallback[row, place] = True
                if found:
                    best[row, place] = best[row, found - 1] - 1 / (1 + best[row, place])
    return items, best, is_fallback


@compiled
def _top(scores: Floats, items: Ints, best: Floats, scratch: Ints) -> int:
    """Fill `items` and `best` with the highest scores above minus infinity, and say how many there were."""
    floor, passed = _floor(scores, len(items)), 0
    for start in range(0, len(scores), BLOCK):
        is_reached, end = False, min(start + BLOCK, len(scores))
        for item in range(np.uint64(start), np.uint64(end)):
            is_reached |= scores[item] >= floor
        for item in range(np.uint64(start), np.uint64(end if is_reached else start)):
            scratch[np.uint32(passed)] = item
            passed += scores[item] >= floor
    values = np.empty(passed, np.float32)
    for at in range(passed):
        values[at] = scores[scratch[at]]
    if passed > 256:
        for place, at in enumerate(np.argsort(-values, kind="mergesort")[: len(items)]):
            items[place], best[place] = scratch[at], values[at]
        return min(passed, len(items))
    # For so few, counting how many beat each one vectorises, and is faster than any sort.
    for at in range(passed):
        ahead, value, own = np.int32(0), values[at], scratch[at]
        for other in range(passed):
            ahead = np.int32(ahead + ((values[other] > value) | ((values[other] == value) & (scratch[other] < own))))
        if ahead < len(items):
            items[ahead], best[ahead] = scratch[at], value
    return min(passed, len(items))


@compiled
def _floor(scores: Floats, wanted: int) -> np.float32:
    """A value that at least `wanted` scores reach, if so many are eligible, and not many more."""
    lowest = np.float32(np.finfo(np.float32).min)
    lanes = 2 * wanted + 28
    if len(scores) < 2 * lanes or lanes > 512:
        return lowest
    peaks = np.full(lanes, lowest, np.float32)
    for start in range(0, len(scores), lanes):
        for lane in range(min(lanes, len(scores) - start)):
            score, peak = scores[np.uint64(start + lane)], peaks[lane]
            peaks[lane] = score if score > peak else peak
    floor = lowest
    for peak in peaks:
        if peak > floor:
            reached = np.int32(0)
            for lane in range(lanes):
                reached = np.int32(reached + (peaks[lane] >= peak))
            if reached >= wanted:
                floor = peak
    return floor
