"""Where a learner stands with an item, after all their events on it."""

import numpy as np

from nextlesson.compiled import compiled
from nextlesson.data.arrays import Flags, Ints
from nextlesson.data.event_types import EVENT_TYPES, OUTCOMES
from nextlesson.data.histories import Histories

UNTOUCHED, LOOKED, ENROLLED, STARTED, FAILED, WITHDRAWN, COMPLETED, PASSED = range(8)


def _after(standing: int, event: str) -> int:
    """Nothing undoes a pass. Only a failure undoes a completion, as when handed-in work is marked."""
    if standing == PASSED or event == "pass":
        return PASSED
    if event in ("complete", "fail"):
        return COMPLETED if event == "complete" else FAILED
    if standing == COMPLETED:
        return COMPLETED
    if event == "withdraw":
        return WITHDRAWN
    reached = {"enrol": ENROLLED, "start": STARTED}.get(event, LOOKED)
    return reached if standing == WITHDRAWN and reached != LOOKED else max(standing, reached)


AFTER = np.array([[_after(standing, event) for event in EVENT_TYPES] for standing in range(PASSED + 1)], np.uint8)


def tracked_items(histories: Histories, item_count: int) -> Flags:
    """The items on which the log records outcomes."""
    events = histories.events
    is_outcome = np.isin(events.types, [EVENT_TYPES.index(name) for name in OUTCOMES])
    return np.bincount(events.items[is_outcome], minlength=item_count) > 0


def standing_of(history: Histories, item_count: int) -> Ints:
    """By item, for a single history."""
    standing = np.zeros(item_count, np.uint8)
    follow(history.events.items, history.events.types, history.starts[0], history.ends[0], standing)
    return standing


@compiled
def follow(items: Ints, types: Ints, start: int, end: int, standing: Ints) -> None:
    for at in range(start, end):
        standing[items[at]] = AFTER[standing[items[at]], types[at]]


@compiled
def is_met(standing: Ints, is_tracked: Flags) -> Flags:
    """Whether an item counts as done for those that require it. For single values and for arrays."""
    met: Flags = (standing >= COMPLETED) | (~is_tracked & (standing >= LOOKED) & (standing <= STARTED))
    return met
