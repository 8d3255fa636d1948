"""Selecting the best items from a matrix of scores, with a row for each query."""

import numpy as np

from nextlesson.compiled import compiled
from nextlesson.data.arrays import NONE, Bools, Floats, Ints
from nextlesson.data.histories import Histories

BLOCK = 64  # scores that are tested at once; in a large catalogue most blocks hold nothing good
_NO_MASK = np.zeros((0, 0), np.bool_)


def top_k(scores: Floats, k: int, is_eligible: Bools = _NO_MASK) -> Ints:
    """Each row's best items, padded with NONE. Equal scores keep the catalogue's order.

    An item that scores minus infinity is never chosen. `is_eligible` has a row for each query, or one for all.
    """
    return _top_k(scores, is_eligible, min(k, scores.shape[1]))


def exclude_taken(scores: Floats, histories: Histories, courses: Ints | None = None) -> None:
    """`courses` gives each item's column, where that is not its own number."""
    columns = np.arange(scores.shape[1], dtype=np.int32) if courses is None else courses
    _exclude(scores, histories.starts, histories.ends, histories.events.items, columns)


@compiled
def picked(scores: Floats, items: Ints) -> Floats:
    """Each row's scores for its own items; zero for the padding of a short list."""
    found = np.zeros(items.shape, np.float32)
    for row in range(len(items)):
        for place, item in enumerate(items[row]):
            found[row, place] = 0 if item == NONE else scores[row, item]
    return found


@compiled
def put(scores: Floats, items: Ints, values: Floats) -> None:
    """The inverse of `picked`."""
    for row in range(len(items)):
        for place, item in enumerate(items[row]):
            if item != NONE:
                scores[row, item] = values[row, place]


@compiled
def _exclude(scores: Floats, starts: Ints, ends: Ints, taken: Ints, columns: Ints) -> None:
    for row in range(len(scores)):
        for at in range(starts[row], ends[row]):
            if columns[taken[at]] < scores.shape[1]:
                scores[row, columns[taken[at]]] = -np.inf


@compiled
def _top_k(scores: Floats, is_eligible: Bools, k: int) -> Ints:
    items, count = np.full((len(scores), k), NONE, np.int32), scores.shape[1]
    masked, scratch = np.empty(count, np.float32), np.empty(count + 1, np.int32)
    for row in range(len(scores) if k else 0):
        if len(is_eligible):
            mask = row % len(is_eligible)
            for item in range(count):
                masked[item] = scores[row, item] if is_eligible[mask, item] else np.float32(-np.inf)
        _top(masked if len(is_eligible) else scores[row], items[row], scratch)
    return items


@compiled
def _top(scores: Floats, items: Ints, scratch: Ints) -> None:
    threshold, passed = _threshold(scores, len(items)), 0
    for start in range(0, len(scores), BLOCK):
        is_reached, end = False, min(start + BLOCK, len(scores))
        for item in range(np.uint64(start), np.uint64(end)):
            is_reached |= scores[item] >= threshold
        for item in range(np.uint64(start), np.uint64(end if is_reached else start)):
            scratch[np.uint32(passed)] = item
            passed += scores[item] >= threshold
    values = np.empty(passed, np.float32)
    for at in range(passed):
        values[at] = scores[scratch[at]]
    if passed > 256:
        for place, at in enumerate(np.argsort(-values, kind="mergesort")[: len(items)]):
            items[place] = scratch[at]
        return
    # For so few, counting how many beat each one vectorises, and is faster than any sort.
    for at in range(passed):
        ahead, value, own = np.int32(0), values[at], scratch[at]
        for other in range(passed):
            ahead = np.int32(ahead + ((values[other] > value) | ((values[other] == value) & (scratch[other] < own))))
        if ahead < len(items):
            items[ahead] = own


@compiled
def _threshold(scores: Floats, wanted: int) -> np.float32:
    """A lower bound on the `wanted` best scores that few other scores reach."""
    lowest = np.float32(np.finfo(np.float32).min)
    lanes = 2 * wanted + 28
    if len(scores) < 2 * lanes or lanes > 512:
        return lowest
    peaks = np.full(lanes, lowest, np.float32)
    for start in range(0, len(scores), lanes):
        for lane in range(min(lanes, len(scores) - start)):
            score, peak = scores[np.uint64(start + lane)], peaks[lane]
            peaks[lane] = score if score > peak else peak
    threshold = lowest
    for peak in peaks:
        if peak > threshold:
            reached = np.int32(0)
            for lane in range(lanes):
                reached = np.int32(reached + (peaks[lane] >= peak))
            if reached >= wanted:
                threshold = peak
    return threshold
