"""A log or a stream knows an event's exact time and actor, so a sync's copy of that event is then removed."""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

import sqlalchemy as sa

from nextlesson.data.enrolments import BEGINNINGS
from nextlesson.store import activity, connections, schema, standby
from nextlesson.store.database import among
from nextlesson.store.days import DAY
from nextlesson.store.events import EventRow
from nextlesson.store.statuses import COMPLETIONS, STATUS_TYPES, Status, stored_statuses

_events = schema.events


def replace_by_live_events(connection: sa.Connection, new: Sequence[EventRow]) -> None:
    if learners := {row.learner for row in new if row.type in STATUS_TYPES}:
        remove(connection, learners)


def remove(connection: sa.Connection, learners: Collection[str] | None = None) -> None:
    """If the other source is undone, the next sync writes the event again."""
    if (link := connections.find(connection)) is None:
        return
    whose = [] if learners is None else [among(_events.c.learner, learners)]
    stored = stored_statuses(connection, _events, *whose)
    copies = {each.seq: (pair[0], each.time) for pair, own in stored.items() for each in _copies(own, link.id)}
    if copies:
        connection.execute(_events.delete().where(among(_events.c.seq, copies)))
        activity.count_events(connection, [(when, -1) for _, when in copies.values() if when is not None])
        standby.promote(connection, among(schema.standby_events.c.learner, {learner for learner, _ in copies.values()}))


def _copies(statuses: Sequence[Status], sync: str) -> Iterator[Status]:
    """The sync's events on one learner and course that another source has too."""
    completions = [each for each in statuses if each.type in COMPLETIONS]
    if any(each.source != sync for each in completions):
        yield from (each for each in completions if each.source == sync)
    for earlier, later in pairwise(each for each in statuses if each.type not in COMPLETIONS):
        are_beginnings = earlier.type in BEGINNINGS and later.type in BEGINNINGS
        if (earlier.source == sync) == (later.source == sync) or not (are_beginnings or earlier.type == later.type):
            continue
        if later.source == sync:
            yield later
        # An enrolment that comes much later is a second one. A day allows for a log that was read in the wrong zone.
        elif not are_beginnings or earlier.time is None or (later.time or 0) - earlier.time < DAY:
            yield earlier
