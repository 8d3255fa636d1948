"""An event as it arrives and as it is stored, and the outcomes of trying to store it."""

from typing import NamedTuple

from nextlesson.data.event_types import EVENT_TYPES
from nextlesson.sources.import_buffer import UNCOMPLETE, ActivityType

TYPES = tuple(ActivityType.categories)  # an event's type is stored as its position here
IN_MODELS = tuple(EVENT_TYPES.index("view" if kind == UNCOMPLETE else kind) for kind in TYPES)  # by that position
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
    enrolment: str | None = None
    parent: str | None = None  # a resource's course
    is_by_staff: bool | None = None  # as far as its reader knows
    changed: float | None = None  # for a row of a table of enrolments, when its state was last set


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
    enrolment: str | None
    staff_in: str | None
