"""What is worked out from the events: which items are in use, the counts by day, and what came of impressions."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl
import sqlalchemy as sa

from nextlesson.data.event_types import OUTCOMES
from nextlesson.days import DAY
from nextlesson.store import activity, impact, items, schema
from nextlesson.store.events import TYPES, EventRow

_OUTCOMES = {TYPES.index(name) for name in OUTCOMES}
_events = schema.events


class UsedItems(NamedTuple):
    taken: set[str]
    tracked: set[str]  # those that have an outcome

    @classmethod
    def of(cls, events: pl.DataFrame) -> "UsedItems":
        with_outcome = events.filter(pl.col("type").is_in(OUTCOMES))
        return cls(set(events["item"].unique()), set(with_outcome["item"].unique()))

    def add(self, rows: Sequence[EventRow]) -> "UsedItems":
        self.taken.update(row.item for row in rows)
        self.tracked.update(row.item for row in rows if row.type in _OUTCOMES)
        return self


def update(connection: sa.Connection, new: Sequence[EventRow]) -> None:
    items.flag_used(connection, *UsedItems(set(), set()).add(new))
    impact.attribute(connection, new)
    activity.count_events(connection, [(row.time, 1) for row in new if row.time is not None])


def update_for(connection: sa.Connection, which: sa.ColumnElement[bool]) -> None:
    """As `update` without the items, for more events than memory should hold."""
    was_shown = _events.c.learner.in_(sa.select(schema.impressions.c.learner))
    if impact.has_impressions(connection):
        for rows in connection.execute(sa.select(_events).where(which, was_shown)).partitions(20_000):
            impact.attribute(connection, map(EventRow._make, rows))
    _count_days(connection, which)


def rebuild(connection: sa.Connection) -> None:
    """After events have been taken away."""
    connection.execute(schema.days.delete())
    _count_days(connection, sa.true())
    has_outcome = sa.func.max(sa.case((_events.c.type.in_(_OUTCOMES), 1), else_=0))
    used: dict[str, int] = dict(
        connection.execute(sa.select(_events.c.item, has_outcome).group_by(_events.c.item)).all()
    )
    with items.Editing(connection) as stored:
        stored |= {item: items.Item(item) for item in used if item not in stored}
        for item in stored.values():
            item.is_taken, item.is_tracked = item.item in used, bool(used.get(item.item))


def _count_days(connection: sa.Connection, which: sa.ColumnElement[bool]) -> None:
    day = sa.func.round(_events.c.time / DAY - 0.499999999).label("day")  # not every SQLite has FLOOR
    counts = sa.select(day, sa.func.count()).where(which, _events.c.time.is_not(None)).group_by("day")
    activity.count_events(connection, [(number * DAY, count) for number, count in connection.execute(counts)])
