"""Who an id stands for: other spellings and systems' ids of one learner, and learners who have been erased."""

import hashlib
from collections.abc import Collection, Iterable, Mapping

import sqlalchemy as sa

from nextlesson.errors import InputError
from nextlesson.sources.platform_ids import address_hashes
from nextlesson.store import schema
from nextlesson.store.database import Store, among, as_json, fetch, insert_new, upsert

MOST_ID_BYTES = 2_000  # PostgreSQL cannot index much more
_ALIASES = sa.select(schema.aliases).where(among(schema.aliases.c.alias))
_ERASED = sa.select(schema.erased).where(among(schema.erased.c.digest))


def checked_id(text: str, role: str) -> str:
    if "\0" in text or len(text.encode()) > MOST_ID_BYTES:
        raise InputError(f"The {role} {text[:40]!r} holds a NUL character, or is over {MOST_ID_BYTES:,} bytes long.")
    return text


def _spelling(learner: str) -> str:
    """An e-mail address is the same in any letter case."""
    return learner.lower() if "@" in learner else learner


def own_ids(store: Store, learners: Collection[str]) -> list[str]:
    """The id under which each learner is stored."""
    spellings = list(map(_spelling, learners))
    found: dict[str, str | None] = dict(store.quickly(_ALIASES, as_json(spellings)))
    return [found.get(spelling) or learner for learner, spelling in zip(learners, spellings, strict=True)]


def resolved(connection: sa.Connection, learners: Iterable[str]) -> dict[str, str | None]:
    """As `own_ids`, for a writer. None for someone who is left out."""
    spellings = {learner: _spelling(learner) for learner in learners}
    found: dict[str, str | None] = dict(fetch(connection, _ALIASES, as_json([*spellings.values()])))
    return {learner: found.setdefault(spelling, learner) for learner, spelling in spellings.items()}


def remember_addresses(connection: sa.Connection, learners: Iterable[str]) -> None:
    """So that a sender who writes an address in another case, or hashes it, means the same learner."""
    rows = [
        (alias, learner)
        for learner in learners
        if "@" in learner
        for alias in {learner.lower(), *address_hashes(learner), *address_hashes(learner.lower())}
    ]
    insert_new(connection, schema.aliases, rows)


def add_aliases(connection: sa.Connection, id_map: Mapping[str, str | None]) -> None:
    """What is stored under an alias already moves to its learner."""
    gone = erased_until(connection, {*id_map, *filter(None, id_map.values())})
    owners = resolved(connection, filter(None, id_map.values()))
    kept = {
        alias: learner and (owners[learner] or learner)
        for alias, learner in id_map.items()
        if not gone.keys() & {alias, learner}
    }
    upsert(connection, schema.aliases, [{"alias": _spelling(alias), "learner": own} for alias, own in kept.items()])
    moved = {alias: own for alias, own in kept.items() if own not in (None, alias)}
    for table in (schema.events, schema.learners, schema.wishes, schema.showings):
        is_moved = among(table.c.learner, moved)
        rows = connection.execute(sa.select(table).where(is_moved)).all()
        connection.execute(table.delete().where(is_moved))
        insert_new(connection, table, [(moved[learner], *rest) for learner, *rest in rows])


def erased_digest(learner: str) -> str:
    return hashlib.sha256(f"nextlesson erased {_spelling(learner)}".encode()).hexdigest()


def erased_until(connection: sa.Connection, learners: Iterable[str]) -> dict[str, float]:
    """For those who have been erased, the time up to which their events are refused."""
    by_digest: dict[str, list[str]] = {}
    for learner in learners:
        by_digest.setdefault(erased_digest(learner), []).append(learner)
    rows = fetch(connection, _ERASED, as_json([*by_digest]))
    return {learner: until for digest, until in rows for learner in by_digest[digest]}
