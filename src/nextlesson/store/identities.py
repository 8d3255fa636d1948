"""Learner identity: aliases, canonical ids, and the tombstones of erased learners."""

import hashlib
from collections.abc import Collection, Iterable, Mapping

import sqlalchemy as sa

from nextlesson.errors import InputError
from nextlesson.sources.platform_ids import address_hashes
from nextlesson.store import schema
from nextlesson.store.database import Store, among, as_json, bump, fetch, insert_new, upsert

MAX_ID_BYTES = 2_000  # PostgreSQL cannot index much more
PERSONAL_TABLES = [table for table in schema.metadata.sorted_tables if "learner" in table.c]
_ALIASES = sa.select(schema.aliases).where(among(schema.aliases.c.alias))
_ERASED = sa.select(schema.erased).where(among(schema.erased.c.digest))


def checked_id(text: str, role: str) -> str:
    if "\0" in text or len(text.encode()) > MAX_ID_BYTES:
        raise InputError(f"The {role} {text[:40]!r} holds a NUL character, or is over {MAX_ID_BYTES:,} bytes long.")
    return text


def _spelling(learner: str) -> str:
    """An e-mail address is the same in any letter case."""
    return learner.lower() if "@" in learner else learner


def own_ids(store: Store, learners: Collection[str]) -> list[str]:
    """The id under which each learner is stored."""
    spellings = list(map(_spelling, learners))
    found: dict[str, str | None] = dict(store.quickly(_ALIASES, as_json(spellings)))
    return [found.get(spelling) or learner for learner, spelling in zip(learners, spellings, strict=True)]


def own_id(store: Store, learner: str) -> str:
    return own_ids(store, [learner])[0]


def resolved(connection: sa.Connection, learners: Iterable[str]) -> dict[str, str | None]:
    """Map ids to canonical ids, inside a transaction. None for a learner who is left out."""
    spellings = {learner: _spelling(learner) for learner in learners}
    found: dict[str, str | None] = dict(fetch(connection, _ALIASES, as_json([*spellings.values()])))
    return {learner: found.setdefault(spelling, learner) for learner, spelling in spellings.items()}


def remember_addresses(connection: sa.Connection, learners: Iterable[str]) -> None:
    """Store the lower-case and hashed forms of e-mail addresses as aliases."""
    forms = {form: learner for learner in learners if "@" in learner for form in forms_of(learner)}
    if forms and insert_new(connection, schema.aliases, list(forms.items())):
        _move(connection, {form: learner for form, learner in resolved(connection, forms).items() if learner})


def forms_of(learner: str) -> set[str]:
    return {learner.lower(), *address_hashes(learner), *address_hashes(learner.lower())} if "@" in learner else set()


def add_aliases(connection: sa.Connection, id_map: Mapping[str, str | None]) -> None:
    """What is stored under an alias moves to its learner. If either of the two was erased, so is the other."""
    erased = erased_until(connection, {*id_map, *filter(None, id_map.values())})
    canonical, kept = resolved(connection, filter(None, id_map.values())), {}
    for alias, learner in id_map.items():
        if learner and (until := max(erased.get(alias, 0), erased.get(learner, 0))):
            forget(connection, {alias, learner} - erased.keys(), until)
        else:
            kept[alias] = learner and (canonical[learner] or learner)
    upsert(connection, schema.aliases, [{"alias": _spelling(alias), "learner": own} for alias, own in kept.items()])
    _move(connection, {alias: own for alias, own in kept.items() if own})


def aliases_of(connection: sa.Connection, learners: Collection[str]) -> set[str]:
    return set(connection.scalars(sa.select(schema.aliases.c.alias).where(among(schema.aliases.c.learner, learners))))


def forget(connection: sa.Connection, learners: Collection[str], until: float) -> None:
    """Erase these learners' events up to `until` and all their other data, and leave tombstones."""
    if not learners:
        return
    names, events = {*learners, *aliases_of(connection, learners)}, schema.events
    is_theirs = among(events.c.learner, names)
    later = connection.execute(
        sa.select(events).where(is_theirs, events.c.time > until, events.c.received > until)
    ).all()
    # If resent, these would look new: they are dated in the future, or were stamped on arrival.
    is_replayable = (events.c.time > until) | (events.c.id.is_not(None) & (events.c.time >= events.c.received))
    replayable = connection.execute(
        sa.select(events.c.id, events.c.time).where(is_theirs, events.c.received <= until, is_replayable)
    )
    tombstones = {tombstone_of(name, *event) for event in replayable for name in names}
    known = erased_until(connection, names | tombstones)
    times = {erased_digest(name): max(until, known.get(name, 0)) for name in names | tombstones}
    upsert(connection, schema.erased, [{"digest": digest, "until": time} for digest, time in times.items()])
    remove(connection, names)
    insert_new(connection, events, list(map(tuple, later)))


def remove(connection: sa.Connection, learners: Collection[str]) -> None:
    for table in PERSONAL_TABLES:
        connection.execute(table.delete().where(among(table.c.learner, learners)))
    connection.execute(schema.aliases.delete().where(among(schema.aliases.c.alias, learners)))
    bump(connection, "erasures")


def tombstone_of(learner: str, event_id: str | None, time: float | None) -> str:
    """The key of one erased event. It reveals nothing about the item."""
    return f"{_spelling(learner)}\0{event_id or format(time or 0, '.3f')}"


def latest_erasure(connection: sa.Connection) -> float:
    return connection.scalar(sa.select(sa.func.max(schema.erased.c.until))) or 0


def erased_digest(learner: str) -> str:
    return hashlib.sha256(f"nextlesson erased {_spelling(learner)}".encode()).hexdigest()


def erased_until(connection: sa.Connection, learners: Iterable[str]) -> dict[str, float]:
    """For those who have been erased, the time up to which their events are refused."""
    by_digest: dict[str, list[str]] = {}
    for learner in learners:
        by_digest.setdefault(erased_digest(learner), []).append(learner)
    rows = fetch(connection, _ERASED, as_json([*by_digest]))
    return {learner: until for digest, until in rows for learner in by_digest[digest]}


def _move(connection: sa.Connection, canonical: Mapping[str, str]) -> None:
    moved = {alias: learner for alias, learner in canonical.items() if alias != learner}
    for table in PERSONAL_TABLES if moved else ():
        is_moved = among(table.c.learner, moved)
        if rows := connection.execute(sa.select(table).where(is_moved)).mappings().all():
            connection.execute(table.delete().where(is_moved))
            insert_new(connection, table, [tuple({**row, "learner": moved[row["learner"]]}.values()) for row in rows])
