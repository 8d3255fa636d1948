"""Adding events. Whatever is sent twice is stored once."""

import hashlib
import re
import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl
import sqlalchemy as sa

from nextlesson.data.event_types import OUTCOMES
from nextlesson.sources.import_buffer import ActivityType
from nextlesson.store import catalogue, identities, impact, schema
from nextlesson.store.database import Row, among, as_json, bump, fetch, insert_new, upsert
from nextlesson.store.days import DAY
from nextlesson.store.state import state_in

TYPES = tuple(ActivityType.categories)  # an event's type is stored as its position here
STORED, DUPLICATE, ERASED, VOIDED, EXPIRED, LEFT_OUT = "stored", "duplicate", "erased", "voided", "expired", "left out"
EXPORTED_ID = "nextlesson:"  # then the digest: how an export names an event that came without an id
_OUTCOMES = {TYPES.index(name) for name in OUTCOMES}
_EXPORTED = re.compile(rf"{EXPORTED_ID}(-?\d{{1,19}})")
_UUID = re.compile(r"(urn:uuid:)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_events = schema.events
_VOIDED = sa.select(schema.voided).where(among(schema.voided.c.id))
_WITH_IDS = sa.select(_events.c.id, _events.c.learner, _events.c.item, _events.c.type).where(among(_events.c.id))
_SINCE = sa.select(_events.c.seq).where(_events.c.seq >= sa.bindparam("first"))
_ADVANCE = schema.state.update()


class Event(NamedTuple):
    learner: str
    item: str
    time: float | None
    type: int
    rating: float | None
    id: str | None


@dataclass
class Batch:
    source: str
    events: Sequence[Event]
    is_live: bool = True  # an event with no time has just happened; in a file, it is of unknown age
    voided: Collection[str] = ()
    dropped: Counter[str] = field(default_factory=Counter)  # by the reader


def events_of(frame: pl.DataFrame) -> list[Event]:
    """From a reader's events, with their marks kept."""
    rating = pl.col("rating").cast(pl.String).cast(pl.Float64)  # 4.1, not the nearest 32-bit number
    rows = frame.select("learner", "item", "time", pl.col("type").to_physical(), rating, "id")
    return list(map(Event._make, zip(*(column.to_list() for column in rows), strict=True)))


def check_ids(frame: pl.DataFrame) -> None:
    for role in ("learner", "item", "id"):
        ids = frame[role]
        is_bad = (ids.str.len_bytes() > identities.MAX_ID_BYTES) | ids.str.contains("\0", literal=True)
        if is_bad.any():
            identities.checked_id(ids.filter(is_bad)[0], role)


def add(connection: sa.Connection, batches: Sequence[Batch], oldest: float = -float("inf")) -> list[Counter[str]]:
    """For each batch, what became of its events. Those from before `oldest` are not kept."""
    now, first = time.time(), state_in(connection).last_seq + 1
    _void(connection, {each for batch in batches for each in batch.voided})
    sieve = _Sieve(connection, [event for batch in batches for event in batch.events], oldest)
    outcomes = [batch.dropped.copy() for batch in batches]
    rows: list[Row] = []
    owners: list[Counter[str]] = []
    for batch, outcome in zip(batches, outcomes, strict=True):
        copies: Counter[tuple[str, str]] = Counter()
        for event in batch.events:
            moment = now if event.time is None and batch.is_live else event.time
            learner, refusal = sieve.judge(event, moment)
            if refusal:
                outcome[refusal] += 1
                continue
            content = _content(event, moment if event.id else event.time)
            copy = copies[learner, content] = copies[learner, content] + 1
            exported = event.id and _EXPORTED.fullmatch(event.id)
            digest, own_id = (_signed(int(exported[1])), None) if exported else (_digest(content, copy), event.id)
            rows.append((learner, digest, first + len(rows), event.item, moment, *event[3:5], own_id, int(now)))
            owners.append(outcome)

    stored = _insert(connection, rows, first)
    for row, outcome in zip(rows, owners, strict=True):
        outcome[STORED if row[2] in stored else DUPLICATE] += 1
    if new := [row for row in rows if row[2] in stored]:
        connection.execute(_ADVANCE, {"last_seq": new[-1][2]})
        catalogue.note_use(connection, {row[3] for row in new}, {row[3] for row in new if row[5] in _OUTCOMES})
        identities.remember_addresses(connection, {row[0] for row in new})
        impact.credit(connection, [(row[0], row[3], row[4], TYPES[row[5]]) for row in new if row[4] is not None])
        days = Counter(int(row[4] // DAY) for row in new if row[4] is not None)
        upsert(connection, schema.days, [{"day": day, "events": count} for day, count in days.items()], "events")
    _count_arrivals(connection, batches, outcomes, now)
    return outcomes


def move_items(connection: sa.Connection, item_ids: Mapping[str, str]) -> None:
    """Events keep their place, and get the digest that they would have had under the new id."""
    is_moved, moved = among(_events.c.item, item_ids), list[Row]()
    copies: Counter[tuple[str, str]] = Counter()
    for row in connection.execute(sa.select(_events).where(is_moved).order_by(_events.c.seq)).all():
        content = _content(Event(row.learner, item_ids[row.item], row.time, row.type, row.rating, row.id), row.time)
        copies[row.learner, content] += 1
        moved.append(
            (row.learner, _digest(content, copies[row.learner, content]), row.seq, item_ids[row.item], *row[4:])
        )
    connection.execute(_events.delete().where(is_moved))
    insert_new(connection, _events, moved)
    catalogue.note_use(connection, {row[3] for row in moved}, {row[3] for row in moved if row[5] in _OUTCOMES})
    bump(connection, "erasures")


def is_uuid(text: object) -> bool:
    return isinstance(text, str) and bool(_UUID.fullmatch(text))


class _Sieve:
    """Refuses what must not be stored, and events whose id is known."""

    def __init__(self, connection: sa.Connection, events: Sequence[Event], oldest: float) -> None:
        self._oldest = oldest
        self._own = identities.resolved(connection, dict.fromkeys(event.learner for event in events))
        self._erased = identities.erased_until(connection, {*self._own, *filter(None, self._own.values())})
        marks = [mark for each in events if self._erased for mark in [self._mark(each)] if mark]
        self._erased |= identities.erased_until(connection, marks) if marks else {}
        self._voided: set[str] = set()
        self._known: set[Row] = set()
        if ids := {event.id for event in events if event.id}:
            self._voided.update(each for (each,) in fetch(connection, _VOIDED, as_json(ids)))
            self._known.update(_identity(*row) for row in fetch(connection, _WITH_IDS, as_json(ids)))

    def judge(self, event: Event, moment: float | None) -> tuple[str, str | None]:
        """The learner's own id, and the reason to refuse the event if there is one."""
        learner = self._own[event.learner]
        if learner is None:
            return "", LEFT_OUT
        if self._erased:
            until = self._erased.get(event.learner) or self._erased.get(learner)
            if until and (moment is None or moment <= until or self._mark(event) in self._erased):
                return learner, ERASED
        if moment is not None and moment < self._oldest:
            return learner, EXPIRED
        if event.id:
            if event.id in self._voided:
                return learner, VOIDED
            if (identity := _identity(event.id, learner, event.item, event.type)) in self._known:
                return learner, DUPLICATE
            self._known.add(identity)
        return learner, None

    def _mark(self, event: Event) -> str | None:
        return identities.mark_of(event.learner, event.id, event.time) if event.learner in self._erased else None


def _identity(own_id: str, learner: str, item: str, kind: int) -> Row:
    """An id that is no UUID may be a row number, or an enrolment's: it counts only with what it is about."""
    return (own_id,) if is_uuid(own_id) else (own_id, learner, item, kind)


def _content(event: Event, moment: float | None) -> str:
    """Stored digests depend on this spelling."""
    when, rating = "" if moment is None else f"{moment:.3f}", "" if event.rating is None else f"{event.rating:.6g}"
    return f"{when} {event.type} {rating} {event.item}"


def _digest(content: str, copy: int | str) -> int:
    return int.from_bytes(hashlib.blake2b(f"{copy} {content}".encode(), digest_size=8).digest(), signed=True)


def _signed(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63


def _insert(connection: sa.Connection, rows: list[Row], first: int) -> set[int]:
    """The `seq` of each row that was new."""
    if insert_new(connection, _events, rows) == len(rows):
        return set(range(first, first + len(rows)))
    stored = {seq for (seq,) in fetch(connection, _SINCE, first)}
    # An event with a new id has met its like. That is the same event if it came without an id, and else another.
    others = []
    for learner, digest, seq, *rest in (row for row in rows if row[7] and row[2] not in stored):
        is_like = (_events.c.learner == learner) & (_events.c.digest == digest) & _events.c.id.is_(None)
        if not connection.execute(_events.update().where(is_like).values(id=rest[4])).rowcount:
            others.append((learner, _digest(str(digest), rest[4]), seq, *rest))
    insert_new(connection, _events, others)
    return {seq for (seq,) in fetch(connection, _SINCE, first)} if others else stored


def _void(connection: sa.Connection, ids: Collection[str]) -> None:
    """The ids are kept, because an event may arrive after the statement that voids it."""
    if ids:
        insert_new(connection, schema.voided, [(identities.checked_id(each, "voided id"),) for each in ids])
        if connection.execute(_events.delete().where(among(_events.c.id, ids))).rowcount:
            bump(connection, "erasures")


def _count_arrivals(
    connection: sa.Connection, batches: Sequence[Batch], outcomes: Sequence[Counter[str]], now: float
) -> None:
    totals: dict[str, Counter[str]] = {}
    for batch, outcome in zip(batches, outcomes, strict=True):
        totals.setdefault(batch.source, Counter()).update(outcome)
    rows = [
        {"day": int(now // DAY), "source": source, "kept": kept, "dropped": counts.total() - kept, "latest": now}
        for source, counts in totals.items()
        for kept in [counts[STORED]]
    ]
    upsert(connection, schema.arrivals, rows, "kept", "dropped")
