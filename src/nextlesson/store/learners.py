"""A learner's stored data: updating, searching, exporting and erasing it."""

import json
import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import msgspec
import polars as pl
import sqlalchemy as sa

from nextlesson.data.attributes import AttributeUses, attribute_uses
from nextlesson.data.staff import summary
from nextlesson.errors import InputError
from nextlesson.sources.limits import MAX_COLUMNS
from nextlesson.sources.reading import in_audiences
from nextlesson.store import facts, identities, impact, preferences, schema, staff
from nextlesson.store.catalogue import table_of
from nextlesson.store.database import Store, among, upsert
from nextlesson.store.events import TYPES
from nextlesson.store.facts import Cells, Fact, Source
from nextlesson.store.import_records import Changes
from nextlesson.store.state import IS_COMMITTED, StoreSettings, change_settings, settings_in

_learners, _events, _aliases = schema.learners, schema.events, schema.aliases
_IS_CANONICAL = ~sa.exists().where(_aliases.c.alias == _learners.c.learner, _aliases.c.learner != _aliases.c.alias)


def put_attributes(connection: sa.Connection, source: Source, changes: Mapping[str, Cells]) -> Changes:
    """Add learners, or change the given cells. A file may be old, so its rows for erased learners are skipped."""
    names = sorted({*settings_in(connection).attributes, *(name for cells in changes.values() for name in cells)})
    if len(names) > MAX_COLUMNS:
        raise InputError(f"The learners would have over {MAX_COLUMNS:,} different fields, which is the limit.")
    change_settings(connection, attributes=names)
    canonical = identities.resolved(connection, (identities.checked_id(each, "learner") for each in changes))
    ids = {*canonical, *filter(None, canonical.values())}
    erased = identities.erased_until(connection, ids) if source.kind == facts.FILE else {}
    kept = {given: learner for given, learner in canonical.items() if learner and not erased.keys() & {given, learner}}
    before = stored_facts(connection, among(_learners.c.learner, kept.values()))
    after = dict(before)
    for given, learner in kept.items():
        after[learner] = facts.added(after.get(learner, []), source, changes[given])
    put_facts(connection, after)
    restated = (learner for learner, own in before.items() if not own or own[-1].cells != after[learner][-1].cells)
    changed = sum(facts.resolved(before[learner]) != facts.resolved(after[learner]) for learner in restated)
    return Changes(len(after) - len(before), changed)


def merge(connection: sa.Connection, source: Source, moved: Mapping[str, str]) -> None:
    """Each learner inherits the attributes of their other id, which keeps them too, for an undo."""
    stored = stored_facts(connection, among(_learners.c.learner, {*moved, *moved.values()}))
    for alias in moved.keys() & stored.keys():
        stored[moved[alias]] = [*facts.inherited(stored[alias], source), *stored.get(moved[alias], ())]
    put_facts(connection, stored)


def restore(connection: sa.Connection, from_backup: Sequence[tuple[str, list[Fact]]]) -> int:
    """Returns how many learners have changed."""
    before = stored_facts(connection, among(_learners.c.learner, (learner for learner, _ in from_backup)))
    after = dict(before)
    for learner, older in from_backup:
        after[learner] = facts.merged(older, after.get(learner, []))
    changed = {learner: own for learner, own in after.items() if own != before.get(learner, [])}
    put_facts(connection, changed)
    return len(changed)


def withdraw(connection: sa.Connection, source: str) -> set[str]:
    """Take out what this source has said. Returns the learners of whom it spoke."""
    before = stored_facts(connection, _learners.c.facts.contains(f'"{source}"'))
    after = {learner: facts.without(own, [source]) for learner, own in before.items()}
    put_facts(connection, {learner: own for learner, own in after.items() if own})
    connection.execute(
        _learners.delete().where(among(_learners.c.learner, (each for each in after if not after[each])))
    )
    return set(before)


def stored_facts(connection: sa.Connection, which: sa.ColumnElement[bool]) -> dict[str, list[Fact]]:
    rows = connection.execute(sa.select(_learners.c.learner, _learners.c.facts).where(which))
    return {learner: facts.decode(stored) for learner, stored in rows}


def put_facts(connection: sa.Connection, by_learner: Mapping[str, list[Fact]]) -> None:
    upsert(
        connection, _learners, [{"learner": learner, **facts.as_columns(own)} for learner, own in by_learner.items()]
    )


def attributes(connection: sa.Connection) -> pl.DataFrame:
    rows = connection.execute(
        sa.select(_learners.c.learner, _learners.c.cells).where(_IS_CANONICAL).order_by("learner")
    )
    return table_of("learner", list(map(tuple, rows)))


def uses_of(table: pl.DataFrame, settings: StoreSettings, items: pl.DataFrame) -> AttributeUses:
    """Of the columns of `attributes`."""
    return attribute_uses(table, settings.attributes_on, settings.attributes_off, in_audiences(items))


def everyone(connection: sa.Connection) -> list[str]:
    described = sa.select(_learners.c.learner).where(_IS_CANONICAL)
    return sorted(connection.scalars(sa.union(sa.select(_events.c.learner).where(IS_COMMITTED), described)))


def search(store: Store, words: str, after: str, count: int) -> list[tuple[str, int, float | None]]:
    """The ids after `after` that hold these words, each with its number of events and the time of its latest."""
    found: dict[str, tuple[str, int, float | None]] = {}
    canonical = identities.canonical_id(store, words)
    with store.reading() as connection:
        for table, counts, figures in (
            (_learners, _IS_CANONICAL, (sa.literal(0), sa.null())),
            (_events, IS_COMMITTED, (sa.func.count(), sa.func.max(_events.c.time))),
        ):
            ids = table.c.learner
            query = sa.select(ids, *figures).where(ids > after, counts).group_by(ids).order_by(ids).limit(count)
            is_match = ids.icontains(words, autoescape=True) | (ids == canonical) if words else sa.true()
            found |= {row[0]: (row[0], row[1], row[2]) for row in connection.execute(query.where(is_match))}
        # Sort in the database, whose collation the next page's `after` relies on.
        in_order = sa.union(
            *(sa.select(each.c.learner).where(among(each.c.learner, found)) for each in (_learners, _events))
        )
        return [found[each] for each in connection.scalars(in_order.order_by("learner").limit(count))]


def are_stored(connection: sa.Connection, ids: Collection[str]) -> set[str]:
    """Those of the canonical ids that have events or attributes."""
    queries = (sa.select(table.c.learner).where(among(table.c.learner, ids)) for table in (_events, _learners))
    return set(connection.scalars(sa.union(*queries)))


def known(connection: sa.Connection, ids: Collection[str]) -> set[str]:
    """The ids that belong to a learner with events."""
    canonical = identities.resolved(connection, ids)
    is_asked = among(_events.c.learner, filter(None, canonical.values()))
    active = set(connection.scalars(sa.select(_events.c.learner).where(is_asked).distinct()))
    return {given for given, learner in canonical.items() if learner in active}


def record(store: Store, asked: str) -> dict[str, Any]:
    learner = identities.canonical_id(store, asked)
    held = schema.standby_events
    with store.reading() as connection:
        cells = connection.scalar(sa.select(_learners.c.cells).where(_learners.c.learner == learner))
        return {
            "learner": learner,
            "aliases": sorted(identities.aliases_of(connection, [learner]) - {learner}),
            "attributes": json.loads(cells or "{}"),
            "wishes": msgspec.to_builtins(preferences.stored_in(connection, learner)),
            "shown": impact.of(connection, learner),
            "events": _events_in(connection, _events, _events.c.learner == learner, IS_COMMITTED),
            "staff": summary(staff.rules(connection, [learner]).in_force()),
            "staff_events": _events_in(connection, held, held.c.learner == learner, held.c.staff_in.is_not(None)),
        }


def _events_in(connection: sa.Connection, table: sa.Table, *which: sa.ColumnElement[bool]) -> list[dict[str, Any]]:
    columns = table.c["item", "time", "type", "rating", "id", "source", "enrolment"]
    rows = connection.execute(sa.select(*columns).where(*which).order_by(table.c.time.nulls_first(), table.c.seq))
    return [{**event, "type": TYPES[event["type"]]} for event in rows.mappings()]


def erase(store: Store, asked: str) -> int:
    """Erase a learner, and return the number of events deleted. Tombstones keep old records from returning."""
    with store.writing() as connection:
        learner = identities.resolved(connection, [asked])[asked] or asked
        names = {asked, learner, *identities.forms_of(asked), *identities.forms_of(learner)}
        count = connection.scalar(sa.select(sa.func.count()).where(among(_events.c.learner, names)))
        identities.forget(connection, names, time.time())
    store.truncate_wal()
    return count or 0


def expire(store: Store, oldest: float, chunk: int = 5_000) -> None:
    """Delete the events from before `oldest`, and all else on a learner who is left with none."""
    with store.reading() as connection:
        is_old = {table: sa.func.coalesce(table.c.time, table.c.received) < oldest for table in schema.EVENT_TABLES}
        is_old[schema.staff] = schema.staff.c.time < oldest  # a rule goes only once its person has no events
        affected = sorted(
            connection.scalars(sa.union(*(sa.select(each.c.learner).where(is_old[each]) for each in is_old)))
        )
        shown = impact.expired(connection, oldest)
    for start in range(0, len(shown), chunk):
        with store.writing() as connection:
            impact.expire(connection, shown[start : start + chunk], oldest)
    for start in range(0, len(affected), chunk):
        some = affected[start : start + chunk]
        with store.writing() as connection:
            for table in schema.EVENT_TABLES:
                connection.execute(table.delete().where(among(table.c.learner, some), is_old[table]))
            counting, held = (
                sa.select(each.c.learner).where(among(each.c.learner, some)) for each in schema.EVENT_TABLES
            )
            active = connection.scalars(sa.union(counting, held.where(schema.standby_events.c.staff_in.is_not(None))))
            idle = set(some) - set(active)
            identities.remove(connection, idle | identities.aliases_of(connection, idle))
