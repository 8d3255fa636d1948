"""Which incoming events are rejected: those of excluded or erased learners, and expired, voided or known ones."""

import re
from collections.abc import Sequence

import sqlalchemy as sa

from nextlesson.store import identities, schema
from nextlesson.store.database import Row, among, as_json, fetch
from nextlesson.store.events import DUPLICATE, ERASED, EXPIRED, LEFT_OUT, VOIDED, Event

_UUID = re.compile(r"(urn:uuid:)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_VOIDED = sa.select(schema.voided).where(among(schema.voided.c.id))
_WITH_IDS = sa.select(*schema.events.c["id", "learner", "item", "type"]).where(among(schema.events.c.id))


class Screen:
    """Looks up all that it needs for these events at once, so that checking one costs no query."""

    def __init__(self, connection: sa.Connection, events: Sequence[Event], oldest: float) -> None:
        self._oldest = oldest
        self._canonical = canonical = identities.resolved(connection, dict.fromkeys(each.learner for each in events))
        self._erased = identities.erased_until(connection, {*canonical, *filter(None, canonical.values())})
        if self._erased:
            self._erased |= identities.erased_until(connection, filter(None, map(self._tombstone, events)))
        self._voided: set[str] = set()
        self._known: set[Row] = set()
        if ids := {event.id for event in events if event.id}:
            self._voided.update(each for (each,) in fetch(connection, _VOIDED, as_json(ids)))
            self._known.update(_identity(*row) for row in fetch(connection, _WITH_IDS, as_json(ids)))

    def check(self, event: Event, time: float | None) -> tuple[str, str | None]:
        """The learner's canonical id, and the reason to reject the event if there is one."""
        learner = self._canonical[event.learner]
        if learner is None:
            return "", LEFT_OUT
        if self._erased:
            until = self._erased.get(event.learner) or self._erased.get(learner)
            if until and (time is None or time <= until or self._tombstone(event) in self._erased):
                return learner, ERASED
        if time is not None and time < self._oldest:
            return learner, EXPIRED
        if event.id:
            if event.id in self._voided:
                return learner, VOIDED
            if (identity := _identity(event.id, learner, event.item, event.type)) in self._known:
                return learner, DUPLICATE
            self._known.add(identity)
        return learner, None

    def _tombstone(self, event: Event) -> str | None:
        return identities.tombstone_of(event.learner, event.id, event.time) if event.learner in self._erased else None


def is_uuid(text: object) -> bool:
    return isinstance(text, str) and bool(_UUID.fullmatch(text))


def _identity(event_id: str, learner: str, item: str, kind: int) -> Row:
    """A UUID identifies an event by itself. Any other id may be a mere row number, so the rest must match too."""
    return (event_id,) if is_uuid(event_id) else (event_id, learner, item, kind)
