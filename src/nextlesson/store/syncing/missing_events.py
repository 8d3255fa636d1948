"""The events of a sync. A platform reports states, so an event is written only where the stored ones disagree."""

import time
from collections.abc import Iterator, Mapping, Sequence

import sqlalchemy as sa

from nextlesson.data import enrolments
from nextlesson.data.enrolments import BEGINNINGS
from nextlesson.days import DAY
from nextlesson.sources.connectors.contract import Enrolment, Pair, Snapshot
from nextlesson.store import identities, schema
from nextlesson.store.events import TYPES, Event
from nextlesson.store.state import settings_in
from nextlesson.store.statuses import COMPLETIONS, Status, stored_statuses


class StoredIds:
    """An id map may have given the platform's learners and courses other ids."""

    def __init__(self, connection: sa.Connection, snapshot: Snapshot) -> None:
        people = {*snapshot.learners, *(each.learner for each in snapshot.enrolments)}
        self._learners, self._items = identities.resolved(connection, people), settings_in(connection).item_ids
        self.learners = {stored: given for given, stored in self._learners.items() if stored}
        self.items = {self.item(each.item): each.item for each in snapshot.courses}

    def item(self, given: str) -> str:
        return self._items.get(given) or given

    def pair(self, learner: str, item: str) -> Pair:
        return self._learners.get(learner) or learner, self.item(item)


def missing_events(
    connection: sa.Connection, snapshot: Snapshot, ids: StoredIds, since: float | None, started: float
) -> list[Event]:
    """`since` is when the sync before this one began, and `started` when this one did."""
    stored = stored_statuses(connection, schema.events)
    held = stored_statuses(connection, schema.standby_events, schema.standby_events.c.staff_in.is_not(None))
    current: dict[Pair, list[Enrolment]] = {}
    for each in snapshot.enrolments:
        current.setdefault(ids.pair(each.learner, each.item), []).append(each)
    completions = {ids.pair(*pair): when for pair, when in snapshot.completions.items()}
    on_platform = {pair for pair in stored if pair[0] in ids.learners and pair[1] in ids.items}
    erased, events = identities.erased_until(connection, ids.learners), []
    for pair in sorted({*current, *on_platform} - {ids.pair(*each) for each in snapshot.staff}):
        own, reported = stored.get(pair) or held.get(pair, []), current.get(pair, [])
        began = min((each.began for each in reported if each.began), default=None)
        if (pair[0] in erased and not own and (began or 0) <= erased[pair[0]]) or pair[0] not in ids.learners:
            continue  # a change that is dated now would bring back what was erased
        is_completed = any(each.type in COMPLETIONS for each in own)
        changes: list[tuple[str, float | None]] = []
        # An event that came while the platform was being read may be newer than its answer.
        if not any((each.time or 0) >= started for each in own):
            changes += _changes(own, reported, started, is_completed=is_completed)
        if pair in completions and not is_completed:
            changes.append(("complete", completions[pair] or (started if since else began)))
        learner, given_item = ids.learners[pair[0]], ids.items[pair[1]]
        events += [
            Event(learner, pair[1], when and min(when, time.time()), TYPES.index(kind), None, None, None, given_item)
            for kind, when in changes
        ]
    return events


def _changes(
    stored: Sequence[Status], reported: Sequence[Enrolment], now: float, *, is_completed: bool
) -> Iterator[tuple[str, float | None]]:
    """The types and times of the events that lead from the stored state to the reported one."""
    by_state: Mapping[str, list[Enrolment]] = {
        state: [each for each in reported if each.state == state] for state in ("active", "suspended", "ended")
    }
    state, deciding = next(((state, own) for state, own in by_state.items() if own), ("ended", []))
    last = _last_change(stored)
    latest = last.time or 0 if last else 0

    def after_stored(when: float | None) -> float | None:
        return when if last is None or (when or 0) > latest else now

    has_begun = last is not None and last.type in BEGINNINGS
    if deciding and not has_begun and (state == "active" or last is None):
        first = min(deciding, key=lambda each: (each.is_assigned, each.began or 0))
        yield "assign" if first.is_assigned else "enrol", after_stored(first.began)
        has_begun = True
    elif last and last.type == "enrol" and deciding and all(_assigned_it(each, last) for each in deciding):
        yield "assign", last.time
    ending = "suspend" if state == "suspended" else "withdraw"
    if state != "active" and not is_completed and (has_begun or (last and last.type != ending)):
        yield ending, after_stored(max((each.changed or now for each in deciding), default=now))


def _assigned_it(reported: Enrolment, stored: Status) -> bool:
    """Whether the platform says that this stored enrolment was an assignment, which a stream may not know."""
    if reported.began is None or stored.time is None:
        return False
    return reported.is_assigned and abs(reported.began - stored.time) < DAY


def _last_change(stored: Sequence[Status]) -> Status | None:
    changes = [each for each in stored if each.type not in COMPLETIONS]
    if len(changes) > 1:
        rows = [enrolments.Change(at, "", "", each.time, each.type, each.enrolment) for at, each in enumerate(changes)]
        superseded = enrolments.superseded(rows, {})
        changes = [each for at, each in enumerate(changes) if at not in superseded]
    return changes[-1] if changes else None
