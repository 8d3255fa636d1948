"""An event as it arrives and as it is stored, and the outcomes of trying to store it."""

from typing import NamedTuple

from nextlesson.sources.import_buffer import ActivityType

TYPES = tuple(ActivityType.categories)  # an event's type is stored as its position here
STORED, DUPLICATE, ERASED, VOIDED, EXPIRED, LEFT_OUT = "stored", "duplicate", "erased", "voided", "expired", "left out"


class Event(NamedTuple):
    learner: str
    item: str
    time: float | None
    type: int
    rating: float | None
    id: str | None
    placed: float | None = None  # with no time, the one that its row in a file suggests
    given_item: str | None = None  # before an id map changed it


class EventRow(NamedTuple):
    """A row of `schema.events`, in the order of its columns."""

    learner: str
    digest: int
    seq: int
    item: str
    time: float | None
    type: int
    rating: float | None
    id: str | None
    received: int
    source: str
    given_learner: str | None
    given_item: str | None
    given_time: float | None
