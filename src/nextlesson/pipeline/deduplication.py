"""Queries that are exactly alike need only one answer. In a log of enrolments, many are."""

import numpy as np

from nextlesson.compiled import compiled
from nextlesson.data.arrays import Ints
from nextlesson.data.log import Queries


def distinct(queries: Queries, segments: Ints) -> tuple[Ints, Ints]:
    """The rows to answer, and for every row which of those answers is its own."""
    histories, values, events = queries.histories, queries.attributes, queries.histories.events
    traits = np.hstack([values.tokens, values.numbers.view(np.int32), segments], dtype=np.int32)
    bits = events.times.view(np.int64), events.ratings.view(np.int32)  # so that NaN equals NaN
    return _distinct(histories.starts, histories.ends, events.items, events.types, *bits, traits)


@compiled
def _distinct(
    starts: Ints, ends: Ints, items: Ints, types: Ints, times: Ints, ratings: Ints, traits: Ints
) -> tuple[Ints, Ints]:
    slots = np.full(2 * len(starts) + 1, -1, np.int64)
    rows, which, count = np.empty(len(starts), np.int64), np.empty(len(starts), np.int64), 0
    for row in range(len(starts)):
        code = np.int64(0)
        for at in range(starts[row], ends[row]):
            code = (code + items[at] + 1 + times[at] + (times[at] >> 32)) * 0x5851F42D4C957F2D + types[at]
        for trait in traits[row]:
            code = (code + trait) * 0x5851F42D4C957F2D
        slot = (code >> 16) % len(slots)
        while slots[slot] >= 0:
            other = rows[slots[slot]]
            shift = starts[other] - starts[row]
            is_same = ends[other] - ends[row] == shift and (traits[other] == traits[row]).all()
            for at in range(starts[row], ends[row] if is_same else starts[row]):
                is_same &= items[at] == items[at + shift] and types[at] == types[at + shift]
                is_same &= times[at] == times[at + shift] and ratings[at] == ratings[at + shift]
            if is_same:
                break
            slot = (slot + 1) % len(slots)
        if slots[slot] < 0:
            slots[slot], rows[count], count = count, row, count + 1
        which[row] = slots[slot]
    return rows[:count], which
