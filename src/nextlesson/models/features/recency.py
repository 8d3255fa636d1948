"""Several poolings of a history, from its newest item alone to all of its items."""

import math

import numpy as np

from nextlesson.compiled import compiled
from nextlesson.data.arrays import Bools, Floats, Ints
from nextlesson.data.histories import Histories
from nextlesson.models.features.bags import Bags

POOLINGS = ("newest", "second newest", "last visited", "recent", "session", "whole")
NEWEST, SECOND_NEWEST, LAST_VISITED, RECENT, SESSION, WHOLE = range(len(POOLINGS))
MAX_EVENTS = 200
MAX_ITEMS = 40
DECAY_PER_NEW_ITEM = 0.65
DECAY_PER_EVENT = 0.85
SESSION_SECONDS = 3600.0


def recency_bags(histories: Histories, item_count: int) -> Bags:
    """An empty history holds the one extra item `item_count`, which stands for "nothing yet"."""
    events, spans = histories.events, (histories.starts, histories.ends)
    return Bags(*_weigh(*spans, events.items, events.times, events.weights, events.is_first, item_count))


@compiled
def _weigh(
    starts: Ints, ends: Ints, items: Ints, times: Floats, strengths: Floats, is_first: Bools, item_count: int
) -> tuple[Ints, Ints, Floats]:
    capacity = 0
    for row in range(len(starts)):
        capacity += max(1, min(ends[row] - starts[row], MAX_ITEMS))
    offsets = np.zeros(len(starts) + 1, np.int64)
    indices, weights = np.empty(capacity, np.int32), np.zeros((capacity, WHOLE + 1), np.float32)
    entry_of = np.full(item_count, -1, np.int64)
    used = 0
    for row in range(len(starts)):
        begin, last = used, ends[row] - 1
        new_items, recent, session = 0, 1.0, 1.0
        for at in range(last, max(starts[row], ends[row] - MAX_EVENTS) - 1, -1):
            if entry_of[items[at]] < begin:
                if used - begin == MAX_ITEMS:
                    break
                entry_of[items[at]], indices[used] = used, items[at]
                used += 1
            entry = entry_of[items[at]]
            if is_first[at]:
                if new_items <= SECOND_NEWEST:
                    weights[entry, new_items] = 1
                weights[entry, RECENT] = recent
                new_items, recent = new_items + 1, recent * DECAY_PER_NEW_ITEM
            elapsed = times[last] - times[at]
            in_session = session / (1 + elapsed / SESSION_SECONDS) if elapsed > 0 else session
            weights[entry, SESSION] = max(weights[entry, SESSION], in_session)
            weights[entry, WHOLE] += strengths[at]
            session *= DECAY_PER_EVENT
        if used == begin:
            indices[used], weights[used] = item_count, 1
            used += 1
        weights[begin, LAST_VISITED] = 1
        for entry in range(begin, used):
            weights[entry, WHOLE] = math.log1p(weights[entry, WHOLE]) / math.sqrt(used - begin)
        offsets[row + 1] = used
    return offsets, indices[:used], weights[:used]
