"""Adding events to the store. An event that is sent twice is stored once."""

import itertools
import math
import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl
import sqlalchemy as sa

from nextlesson.data.dataset import Dataset
from nextlesson.sources.import_buffer import STAFF
from nextlesson.sources.ordering import CLOCK_LEEWAY
from nextlesson.store import identities, schema, standby
from nextlesson.store.database import among, bump, fetch, insert_new
from nextlesson.store.digests import Digester, distinct_digest, exported_digest
from nextlesson.store.events import DUPLICATE, STORED, Event, EventRow
from nextlesson.store.facts import FILE, Source
from nextlesson.store.repeats import STATUSES, OtherImports, StoredEvents, matches_by_id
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


class _Marks(NamedTuple):
    """Rows, by their `seq`."""

    undated: set[int]
    # Each last word on an item that could be a status coming back, and not the same event again: a row of a file, which
    # is often a state, or a sent event with an id or with no time.
    may_return: set[int]
    changed: dict[int, float]  # the rows of a table of enrolments, each with `Event.changed`


def events_of(frame: pl.DataFrame) -> list[Event]:
    """Convert events that were read with `keeps_event_ids`."""
    rating = pl.col("rating").cast(pl.String).cast(pl.Float64)  # 4.1, not the nearest 32-bit number
    more = "id", "time", "given_item", "enrolment", "parent", "is_by_staff", "changed"
    rows = frame.select("learner", "item", "given_time", pl.col("type").to_physical(), rating, *more)
    return list(map(Event._make, zip(*(column.to_list() for column in rows), strict=True)))


def all_events(data: Dataset) -> pl.DataFrame:
    """With those that the reader took for staff's."""
    return data.events if data.staff_events is None else pl.concat([data.events, data.staff_events])


def check_ids(frame: pl.DataFrame) -> None:
    for role in ("learner", "item", "id", "enrolment", "parent"):
        ids = frame[role]
        is_bad = (ids.str.len_bytes() > identities.MAX_ID_BYTES) | ids.str.contains("\0", literal=True)
        if is_bad.any():
            identities.checked_id(ids.filter(is_bad)[0], role)


def add(
    connection: sa.Connection, batches: Sequence[Batch], oldest: float = -math.inf, others: OtherImports | None = None
) -> tuple[list[EventRow], list[Counter[str]]]:
    """Store the new events, apart from those before `oldest`. Returns them, and each batch's count of each outcome.

    `others` is given for the events of an import.
    """
    screen = Screen(connection, [event for batch in batches for event in batch.events], oldest)
    now, seqs = time.time(), itertools.count(state_in(connection).last_seq + 1)
    outcomes, marks = [Counter[str]() for _ in batches], _Marks(set(), set(), {})
    accepted = [
        _to_rows(batch, screen, seqs, now, outcome, marks) for batch, outcome in zip(batches, outcomes, strict=True)
    ]
    everything = list(itertools.chain.from_iterable(accepted))
    held = [row for row in everything if row.staff_in]
    insert_new(connection, schema.standby_events, held)
    new = _insert(connection, [row for row in everything if not row.staff_in] if held else everything, marks, others)
    stored = {row.seq for row in new}
    for rows, outcome in zip(accepted, outcomes, strict=True):
        count, by_staff = sum(row.seq in stored for row in rows), sum(bool(row.staff_in) for row in rows) if held else 0
        outcome += Counter({STORED: count, DUPLICATE: len(rows) - count - by_staff})
    if new or held:
        connection.execute(_ADVANCE, {"last_seq": max([*stored, *(row.seq for row in held[-1:])])})
    return new, outcomes


def void(connection: sa.Connection, source: Source, ids: Collection[str]) -> None:
    """The ids are kept, because an event may arrive after the statement that voids it."""
    if not ids:
        return
    insert_new(connection, schema.voided, [(identities.checked_id(each, "voided id"), source.id) for each in ids])
    is_voided = among(_events.c.id, ids)
    if source.kind == FILE:  # an undo may bring them back
        count = standby.set_aside(connection, is_voided)
    else:
        count = connection.execute(_events.delete().where(is_voided)).rowcount
    if count:
        bump(connection, "erasures")


def _to_rows(
    batch: Batch, screen: Screen, seqs: Iterator[int], now: float, refused: Counter[str], marks: _Marks
) -> list[EventRow]:
    """A row for each event that passes screening. The others are counted in `refused`."""
    rows, digester, is_file, last_words = [], Digester(), batch.source.kind == FILE, {}
    for event in batch.events:
        given, item, given_time, kind, rating, event_id, placed, given_item, enrolment, _, is_by_staff, changed = event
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
        if given_time is None:
            marks.undated.add(seq)
        if changed:
            marks.changed[seq] = changed
        if (staff_in := screen.staff_in(learner, event)) and not is_by_staff:  # the reader has counted its own
            refused[STAFF] += 1
        ahead = when if when is not None and when > now + CLOCK_LEEWAY else None
        extras = batch.source.id, None if given == learner else given, None if given_item == item else given_item, ahead
        content = item, now if ahead else when, kind, rating, event_id
        rows.append(EventRow(learner, digest, seq, *content, int(now), *extras, enrolment, staff_in))
    marks.may_return.update(last_words.values())
    return rows


def _insert(
    connection: sa.Connection, rows: list[EventRow], marks: _Marks, others: OtherImports | None
) -> list[EventRow]:
    """Insert the rows that are not duplicates, and return them."""
    matches, stored = matches_by_id(connection, rows, others.replaced if others else ()), None
    if others:  # an export often overlaps the store, while most live events are new and need no look at it
        stored = StoredEvents(connection, rows, others)
        if marks.changed:
            restated = {row.seq: other for row in rows if (other := stored.restated(row, marks.changed.get(row.seq)))}
            rows = [restated.get(row.seq, row) for row in rows]
            matches = {seq: match for seq, match in matches.items() if seq not in restated}
        matches = {row.seq: match for row in rows if (match := stored.match(row, row.seq in marks.undated))} | matches
        rows = [row if row.seq in matches else stored.placed(row, row.seq in marks.undated) for row in rows]
    new = [row for row in rows if row.seq not in matches] if matches else rows
    if insert_new(connection, _events, new) == len(rows):
        return rows
    inserted = {seq for (seq,) in fetch(connection, _SINCE, rows[0].seq)}
    new, repeats = [row for row in rows if row.seq in inserted], [row for row in rows if row.seq not in inserted]
    if stored:
        stored.add(new)
    return new + _insert_distinct(
        connection, repeats, matches, stored or StoredEvents(connection, repeats, OtherImports()), marks
    )


def _insert_distinct(
    connection: sa.Connection,
    repeats: list[EventRow],
    matches: dict[int, EventRow],
    stored: StoredEvents,
    marks: _Marks,
) -> list[EventRow]:
    """Of the rows that match a stored event, insert and return those that are other events all the same."""
    distinct, duplicates, identified = [], [], dict[int, str]()
    for row in repeats:
        match = matches.get(row.seq) or stored.by_digest.get((row.learner, row.digest), row)
        known_id = match.id or identified.get(match.seq)
        if (
            (row.id and known_id and row.id != known_id)
            or stored.is_of_another_enrolment(row, match)
            or (row.seq in marks.may_return and stored.would_change_progress(row))
        ):
            distinct.append(row._replace(digest=distinct_digest(row)))
            stored.add(distinct[-1:])
            continue
        duplicates.append((row, match))
        if row.id and not known_id:  # the same event, which has now come with its id
            identified[match.seq] = row.id
            connection.execute(_events.update().where(_events.c.seq == match.seq).values(id=row.id))
        if row.enrolment and not match.enrolment:
            connection.execute(_events.update().where(_events.c.seq == match.seq).values(enrolment=row.enrolment))
    insert_new(connection, _events, distinct)
    standby.keep_duplicates(connection, duplicates)
    return distinct
