"""Adding events to the store. An event that is sent twice is stored once."""

import itertools
import math
import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import polars as pl
import sqlalchemy as sa

from nextlesson.sources.ordering import CLOCK_LEEWAY
from nextlesson.store import identities, schema, standby
from nextlesson.store.database import among, bump, fetch, insert_new
from nextlesson.store.digests import Digester, distinct_digest, exported_digest
from nextlesson.store.events import DUPLICATE, STORED, Event, EventRow
from nextlesson.store.facts import FILE, Source
from nextlesson.store.repeats import STATUSES, StoredEvents, matches_by_id
from nextlesson.store.screening import Screen
from nextlesson.store.state import state_in

_events = schema.events
_SINCE = sa.select(_events.c.seq).where(_events.c.seq >= sa.bindparam("first"))
_ADVANCE = schema.state.update()


@dataclass(frozen=True)
class Batch:
    """One request's events, or all that an import holds on some learners."""

    source: Source
    events: Sequence[Event]


def events_of(frame: pl.DataFrame) -> list[Event]:
    """Convert events that were read with `keeps_event_ids`."""
    rating = pl.col("rating").cast(pl.String).cast(pl.Float64)  # 4.1, not the nearest 32-bit number
    rows = frame.select(
        "learner", "item", "given_time", pl.col("type").to_physical(), rating, "id", "time", "given_item"
    )
    return list(map(Event._make, zip(*(column.to_list() for column in rows), strict=True)))


def check_ids(frame: pl.DataFrame) -> None:
    for role in ("learner", "item", "id"):
        ids = frame[role]
        is_bad = (ids.str.len_bytes() > identities.MAX_ID_BYTES) | ids.str.contains("\0", literal=True)
        if is_bad.any():
            identities.checked_id(ids.filter(is_bad)[0], role)


def add(
    connection: sa.Connection, batches: Sequence[Batch], oldest: float = -math.inf, replaced: Collection[str] = ()
) -> tuple[list[EventRow], list[Counter[str]]]:
    """Store the new events, apart from those before `oldest`. Returns them, and each batch's count of each outcome.

    `replaced` are the imports that these are about to replace, so their ids and statuses are passed over.
    """
    screen = Screen(connection, [event for batch in batches for event in batch.events], oldest)
    now, seqs = time.time(), itertools.count(state_in(connection).last_seq + 1)
    outcomes, may_return = [Counter[str]() for _ in batches], set[int]()
    accepted = [
        _to_rows(batch, screen, seqs, now, outcome, may_return)
        for batch, outcome in zip(batches, outcomes, strict=True)
    ]
    new = _insert(connection, list(itertools.chain.from_iterable(accepted)), may_return, replaced)
    stored = {row.seq for row in new}
    for rows, outcome in zip(accepted, outcomes, strict=True):
        count = sum(row.seq in stored for row in rows)
        outcome += Counter({STORED: count, DUPLICATE: len(rows) - count})
    if new:
        connection.execute(_ADVANCE, {"last_seq": max(stored)})
    return new, outcomes


def void(connection: sa.Connection, source: Source, ids: Collection[str]) -> None:
    """The ids are kept, because an event may arrive after the statement that voids it."""
    if not ids:
        return
    insert_new(connection, schema.voided, [(identities.checked_id(each, "voided id"), source.id) for each in ids])
    is_voided = among(_events.c.id, ids)
    if (
        standby.set_aside(connection, is_voided)
        if source.kind == FILE
        else connection.execute(_events.delete().where(is_voided)).rowcount
    ):
        bump(connection, "erasures")


def _to_rows(
    batch: Batch, screen: Screen, seqs: Iterator[int], now: float, refused: Counter[str], may_return: set[int]
) -> list[EventRow]:
    """A row for each event that passes screening. The others are counted in `refused`.

    `may_return` gains each last word on an item that could be a status coming back, and not the same event again: a row
    of a file, which is often a state, or a sent event with an id or with no time.
    """
    rows, digester, is_file, last_words = [], Digester(), batch.source.kind == FILE, {}
    for event in batch.events:
        given, item, given_time, kind, rating, event_id, placed, given_item = event
        when = given_time if given_time is not None else placed if is_file else now
        learner, reason = screen.check(event, when if when is None else min(when, now + CLOCK_LEEWAY))
        if reason:
            refused[reason] += 1
            continue
        digest, seq = digester.digest(learner, event, when if event_id and not is_file else given_time), next(seqs)
        if event_id and (exported := exported_digest(event_id)) is not None:
            digest, event_id = exported, None
        if kind in STATUSES and (is_file or event_id or given_time is None):
            last_words[learner, item, when] = seq
        ahead = when if when is not None and when > now + CLOCK_LEEWAY else None
        extras = batch.source.id, None if given == learner else given, None if given_item == item else given_item, ahead
        rows.append(
            EventRow(learner, digest, seq, item, now if ahead else when, kind, rating, event_id, int(now), *extras)
        )
    may_return.update(last_words.values())
    return rows


def _insert(
    connection: sa.Connection, rows: list[EventRow], may_return: set[int], replaced: Collection[str]
) -> list[EventRow]:
    """Insert the rows that are not duplicates, and return them."""
    matches = matches_by_id(connection, rows, replaced)
    new = [row for row in rows if row.seq not in matches] if matches else rows
    if insert_new(connection, _events, new) == len(rows):
        return rows
    inserted = {seq for (seq,) in fetch(connection, _SINCE, rows[0].seq)}
    repeats = [row for row in rows if row.seq not in inserted]
    stored, distinct, duplicates = StoredEvents(connection, repeats, replaced), [], []
    for row in repeats:
        match = matches.get(row.seq) or stored.by_digest.get((row.learner, row.digest), row)
        is_other_id = row.id and match.id and row.id != match.id
        if is_other_id or (row.seq in may_return and stored.would_change_progress(row)):
            distinct.append(row._replace(digest=distinct_digest(row)))
            stored.add(distinct[-1:])
            continue
        duplicates.append((row, match))
        if row.id and not match.id:  # the same event, which has now come with its id
            stored.by_digest[row.learner, row.digest] = match._replace(id=row.id)
            connection.execute(_events.update().where(_events.c.seq == match.seq).values(id=row.id))
    insert_new(connection, _events, distinct)
    standby.keep_duplicates(connection, duplicates)
    return [row for row in rows if row.seq in inserted] + distinct
