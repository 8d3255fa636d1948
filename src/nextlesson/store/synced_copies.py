"""Of a sync's event and another source's copy of it, the one that says more counts, and the other stands by."""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

import sqlalchemy as sa

from nextlesson.data.enrolments import BEGINNINGS
from nextlesson.days import DAY
from nextlesson.store import activity, connections, schema, standby
from nextlesson.store.database import among
from nextlesson.store.events import EventRow
from nextlesson.store.statuses import COMPLETIONS, STATUS_TYPES, Status, stored_statuses

_events = schema.events


def replace_by_live_events(connection: sa.Connection, new: Sequence[EventRow]) -> None:
    if learners := {row.learner for row in new if row.type in STATUS_TYPES}:
        remove(connection, learners)


def remove(connection: sa.Connection, learners: Collection[str] | None = None) -> None:
    if (link := connections.find(connection)) is None:
        return
    whose = [] if learners is None else [among(_events.c.learner, learners)]
    stored = stored_statuses(connection, _events, *whose)
    kept_for = {copy.seq: kept.seq for own in stored.values() for copy, kept in _copies(own, link.id)}
    if not kept_for:
        return
    found = connection.execute(_events.select().where(among(_events.c.seq, {*kept_for, *kept_for.values()})))
    rows = {row.seq: EventRow(*row) for row in found}
    copies = [rows[seq] for seq in kept_for]
    connection.execute(_events.delete().where(among(_events.c.seq, kept_for)))
    standby.keep_duplicates(connection, [(copy, rows[kept_for[copy.seq]]) for copy in copies])
    activity.count_events(connection, [(copy.time, -1) for copy in copies if copy.time is not None])
    standby.promote(connection, among(schema.standby_events.c.learner, {copy.learner for copy in copies}))


def _copies(statuses: Sequence[Status], sync: str) -> Iterator[tuple[Status, Status]]:
    """For one learner and course: each copy, with the event that is kept.

    A log or a stream knows the exact time, but it may not know that an enrolment was assigned.
    """
    completions = [each for each in statuses if each.type in COMPLETIONS]
    if other := next((each for each in completions if each.source != sync), None):
        yield from ((each, other) for each in completions if each.source == sync)
    for earlier, later in pairwise(each for each in statuses if each.type not in COMPLETIONS):
        are_beginnings = earlier.type in BEGINNINGS and later.type in BEGINNINGS
        if (earlier.source == sync) == (later.source == sync) or not (are_beginnings or earlier.type == later.type):
            continue
        synced, other = (earlier, later) if earlier.source == sync else (later, earlier)
        # An enrolment that comes much later is a second one. A day allows for a log that was read in the wrong zone.
        is_same_day = earlier.time is None or (later.time or 0) - earlier.time < DAY
        if (synced.type, other.type) == ("assign", "enrol") and is_same_day:
            yield other, synced
        elif synced is later or not are_beginnings or is_same_day:
            yield synced, other
