"""Context features of a history: its length, its pace, and the type and rating of its last event."""

import math

import numpy as np

from nextlesson.compiled import compiled
from nextlesson.data.arrays import Bools, Floats, Ints
from nextlesson.data.histories import Histories

_TYPES = 12  # saved networks depend on this width; a later event type shares the last column
_NUMBERS = 9
CONTEXT_WIDTH = _NUMBERS + _TYPES


def context_of(histories: Histories, scale: Floats) -> Floats:
    """Each column is of the order of one. All are zero for an empty history."""
    events = histories.events
    spans = (histories.starts, histories.ends)
    return _context(*spans, events.items, events.times, events.types, events.ratings, events.is_first, scale)


def last_times(histories: Histories, default: float) -> Floats:
    """The time of each history's last event, or `default` where there is none."""
    return _last_times(histories.starts, histories.ends, histories.events.times, default)


@compiled
def _context(
    starts: Ints, ends: Ints, items: Ints, times: Floats, types: Ints, ratings: Floats, is_first: Bools, scale: Floats
) -> Floats:
    context = np.zeros((len(starts), CONTEXT_WIDTH), np.float32)
    for row in range(len(starts)):
        length, last = ends[row] - starts[row], ends[row] - 1
        if length == 0:
            continue
        previous = max(starts[row], last - 1)
        gap, span = times[last] - times[previous], times[last] - times[starts[row]]
        rating = (ratings[last] - scale[0]) / scale[1]
        context[row, 0] = math.log1p(length) / 2
        context[row, 1] = length == 1
        context[row, 2] = length == 2
        context[row, 3] = math.log1p(gap / 10) / 4 if gap > 0 else 0
        context[row, 4] = math.log1p(span / 3600) / 4 if span > 0 else 0
        context[row, 5] = 0 if math.isnan(rating) else min(3.0, max(-3.0, rating))
        context[row, 6] = not is_first[last]
        context[row, 7] = items[last] - items[previous] == 1
        context[row, 8] = items[last] - items[previous] == -1
        context[row, _NUMBERS + min(types[last], _TYPES - 1)] = 1
    return context


@compiled
def _last_times(starts: Ints, ends: Ints, times: Floats, default: float) -> Floats:
    last = np.full(len(starts), default)
    for row in range(len(starts)):
        if ends[row] > starts[row] and not math.isnan(times[ends[row] - 1]):
            last[row] = times[ends[row] - 1]
    return last
