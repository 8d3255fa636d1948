"""The stored events that say whether a learner is enrolled in a course, or has completed it."""

from collections import defaultdict
from typing import NamedTuple

import sqlalchemy as sa

from nextlesson.data.enrolments import BEGINNINGS, ENDINGS
from nextlesson.sources.connectors.contract import Pair
from nextlesson.store.events import TYPES

COMPLETIONS = ("complete", "pass")
STATUS_TYPES = [TYPES.index(name) for name in (*BEGINNINGS, *ENDINGS, *COMPLETIONS)]


class Status(NamedTuple):
    time: float | None
    type: str
    enrolment: str | None
    source: str
    seq: int


def stored_statuses(
    connection: sa.Connection, table: sa.Table, *which: sa.ColumnElement[bool]
) -> dict[Pair, list[Status]]:
    """In time order."""
    query = sa.select(*table.c["learner", "item", *Status._fields]).where(table.c.type.in_(STATUS_TYPES), *which)
    found = defaultdict(list)
    for learner, item, when, kind, *rest in connection.execute(query.order_by(table.c.time.nulls_first(), table.c.seq)):
        found[learner, item].append(Status(when, TYPES[kind], *rest))
    return found
