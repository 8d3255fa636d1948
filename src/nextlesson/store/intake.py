"""Adding events to the store. An event that is sent twice is stored once."""

import itertools
import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl
import sqlalchemy as sa

from nextlesson.store import activity, derived, identities, schema
from nextlesson.store.database import among, bump, fetch, insert_new
from nextlesson.store.digests import Digester, digest_with_id, exported_digest
from nextlesson.store.events import DUPLICATE, STORED, Event, EventRow
from nextlesson.store.screening import Screen
from nextlesson.store.state import state_in

_events = schema.events
_SINCE = sa.select(_events.c.seq).where(_events.c.seq >= sa.bindparam("first"))
_ADVANCE = schema.state.update()


@dataclass
class Batch:
    source: str
    events: Sequence[Event]
    is_live: bool = True  # an event with no time has just happened; in a file, it is of unknown age
    voided: Collection[str] = ()
    dropped: Counter[str] = field(default_factory=Counter)  # by the reader


def events_of(frame: pl.DataFrame) -> list[Event]:
    """Convert events that were read with `keeps_event_ids`."""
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
    """Store the new events, apart from those before `oldest`. Returns each batch's count of each outcome."""
    _void(connection, {each for batch in batches for each in batch.voided})
    screen = Screen(connection, [event for batch in batches for event in batch.events], oldest)
    now, seqs = time.time(), itertools.count(state_in(connection).last_seq + 1)
    outcomes = [batch.dropped.copy() for batch in batches]
    accepted = [_to_rows(batch, screen, seqs, now, outcome) for batch, outcome in zip(batches, outcomes, strict=True)]
    stored = _insert(connection, list(itertools.chain.from_iterable(accepted)))

    new: list[EventRow] = []
    for rows, outcome in zip(accepted, outcomes, strict=True):
        new += (kept := [row for row in rows if row.seq in stored])
        outcome += Counter({STORED: len(kept), DUPLICATE: len(rows) - len(kept)})
    if new:
        connection.execute(_ADVANCE, {"last_seq": new[-1].seq})
        derived.update(connection, new)
    activity.count_arrivals(connection, zip((batch.source for batch in batches), outcomes, strict=True), now)
    return outcomes


def move_items(connection: sa.Connection, item_ids: Mapping[str, str]) -> None:
    """Give events their items' new ids, and the digests that go with those. Their order stays."""
    is_moved, digester = among(_events.c.item, item_ids), Digester()
    found = connection.execute(sa.select(_events).where(is_moved).order_by(_events.c.seq))
    renamed = (EventRow._make(row)._replace(item=item_ids[row.item]) for row in found)
    moved = [row._replace(digest=digester.digest(row.learner, row, row.time)) for row in renamed]
    connection.execute(_events.delete().where(is_moved))
    insert_new(connection, _events, moved)
    derived.flag_items(connection, moved)
    bump(connection, "erasures")


def _to_rows(batch: Batch, screen: Screen, seqs: Iterator[int], now: float, rejected: Counter[str]) -> list[EventRow]:
    """A row for each event that passes screening. The others are counted in `rejected`."""
    rows, digester, received = [], Digester(), int(now)
    for event in batch.events:
        _, item, sent_time, kind, rating, event_id = event
        when = now if sent_time is None and batch.is_live else sent_time
        learner, reason = screen.check(event, when)
        if reason:
            rejected[reason] += 1
            continue
        digest = digester.digest(learner, event, when if event_id else sent_time)
        if event_id and (exported := exported_digest(event_id)) is not None:
            digest, event_id = exported, None
        rows.append(EventRow(learner, digest, next(seqs), item, when, kind, rating, event_id, received))
    return rows


def _insert(connection: sa.Connection, rows: list[EventRow]) -> set[int]:
    """Insert the rows that are not duplicates, and return their `seq`."""
    if insert_new(connection, _events, rows) == len(rows):
        return {row.seq for row in rows}
    stored, distinct = {seq for (seq,) in fetch(connection, _SINCE, rows[0].seq)}, []
    # A new id on stored content: the same event if the stored one has no id, and otherwise a distinct one.
    for row in (row for row in rows if row.id and row.seq not in stored):
        is_same = (_events.c.learner == row.learner) & (_events.c.digest == row.digest) & _events.c.id.is_(None)
        if not connection.execute(_events.update().where(is_same).values(id=row.id)).rowcount:
            distinct.append(row._replace(digest=digest_with_id(row)))
    insert_new(connection, _events, distinct)
    return {seq for (seq,) in fetch(connection, _SINCE, rows[0].seq)} if distinct else stored


def _void(connection: sa.Connection, ids: Collection[str]) -> None:
    """The ids are kept, because an event may arrive after the statement that voids it."""
    if ids:
        insert_new(connection, schema.voided, [(identities.checked_id(each, "voided id"),) for each in ids])
        if connection.execute(_events.delete().where(among(_events.c.id, ids))).rowcount:
            bump(connection, "erasures")
