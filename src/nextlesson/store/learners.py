"""A learner's stored data: updating, searching, exporting and erasing it."""

import json
import time
from collections.abc import Collection, Mapping
from typing import Any

import msgspec
import polars as pl
import sqlalchemy as sa

from nextlesson.errors import InputError
from nextlesson.sources.limits import MAX_COLUMNS
from nextlesson.store import identities, impact, preferences, schema
from nextlesson.store.catalogue import Cells, merged_cells, table_of
from nextlesson.store.database import Store, among, upsert
from nextlesson.store.events import TYPES
from nextlesson.store.state import change_settings, settings_in

_learners, _events = schema.learners, schema.events


def put_attributes(connection: sa.Connection, changes: Mapping[str, Cells], *, is_live: bool) -> None:
    """Insert or update the given cells only. A file may be old, so its rows for erased learners are skipped."""
    settings = settings_in(connection)
    names = sorted({*settings.attributes, *(name for cells in changes.values() for name in cells)})
    if len(names) > MAX_COLUMNS:
        raise InputError(f"The learners would have over {MAX_COLUMNS:,} different fields, which is the limit.")
    if names != settings.attributes:
        change_settings(connection, attributes=names)
    canonical = identities.resolved(connection, (identities.checked_id(each, "learner") for each in changes))
    erased = {} if is_live else identities.erased_until(connection, {*canonical, *filter(None, canonical.values())})
    kept = {given: learner for given, learner in canonical.items() if learner and not erased.keys() & {given, learner}}
    cells: dict[str, str] = dict(
        connection.execute(sa.select(_learners).where(among(_learners.c.learner, kept.values()))).all()
    )
    for given, learner in kept.items():
        cells[learner] = merged_cells(cells.get(learner, "{}"), changes[given])
    upsert(connection, _learners, [{"learner": learner, "cells": each} for learner, each in cells.items()])
    identities.remember_addresses(connection, cells)


def attributes(connection: sa.Connection) -> pl.DataFrame:
    return table_of("learner", list(map(tuple, connection.execute(sa.select(_learners).order_by(_learners.c.learner)))))


def everyone(connection: sa.Connection) -> list[str]:
    return sorted(connection.scalars(sa.union(sa.select(_events.c.learner), sa.select(_learners.c.learner))))


def search(store: Store, words: str, after: str, count: int) -> list[tuple[str, int, float | None]]:
    """The ids after `after` that hold these words, each with its number of events and the time of its latest."""
    found: dict[str, tuple[str, int, float | None]] = {}
    canonical = identities.own_id(store, words)
    with store.reading() as connection:
        for table, figures in (
            (_learners, (sa.literal(0), sa.null())),
            (_events, (sa.func.count(), sa.func.max(_events.c.time))),
        ):
            ids = table.c.learner
            query = sa.select(ids, *figures).where(ids > after).group_by(ids).order_by(ids).limit(count)
            is_match = ids.icontains(words, autoescape=True) | (ids == canonical) if words else sa.true()
            found |= {row[0]: (row[0], row[1], row[2]) for row in connection.execute(query.where(is_match))}
        # Sort in the database, whose collation the next page's `after` relies on.
        in_order = sa.union(
            *(sa.select(each.c.learner).where(among(each.c.learner, found)) for each in (_learners, _events))
        )
        return [found[each] for each in connection.scalars(in_order.order_by("learner").limit(count))]


def known(connection: sa.Connection, ids: Collection[str]) -> set[str]:
    """The ids that belong to a learner with events."""
    canonical = identities.resolved(connection, ids)
    is_asked = among(_events.c.learner, filter(None, canonical.values()))
    active = set(connection.scalars(sa.select(_events.c.learner).where(is_asked).distinct()))
    return {given for given, learner in canonical.items() if learner in active}


def record(store: Store, asked: str) -> dict[str, Any]:
    learner = identities.own_id(store, asked)
    columns = (_events.c[name] for name in ("item", "time", "type", "rating", "id"))
    in_order = sa.select(*columns).order_by(_events.c.time.nulls_first(), _events.c.seq)
    with store.reading() as connection:
        events = connection.execute(in_order.where(_events.c.learner == learner)).mappings().all()
        cells = connection.scalar(sa.select(_learners.c.cells).where(_learners.c.learner == learner))
        return {
            "learner": learner,
            "aliases": sorted(identities.aliases_of(connection, [learner]) - {learner}),
            "attributes": json.loads(cells or "{}"),
            "wishes": msgspec.to_builtins(preferences.of(store, [learner])[0]),
            "shown": impact.of(connection, learner),
            "events": [{**event, "type": TYPES[event["type"]]} for event in events],
        }


def erase(store: Store, asked: str) -> int:
    """Erase a learner, and return the number of events deleted. Tombstones keep old records from returning."""
    with store.writing() as connection:
        learner = identities.resolved(connection, [asked])[asked] or asked
        names = {asked, learner, *identities.forms_of(asked), *identities.forms_of(learner)}
        count = connection.scalar(sa.select(sa.func.count()).where(among(_events.c.learner, names)))
        identities.forget(connection, names, time.time())
    store.scrub()
    return count or 0


def expire(store: Store, oldest: float, chunk: int = 5_000) -> None:
    """Delete the events from before `oldest`, and all else on a learner who is left with none."""
    with store.reading() as connection:
        is_old = sa.func.coalesce(_events.c.time, _events.c.received) < oldest
        affected = sorted({*connection.scalars(sa.select(_events.c.learner).where(is_old).distinct())})
        shown = impact.expired(connection, oldest)
    for start in range(0, len(shown), chunk):
        with store.writing() as connection:
            impact.expire(connection, shown[start : start + chunk], oldest)
    for start in range(0, len(affected), chunk):
        some = affected[start : start + chunk]
        with store.writing() as connection:
            connection.execute(_events.delete().where(among(_events.c.learner, some), is_old))
            active = connection.scalars(sa.select(_events.c.learner).where(among(_events.c.learner, some)).distinct())
            identities.remove(connection, set(some) - set(active))
