"""Events that match a stored one. Most are duplicates, but a status that comes back after another is news."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import reduce

import sqlalchemy as sa

from nextlesson.data.progress import AFTER, UNTOUCHED
from nextlesson.sources.receiving import DERIVED_ID
from nextlesson.store import schema
from nextlesson.store.database import Row, among, as_json, fetch
from nextlesson.store.events import TYPES, EventRow

STATUSES = {TYPES.index(name) for name in ("enrol", "start", "complete", "pass", "fail", "withdraw")}
_UUID = re.compile(r"(urn:uuid:)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_events = schema.events
_WITH_IDS = sa.select(_events).where(among(_events.c.id))
_ON_ITEMS = sa.select(_events).where(among(_events.c.learner), among(_events.c.item))


def is_unique_id(text: object) -> bool:
    return isinstance(text, str) and bool(_UUID.fullmatch(text)) and not text.startswith(DERIVED_ID)


def matches_by_id(connection: sa.Connection, rows: Sequence[EventRow], ignored: Collection[str]) -> dict[int, EventRow]:
    """By `seq`, the stored event, or the earlier one of these, that has the same id and type."""
    if not (ids := {row.id for row in rows if row.id}):
        return {}
    stored = map(EventRow._make, fetch(connection, _WITH_IDS, as_json(ids)))
    first = {_identity(row): row for row in stored if row.source not in ignored}
    return {row.seq: match for row in rows if row.id and (match := first.setdefault(_identity(row), row)) is not row}


def _identity(row: EventRow) -> Row:
    """An id may be an enrolment's, which has several statuses. One that is no UUID may be a mere row number."""
    return (row.id, row.type) if is_unique_id(row.id) else (row.id, row.type, row.learner, row.item)


class StoredEvents:
    """Those of some rows' learners on those rows' items."""

    def __init__(self, connection: sa.Connection, rows: Sequence[EventRow], ignored: Collection[str]) -> None:
        learners, items = as_json({row.learner for row in rows}), as_json({row.item for row in rows})
        stored = list(map(EventRow._make, fetch(connection, _ON_ITEMS, learners, items))) if rows else []
        self.by_digest = {(row.learner, row.digest): row for row in stored}
        self._statuses = defaultdict[tuple[str, str], list[EventRow]](list)
        self.add(row for row in stored if row.source not in ignored)

    def add(self, rows: Iterable[EventRow]) -> None:
        for row in rows:
            if row.type in STATUSES:
                self._statuses[row.learner, row.item].append(row)

    def would_change_progress(self, row: EventRow) -> bool:
        """An event with an id is compared only with the statuses under that id, which is then an enrolment's."""
        if len(statuses := self._statuses[row.learner, row.item]) < 2:
            return False
        has_own_id = row.id and not row.id.startswith(DERIVED_ID)
        before = [each for each in statuses if _place(each) < _place(row) and (not has_own_id or each.id == row.id)]
        progress = reduce(lambda reached, each: AFTER[reached, each.type], sorted(before, key=_place), UNTOUCHED)
        return any(each.type == row.type for each in before) and AFTER[progress, row.type] != progress


def _place(row: EventRow) -> tuple[float, int]:
    return -math.inf if row.time is None else row.time, row.seq
