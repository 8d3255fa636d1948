"""Learners' events as flat arrays."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from nextlesson.compiled import compiled
from nextlesson.data.arrays import Bools, Floats, Ints, Rows, offsets_of, row_numbers, spans
from nextlesson.data.event_types import EVENT_TYPES


@dataclass(frozen=True)
class Events:
    """One entry per event. A learner's events lie side by side, oldest first."""

    items: Ints
    times: Floats  # Unix seconds in 64 bits; NaN where unknown
    types: Ints
    weights: Floats
    ratings: Floats  # NaN where there is none
    is_first: Bools  # the learner's first event on this item

    def __getitem__(self, at: Ints) -> "Events":
        return Events(*(column[at] for column in vars(self).values()))


@dataclass(frozen=True)
class Histories:
    """Each history is a span of shared events, so a subset or a prefix copies nothing."""

    events: Events
    starts: Ints
    ends: Ints

    @classmethod
    def of(
        cls, lengths: Ints, items: Ints, times: Floats, types: Ints, ratings: Floats, weights: Mapping[str, float]
    ) -> Self:
        """From events that are already grouped by learner and in order."""
        items, offsets = np.array(items, np.int32), offsets_of(lengths)
        events = Events(
            items=items,
            times=np.array(times, np.float64),
            types=np.array(types, np.uint8),
            weights=np.array([weights[name] for name in EVENT_TYPES], np.float32)[types],
            ratings=np.array(ratings, np.float32),
            is_first=_firsts(offsets, items),
        )
        return cls(events, offsets[:-1], offsets[1:])

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Rows) -> "Histories":
        return Histories(self.events, self.starts[rows], self.ends[rows])

    @cached_property
    def lengths(self) -> Ints:
        return self.ends - self.starts

    def until(self, ends: Ints) -> Self:
        return replace(self, ends=ends)

    def flat(self) -> tuple[Ints, Ints]:
        """For every event of every history: the history's row, and the event's position in `events`."""
        return row_numbers(self.lengths), spans(self.starts, self.ends)

    def first_touches(self) -> tuple[Ints, Ints]:
        """As `flat`, for each learner's first event on each item."""
        rows, at = self.flat()
        is_first = self.events.is_first[at]
        return rows[is_first], at[is_first]

    def compacted(self) -> "Histories":
        """A copy that holds nothing outside these spans."""
        offsets = offsets_of(self.lengths)
        return Histories(self.events[spans(self.starts, self.ends)], offsets[:-1], offsets[1:])

    def followed_by(self, items: Ints, types: Ints, weights: Mapping[str, float]) -> "Histories":
        """A single history, with these events, at no known time, added to its end."""
        own, unknown = self.compacted().events, np.full(len(items), np.nan)
        return Histories.of(
            lengths=np.array([len(own.items) + len(items)]),
            items=np.append(own.items, items),
            times=np.append(own.times, unknown),
            types=np.append(own.types, types),
            ratings=np.append(own.ratings, unknown),
            weights=weights,
        )

    def where(self, is_kept: Bools | None, numbers: Ints | None = None) -> "Histories":
        """A copy with some of the events, in the order of `flat`, and perhaps with each item under a new number."""
        rows, at = self.flat()
        if is_kept is not None:
            rows, at = rows[is_kept], at[is_kept]
        events, offsets = self.events[at], offsets_of(np.bincount(rows, minlength=len(self)))
        if numbers is not None:
            items = numbers.astype(np.int32, copy=False)[events.items]
            events = replace(events, items=items, is_first=_firsts(offsets, items))
        return Histories(events, offsets[:-1], offsets[1:])

    def below(self, item_count: int) -> "Histories":
        """A copy without the events on items numbered from `item_count` on."""
        return self.where(self.events.items[spans(self.starts, self.ends)] < item_count)

    def select(self, rows: Ints) -> "Histories":
        """As indexing, where the row -1 stands for an empty history."""
        is_known = rows >= 0
        if not len(self):
            return Histories(self.events, np.zeros(len(rows), np.int64), np.zeros(len(rows), np.int64))
        return Histories(self.events, self.starts[rows] * is_known, self.ends[rows] * is_known)

    def latest_ratings(self) -> tuple[Ints, Ints, Floats]:
        """Row, item and rating, for each item that a history has rated. Of several ratings the last counts."""
        rows, at = self.flat()
        is_rated = ~np.isnan(self.events.ratings[at])
        rows, at = rows[is_rated][::-1], at[is_rated][::-1]
        latest = np.unique(rows << 32 | self.events.items[at], return_index=True)[1]
        return rows[latest], self.events.items[at[latest]], self.events.ratings[at[latest]]

    def interest(self) -> tuple[Ints, Ints, Floats]:
        """Row, item and W of the hybrid paper's equation 1: over the event types, the sum of log(1 + weight)."""
        events = self.events
        return _interest(self.starts, self.ends, events.items, events.types, events.weights)


@compiled
def _firsts(offsets: Ints, items: Ints) -> Bools:
    is_first, last_taken_by = np.empty(len(items), np.bool_), np.zeros(items.max() + 1 if len(items) else 0, np.int32)
    for row in range(1, len(offsets)):
        for at in range(offsets[row - 1], offsets[row]):
            is_first[at], last_taken_by[items[at]] = last_taken_by[items[at]] != row, row
    return is_first


@compiled
def _interest(starts: Ints, ends: Ints, items: Ints, types: Ints, weights: Floats) -> tuple[Ints, Ints, Floats]:
    capacity, count = (ends - starts).sum(), 0
    rows, found, interest = np.empty(capacity, np.int64), np.empty(capacity, np.int64), np.zeros(capacity, np.float32)
    for row in range(len(starts)):
        keys = items[starts[row] : ends[row]].astype(np.int64) << 5 | types[starts[row] : ends[row]]
        order, weight = np.argsort(keys), 0.0
        for place, at in enumerate(order):
            weight += weights[starts[row] + at]
            following = keys[order[place + 1]] if place + 1 < len(order) else -1
            if following != keys[at]:
                interest[count] += math.log1p(weight)
                weight = 0.0
            if following >> 5 != keys[at] >> 5:
                rows[count], found[count], count = row, keys[at] >> 5, count + 1
    return rows[:count], found[:count], interest[:count]
