"""Events that match a stored one. Most are duplicates, but a status that comes back after another is news."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import sqlalchemy as sa

from nextlesson.data.enrolments import ENDINGS
from nextlesson.data.event_types import OUTCOMES
from nextlesson.data.progress import AFTER, UNTOUCHED
from nextlesson.sources.receiving import DERIVED_ID
from nextlesson.store import schema
from nextlesson.store.database import Row, among, as_json, fetch
from nextlesson.store.digests import distinct_digest
from nextlesson.store.events import IN_MODELS, TYPES, EventRow

STATUSES = {TYPES.index(name) for name in ("enrol", "assign", "start", *OUTCOMES, "suspend", "withdraw")}
_ENDINGS = {TYPES.index(name) for name in ENDINGS}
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


class OtherImports(NamedTuple):
    """How the imports that count stand to the one that is being stored."""

    replaced: Collection[str] = ()  # read its files in another way
    later: Collection[str] = ()  # are of later exports, going by their last event
    has_same_files: bool = False


class StoredEvents:
    """Those of some rows' learners on those rows' items."""

    def __init__(self, connection: sa.Connection, rows: Sequence[EventRow], others: OtherImports) -> None:
        learners, items = as_json({row.learner for row in rows}), as_json({row.item for row in rows})
        self._others = others
        self.by_digest: dict[tuple[str, int], EventRow] = {}
        self._on_item = defaultdict[tuple[str, str], list[EventRow]](list)
        self.add(map(EventRow._make, fetch(connection, _ON_ITEMS, learners, items)))

    def add(self, rows: Iterable[EventRow]) -> None:
        for row in rows:
            self.by_digest[row.learner, row.digest] = row
            if row.source not in self._others.replaced:
                self._on_item[row.learner, row.item].append(row)

    def match(self, row: EventRow, is_undated: bool) -> EventRow | None:
        """For a row of a file. Among dated rows, one with no date is a state, which a stored event may say already."""
        found = self.by_digest.get((row.learner, row.digest))
        if found is None and is_undated and row.time is not None and not row.id:
            alike = (
                each
                for each in self._on_item[row.learner, row.item]
                if (each.type, each.rating) == (row.type, row.rating)
            )
            return next(alike, None)
        return found

    def placed(self, row: EventRow, is_undated: bool) -> EventRow:
        """A file's new status, where its date leaves the order open: after earlier exports', and before later ones'."""
        if row.type not in STATUSES or not (stored := self._on_item.get((row.learner, row.item))):
            return row
        dated = [
            (each.time, each.source in self._others.later) for each in stored if each.time and each.type in STATUSES
        ]
        if is_undated:
            return row._replace(time=max([row.time or 0, *(time for time, is_later in dated if not is_later)]) or None)
        if row.time and (row.time, True) in dated:
            return row._replace(time=row.time - 0.001, given_time=row.given_time or row.time)
        return row

    def restated(self, row: EventRow, changed: float | None) -> EventRow | None:
        """For a row of a table of enrolments, which dates a live one by its creation, and an ended one by its end.

        A live one that was set after its stored ending has been restored then. An ending from an older export than
        the stored live row does not stand after it. None for any other row.
        """
        if changed is None or row.time is None or not row.enrolment:
            return None
        own = sorted(
            (each for each in self._on_item[row.learner, row.item] if each.enrolment == row.enrolment), key=_place
        )
        if not own or (last := own[-1]).time is None:
            return None
        if last.type in _ENDINGS and row.type not in _ENDINGS and row.time <= last.time < changed:
            return row._replace(time=changed, type=TYPES.index("enrol"), digest=distinct_digest(row))
        is_outdated = last.source in self._others.later and last.id == row.id and last.time < row.time
        if row.type in _ENDINGS and last.type not in _ENDINGS and is_outdated:
            return row._replace(time=last.time - 0.001, given_time=row.time)
        return None

    def is_of_another_enrolment(self, row: EventRow, match: EventRow) -> bool:
        """Two enrolments in one course can begin or end in the same second."""
        return bool(row.enrolment and match.enrolment and row.enrolment != match.enrolment) and not any(
            (each.enrolment, each.type, each.time) == (row.enrolment, row.type, row.time)
            for each in self._on_item[row.learner, row.item]
        )

    def would_change_progress(self, row: EventRow) -> bool:
        """An event with an id is compared only with the statuses under that id, which is then an enrolment's."""
        if self._others.has_same_files or len(stored := self._on_item[row.learner, row.item]) < 2:
            return False
        statuses = (each for each in stored if each.type in STATUSES and each.source not in self._others.later)
        statuses = (each for each in statuses if not row.enrolment or each.enrolment in (None, row.enrolment))
        has_own_id = row.id and not row.id.startswith(DERIVED_ID)
        before = [each for each in statuses if _place(each) < _place(row) and (not has_own_id or each.id == row.id)]
        progress = reduce(_after, sorted(before, key=_place), UNTOUCHED)
        return any(each.type == row.type for each in before) and _after(progress, row) != progress


def _after(progress: int, row: EventRow) -> int:
    return int(AFTER[progress, IN_MODELS[row.type]])


def _place(row: EventRow) -> tuple[float, int]:
    return -math.inf if row.time is None else row.time, row.seq
