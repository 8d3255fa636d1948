"""A learner's progress on an item, after all their events on it."""

import numpy as np

from nextlesson.compiled import compiled
from nextlesson.data.arrays import Bools, Ints
from nextlesson.data.event_types import EVENT_TYPES, OUTCOMES
from nextlesson.data.histories import Histories

UNTOUCHED, LOOKED, ENROLLED, STARTED, FAILED, SUSPENDED, WITHDRAWN, COMPLETED, PASSED = range(9)


def _after(progress: int, event: str) -> int:
    """Nothing undoes a pass. Only a failure undoes a completion, as when handed-in work is marked."""
    if progress == PASSED or event == "pass":
        return PASSED
    if event in ("complete", "fail"):
        return COMPLETED if event == "complete" else FAILED
    if progress == COMPLETED:
        return COMPLETED
    if event in ("withdraw", "suspend"):
        return WITHDRAWN if event == "withdraw" else SUSPENDED
    reached = {"enrol": ENROLLED, "assign": ENROLLED, "start": STARTED}.get(event, LOOKED)
    return reached if progress in (SUSPENDED, WITHDRAWN) and reached != LOOKED else max(progress, reached)


AFTER = np.array([[_after(progress, event) for event in EVENT_TYPES] for progress in range(PASSED + 1)], np.uint8)


def tracked_items(histories: Histories, item_count: int) -> Bools:
    """The items on which the log records outcomes."""
    events = histories.events
    is_outcome = np.isin(events.types, [EVENT_TYPES.index(name) for name in OUTCOMES])
    return np.bincount(events.items[is_outcome], minlength=item_count) > 0


def progress_of(history: Histories, item_count: int) -> Ints:
    """By item, for a single history."""
    progress = np.zeros(item_count, np.uint8)
    apply_events(history.events.items, history.events.types, history.starts[0], history.ends[0], progress)
    return progress


def finished_items(history: Histories, is_tracked: Bools) -> Bools:
    """By item, for a single history. Where the log records no outcome, a rating says "finished"."""
    is_finished, rated = progress_of(history, len(is_tracked)) >= COMPLETED, history.latest_ratings()[1]
    is_finished[rated[~is_tracked[rated]]] = True
    return is_finished


@compiled
def apply_events(items: Ints, types: Ints, start: int, end: int, progress: Ints) -> None:
    for at in range(start, end):
        progress[items[at]] = AFTER[progress[items[at]], types[at]]


@compiled
def is_met(progress: Ints, is_tracked: Bools) -> Bools:
    """Whether an item counts as done for those that require it. For single values and for arrays."""
    met: Bools = (progress >= COMPLETED) | (~is_tracked & (progress >= LOOKED) & (progress <= STARTED))
    return met
