"""Query deduplication: learners whose records are identical need only one list. In a log of enrolments, many are."""

import numpy as np

from nextlesson.batches import MAX_QUERIES_PER_BATCH
from nextlesson.compiled import compiled
from nextlesson.data.arrays import Ints, Rows
from nextlesson.data.preferences import Preferences
from nextlesson.pipeline.learners import LearnerBatch


def deduplicated(learners: LearnerBatch) -> tuple[LearnerBatch, Rows]:
    """The distinct learners, and for each of the given ones the row that stands for it."""
    if len(learners) <= MAX_QUERIES_PER_BATCH or learners.allowed_items is not None:
        return learners, slice(None)
    histories, values = learners.recorded, learners.queries.attributes
    own_rows = np.zeros((len(learners), 1), np.int32)  # keeps apart whoever has stated preferences
    own_rows[: len(learners.preferences), 0] = [
        row * (own != Preferences()) for row, own in enumerate(learners.preferences, 1)
    ]
    traits = np.hstack([values.tokens, values.numbers.view(np.int32), learners.segments, own_rows], dtype=np.int32)
    events = histories.events
    bits = events.times.view(np.int64), events.ratings.view(np.int32)  # so that NaN equals NaN
    rows, inverse = _distinct(histories.starts, histories.ends, events.items, events.types, *bits, traits)
    return learners[rows], inverse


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
