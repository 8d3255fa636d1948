"""Event counts by day and by source."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence

import sqlalchemy as sa

from nextlesson.days import DAY
from nextlesson.store import schema
from nextlesson.store.database import upsert
from nextlesson.store.events import STORED

IMPORTS = "import"  # among the sources


def count_events(connection: sa.Connection, counts: Iterable[tuple[float, int]]) -> None:
    """From times, each with a number of events."""
    days = Counter[int]()
    for when, count in counts:
        days[int(when // DAY)] += count
    upsert(connection, schema.days, [{"day": day, "events": count} for day, count in days.items()], "events")


def count_arrivals(connection: sa.Connection, outcomes: Iterable[tuple[str, Counter[str]]], now: float) -> None:
    """`outcomes` has each batch's source, and what became of its events."""
    totals: dict[str, Counter[str]] = {}
    for source, outcome in outcomes:
        totals.setdefault(source, Counter()).update(kept=outcome[STORED], dropped=outcome.total() - outcome[STORED])
    rows = [{"day": int(now // DAY), "source": source, "latest": now, **counts} for source, counts in totals.items()]
    upsert(connection, schema.arrivals, rows, "kept", "dropped")


def events_per_day(connection: sa.Connection, count: int) -> list[tuple[float, int]]:
    """The start and event count of each of `count` days, ending on the last day that has events."""
    days = schema.days
    last = connection.scalar(sa.select(sa.func.max(days.c.day)).where(days.c.day <= int(time.time() // DAY)))
    if last is None:
        return []
    found: dict[int, int] = dict(connection.execute(sa.select(days).where(days.c.day > last - count)).all())
    return [(day * DAY, found.get(day, 0)) for day in range(last - count + 1, last + 1)]


def sources(connection: sa.Connection) -> Sequence[sa.RowMapping]:
    """Most recent first."""
    table, latest = schema.arrivals, sa.func.max(schema.arrivals.c.latest).label("latest")
    sums = (sa.func.sum(table.c[name]).label(name) for name in ("kept", "dropped"))
    query = sa.select(table.c.source, latest, *sums).group_by(table.c.source).order_by(latest.desc())
    return connection.execute(query).mappings().all()
