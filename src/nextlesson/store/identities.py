"""Learner identity: aliases, canonical ids, and the tombstones of erased learners."""

import hashlib
from collections.abc import Collection, Iterable

import sqlalchemy as sa

from nextlesson.data.staff import spelling_of as spelling_of
from nextlesson.errors import InputError
from nextlesson.sources.platform_ids import address_hashes
from nextlesson.store import schema
from nextlesson.store.database import Row, Store, among, as_json, bump, fetch, insert_new, upsert

MAX_ID_BYTES = 2_000  # PostgreSQL cannot index much more
PERSONAL_TABLES = [table for table in schema.metadata.sorted_tables if "learner" in table.c]
_ALIASES = sa.select(*schema.aliases.c["alias", "learner"]).where(among(schema.aliases.c.alias))
_ERASED = sa.select(schema.erased).where(among(schema.erased.c.digest))


def checked_id(text: str, role: str) -> str:
    if "\0" in text or len(text.encode()) > MAX_ID_BYTES:
        raise InputError(f"The {role} {text[:40]!r} holds a NUL character, or is over {MAX_ID_BYTES:,} bytes long.")
    return text


def canonical_ids(store: Store, learners: Collection[str]) -> list[str]:
    """The id under which each learner is stored."""
    spellings = list(map(spelling_of, learners))
    found: dict[str, str | None] = dict(store.fetch_directly(_ALIASES, as_json(spellings)))
    return [found.get(spelling) or learner for learner, spelling in zip(learners, spellings, strict=True)]


def canonical_id(store: Store, learner: str) -> str:
    return canonical_ids(store, [learner])[0]


def resolved(connection: sa.Connection, learners: Iterable[str]) -> dict[str, str | None]:
    """Map ids to canonical ids, inside a transaction. None for a learner who is left out."""
    spellings = {learner: spelling_of(learner) for learner in learners}
    found: dict[str, str | None] = dict(fetch(connection, _ALIASES, as_json([*spellings.values()])))
    return {learner: found.setdefault(spelling, learner) for learner, spelling in spellings.items()}


def forms_of(learner: str) -> set[str]:
    return {learner.lower(), *address_hashes(learner), *address_hashes(learner.lower())} if "@" in learner else set()


def aliases_of(connection: sa.Connection, learners: Collection[str]) -> set[str]:
    return set(connection.scalars(sa.select(schema.aliases.c.alias).where(among(schema.aliases.c.learner, learners))))


def left_out(connection: sa.Connection) -> list[str]:
    return sorted(connection.scalars(sa.select(schema.aliases.c.alias).where(schema.aliases.c.learner.is_(None))))


def forget(connection: sa.Connection, learners: Collection[str], until: float) -> None:
    """Erase these learners' events up to `until` and all their other data, and leave tombstones."""
    if not learners:
        return
    names, later, tombstones = {*learners, *aliases_of(connection, learners)}, dict[sa.Table, list[Row]](), set[str]()
    for table in schema.EVENT_TABLES:
        later[table] = []
        for row in connection.execute(sa.select(table).where(among(table.c.learner, names))):
            if row.received > until and (row.time or 0) > until:
                later[table].append(tuple(row))
            # If resent, these would look new: they are dated in the future, or were stamped on arrival.
            elif (time := row.given_time or row.time or 0) > until or (row.id and time >= row.received):
                tombstones.update(
                    key for name in names for key in tombstones_of(name, row.id, time if time > until else None)
                )
    known = erased_until(connection, names | tombstones)
    times = {erased_digest(name): max(until, known.get(name, 0)) for name in names | tombstones}
    upsert(connection, schema.erased, [{"digest": digest, "until": time} for digest, time in times.items()])
    remove(connection, names)
    for table, rows in later.items():
        insert_new(connection, table, rows)


def remove(connection: sa.Connection, learners: Collection[str]) -> None:
    for table in PERSONAL_TABLES:
        connection.execute(table.delete().where(among(table.c.learner, learners)))
    connection.execute(schema.aliases.delete().where(among(schema.aliases.c.alias, learners)))
    bump(connection, "erasures")


def tombstones_of(learner: str, event_id: str | None, time: float | None) -> list[str]:
    """The keys of one erased event, which may come back with its id or another. They do not reveal its item."""
    return [f"{spelling_of(learner)}\0{key}" for key in (event_id, time and format(time, ".3f")) if key]


def latest_erasure(connection: sa.Connection) -> float:
    return connection.scalar(sa.select(sa.func.max(schema.erased.c.until))) or 0


def erased_digest(learner: str) -> str:
    return hashlib.sha256(f"nextlesson erased {spelling_of(learner)}".encode()).hexdigest()


def erased_until(connection: sa.Connection, learners: Iterable[str]) -> dict[str, float]:
    """For those who have been erased, the time up to which their events are refused."""
    by_digest: dict[str, list[str]] = {}
    for learner in learners:
        by_digest.setdefault(erased_digest(learner), []).append(learner)
    rows = fetch(connection, _ERASED, as_json([*by_digest]))
    return {learner: until for digest, until in rows for learner in by_digest[digest]}
