"""Storing an import, whole or not at all.

Its events are written in chunks, so that a running service can write in between. They do not count until the last
transaction, which writes everything else. One import runs at a time.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl
import sqlalchemy as sa

from nextlesson.errors import InputError, StoreError
from nextlesson.store import (
    activity,
    derived,
    import_records,
    intake,
    merging,
    reading,
    schema,
    staff_changes,
    standby,
    synced_copies,
    versions,
)
from nextlesson.store.database import Store, bump
from nextlesson.store.derived import UsedItems
from nextlesson.store.events import DUPLICATE, STORED
from nextlesson.store.import_records import INTERRUPTED, REPLACED, ImportRecord
from nextlesson.store.importing.applying import apply
from nextlesson.store.importing.preparing import Incoming
from nextlesson.store.repeats import OtherImports
from nextlesson.store.state import state_in

CHUNK = 20_000
LEASE_SECONDS = 15
_events = schema.events


class BusyError(InputError):
    """Another import is under way."""


def begin(store: Store, incoming: Incoming) -> ImportRecord | None:
    """The last step at which input can be refused. None if it is the same as the last import's."""
    with store.writing(is_dry_run=True) as connection:
        check_idle(connection)
        if import_records.repeats_latest(connection, incoming.details):
            return None
        data = replace(incoming.data, learners=None)  # they have been checked, and may be many
        apply(connection, import_records.new(connection, incoming.details), data, UsedItems.of(data.events))
    with store.writing() as connection:
        check_idle(connection)
        import_records.put(connection, record := import_records.new(connection, incoming.details))
        connection.execute(schema.state.update().values(importing=record.id))
        lease(connection)
    return record


def begin_when_idle(store: Store, incoming: Incoming, on_wait: Callable[[], None]) -> ImportRecord | None:
    has_waited = False
    while True:
        try:
            return begin(store, incoming)
        except BusyError:
            if not has_waited:
                on_wait()
            has_waited = True
            time.sleep(1)


def finish(
    store: Store,
    record: ImportRecord,
    incoming: Incoming,
    oldest: float,
    progress: Callable[[float], None] = lambda done: None,
    *,
    trains: bool = False,
) -> ImportRecord:
    """Returns the record, filled in. With `trains`, a training run follows whether or not one is due."""
    events, outcome, used, done = intake.all_events(incoming.data), Counter[str](), UsedItems(set(), set()), 0
    try:
        with store.reading() as connection:
            others = other_imports(connection, record)
        for batch in batches(record, events):
            with store.writing() as connection:
                _check_owned(connection, record)
                new, [counts] = intake.add(connection, [batch], oldest, others)
                lease(connection)
            used.add(new)
            outcome += counts
            progress((done := done + len(batch.events)) / len(events))
        with store.writing() as connection:
            _check_owned(connection, record)
            _commit(connection, record, incoming, used, outcome)
            if trains and reading.is_enough_to_train(connection):
                versions.request_training(connection)
    except BaseException:
        with suppress(StoreError, InputError), store.writing() as connection:
            _check_owned(connection, record)
            discard_unfinished(connection)
        raise
    return record


def batches(record: ImportRecord, events: pl.DataFrame) -> Iterator[intake.Batch]:
    """Identical events are numbered within a batch, so each learner's events must be in one."""
    grouped = events.sort("learner", maintain_order=True)
    starts = grouped["learner"].is_first_distinct().arg_true().to_numpy()
    cuts = [*starts[np.unique(starts // CHUNK, return_index=True)[1]].tolist(), len(grouped)]
    for start, end in pairwise(cuts):
        yield intake.Batch(record.source, intake.events_of(grouped[start:end]))


def other_imports(connection: sa.Connection, record: ImportRecord) -> OtherImports:
    own = record.details
    others = [each for each in import_records.listed(connection, import_records.COUNTS) if each.id not in own.replaces]
    later = {each.id for each in others if own.last_event and (each.details.last_event or 0) > own.last_event}
    has_same_files = bool(own.events_digest) and any(each.details.events_digest == own.events_digest for each in others)
    return OtherImports(own.replaces, later, has_same_files)


def check_idle(connection: sa.Connection) -> None:
    """What an import has left behind by being killed is discarded."""
    if state_in(connection).importing_until > time.time():
        raise BusyError("Another import or a restore is under way. Try again when it has ended.")
    discard_unfinished(connection)


def recover(store: Store) -> None:
    with suppress(BusyError), store.writing() as connection:
        check_idle(connection)


def discard_unfinished(connection: sa.Connection) -> None:
    if import_id := state_in(connection).importing:
        standby.delete_source(connection, import_id)
        standby.promote(connection)
        import_records.set_status(connection, import_id, INTERRUPTED)
        derived.rebuild(connection)  # for live events that were duplicates of its own
        connection.execute(schema.state.update().values(importing="", importing_until=0))
        bump(connection, "erasures")


def lease(connection: sa.Connection, seconds: float = LEASE_SECONDS) -> None:
    """Hold off training and other imports for this long."""
    connection.execute(schema.state.update().values(importing_until=time.time() + seconds))


def _check_owned(connection: sa.Connection, record: ImportRecord) -> None:
    if state_in(connection).importing != record.id:
        raise InputError("The import stalled for so long that it was given up. Nothing of it counts: run it again.")


def _commit(
    connection: sa.Connection, record: ImportRecord, incoming: Incoming, used: UsedItems, outcome: Counter[str]
) -> None:
    is_own = _events.c.source == record.id
    connection.execute(schema.state.update().values(importing="", importing_until=0))
    if record.details.replaces:
        _replace_earlier_reading(connection, record)
        promoted = (connection.scalar(sa.select(sa.func.count()).where(is_own)) or 0) - outcome[STORED]
        outcome.update({STORED: promoted, DUPLICATE: -promoted})
    elif outcome[STORED]:
        derived.update_for(connection, is_own)
    record.set_outcome(outcome)
    merging.remember_addresses(connection, incoming.data.events["learner"].unique())
    apply(connection, record, incoming.data, used)
    staff_changes.change(connection, record.source, incoming.data.report.staff)
    if record.details.replaces:
        derived.rebuild(connection)
    synced_copies.remove(connection)
    if outcome:
        activity.count_arrivals(connection, [(activity.IMPORTS, outcome)], record.started)


def _replace_earlier_reading(connection: sa.Connection, record: ImportRecord) -> None:
    for earlier in record.details.replaces:
        import_records.set_status(connection, earlier, REPLACED)
    standby.follow_ids(connection, record.id)
    standby.set_aside(connection, _events.c.source.in_(record.details.replaces))
    standby.promote(connection)
    versions.relearn(connection)
