"""Which incoming events do not count: those of staff, of excluded or erased learners, and expired or voided ones."""

from collections.abc import Sequence

import sqlalchemy as sa

from nextlesson.store import identities, schema, staff
from nextlesson.store.database import among, as_json, fetch
from nextlesson.store.events import ERASED, EXPIRED, LEFT_OUT, VOIDED, Event

_VOIDED = sa.select(schema.voided.c.id).where(among(schema.voided.c.id))


class Screen:
    """Looks up all that it needs for these events at once, so that checking one costs no query."""

    def __init__(self, connection: sa.Connection, events: Sequence[Event], oldest: float) -> None:
        self._oldest = oldest
        self._canonical = canonical = identities.resolved(connection, dict.fromkeys(each.learner for each in events))
        self._erased = identities.erased_until(connection, {*canonical, *filter(None, canonical.values())})
        if self._erased:
            self._erased |= identities.erased_until(
                connection, [key for each in events for key in self._tombstones(each)]
            )
        ids = {event.id for event in events if event.id}
        self._voided = {each for (each,) in fetch(connection, _VOIDED, as_json(ids))} if ids else set()
        self._staff = staff.rules(connection, set(filter(None, canonical.values())))
        people = {given for given, learner in canonical.items() if learner and learner in self._staff}
        places = {(each.item, each.parent) for each in events if each.is_by_staff or each.learner in people}
        self._courses = staff.courses_of(connection, places) if places else {}

    def staff_in(self, learner: str, event: Event) -> str | None:
        """The event's course, if its learner is staff there."""
        course = self._courses.get((event.item, event.parent)) if self._courses else None
        return course if course and self._staff.includes(learner, course, by_default=bool(event.is_by_staff)) else None

    def check(self, event: Event, time: float | None) -> tuple[str, str | None]:
        """The learner's canonical id, and the reason to refuse the event if there is one."""
        learner = self._canonical[event.learner]
        if learner is None:
            return "", LEFT_OUT
        if self._erased:
            until = self._erased.get(event.learner) or self._erased.get(learner)
            if until and (time is None or time <= until or self._erased.keys() & self._tombstones(event)):
                return learner, ERASED
        if time is not None and time < self._oldest:
            return learner, EXPIRED
        return learner, VOIDED if event.id in self._voided else None

    def _tombstones(self, event: Event) -> list[str]:
        return identities.tombstones_of(event.learner, event.id, event.time) if event.learner in self._erased else []
