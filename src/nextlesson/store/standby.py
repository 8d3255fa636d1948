"""Moving events between those that count and those that are kept for an undo or an overrule."""

from collections.abc import Sequence

import sqlalchemy as sa

from nextlesson.store import import_records, schema
from nextlesson.store.database import among, copy_new, insert_new
from nextlesson.store.events import TYPES, EventRow

_events, _standby = schema.events, schema.standby_events


def keep_duplicates(connection: sa.Connection, pairs: Sequence[tuple[EventRow, EventRow]]) -> None:
    """Each duplicate of an import's event stands by, to take its place if that import is undone."""
    others = [(row, stored) for row, stored in pairs if row.source != stored.source]
    if others:
        is_asked = among(schema.imports.c.id, {stored.source for _, stored in others})
        imports = set(connection.scalars(sa.select(schema.imports.c.id).where(is_asked)))
        kept = [
            (row.learner, stored.digest, stored.seq, *row[3:]) for row, stored in others if stored.source in imports
        ]
        insert_new(connection, _standby, kept)


def set_aside(connection: sa.Connection, which: sa.ColumnElement[bool]) -> int:
    copy_new(connection, _events, _standby, which)
    return connection.execute(_events.delete().where(which)).rowcount


def follow_ids(connection: sa.Connection, source: str) -> None:
    """Duplicates now stand by for this source's events that have their id. Sharing a `seq` keeps one from promotion."""
    is_same = (_events.c[name] == _standby.c[name] for name in ("id", "type", "learner", "item"))
    seq = sa.select(sa.func.min(_events.c.seq)).where(_events.c.source == source, *is_same).scalar_subquery()
    has_other_id = _standby.c.id.is_not(None) & (_standby.c.source != source)
    connection.execute(_standby.update().where(has_other_id).values(seq=sa.func.coalesce(seq, _standby.c.seq)))


def delete_source(connection: sa.Connection, source: str) -> set[str]:
    """Returns the learners whose events those were."""
    named = set[str]()
    for table in schema.EVENT_TABLES:
        named.update(connection.scalars(sa.select(table.c.learner).where(table.c.source == source).distinct()))
        connection.execute(table.delete().where(table.c.source == source))
    return named


def is_glance(table: sa.Table) -> sa.ColumnElement[bool]:
    """Whether an event is a view of a course in which the learner is not enrolled."""
    is_pair = (schema.glances.c[name] == table.c[name] for name in ("learner", "item"))
    return (table.c.type == TYPES.index("view")) & sa.exists().where(*is_pair)


def promote(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> None:
    """The events on standby count from now on, if their source does and no other event has their place."""
    is_voided = _standby.c.id.is_not(None) & _standby.c.id.in_(sa.select(schema.voided.c.id))
    is_replaced = _standby.c.source.in_(import_records.ids(import_records.REPLACED))
    is_held = _standby.c.staff_in.is_not(None) | is_glance(_standby)
    copy_new(connection, _standby, _events, sa.and_(~is_voided, ~is_replaced, ~is_held, *conditions))
    is_same = [_events.c[name] == _standby.c[name] for name in ("learner", "digest", "source")]
    connection.execute(_standby.delete().where(sa.exists().where(*is_same), *conditions))
