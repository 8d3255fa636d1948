"""Reading stored events: a few learners' histories, or the whole log."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl
import sqlalchemy as sa

from nextlesson.data import enrolments
from nextlesson.data.dataset import EVENT_SCHEMA, Dataset
from nextlesson.data.event_types import event_weights
from nextlesson.data.histories import Histories
from nextlesson.days import DAY
from nextlesson.errors import InputError
from nextlesson.sources.assembling import undo_completions
from nextlesson.sources.import_buffer import UNCOMPLETE, ActivityType
from nextlesson.sources.inspection import MIN_ITEMS, MIN_LEARNERS
from nextlesson.sources.ordering import UNDONE_BY, with_dates_after_times
from nextlesson.store import catalogue, identities, learners, schema
from nextlesson.store.database import Row, Store, among, as_json
from nextlesson.store.events import IN_MODELS, TYPES
from nextlesson.store.state import IS_COMMITTED, settings_in

CHUNK = 100_000
_events = schema.events
_UNCOMPLETE = TYPES.index(UNCOMPLETE)
_IN_MODELS = np.array(IN_MODELS, np.uint8)
_CHANGES = {TYPES.index(kind) for kind in (*enrolments.BEGINNINGS, *enrolments.ENDINGS)}
_MAY_SUPERSEDE = _CHANGES - {TYPES.index("enrol")}
_IN_HISTORIES = [*EVENT_SCHEMA, "enrolment"]
_UNDONE_BY = {TYPES.index(kind): list(map(TYPES.index, others)) for kind, others in UNDONE_BY.items()}
_COLUMNS = {
    **EVENT_SCHEMA,
    "type": pl.UInt8(),
    "seq": pl.Int64(),
    "id": pl.String(),
    "enrolment": pl.String(),
    "digest": pl.Int64(),
}
_HISTORIES = (
    sa.select(*(_events.c[name] for name in _IN_HISTORIES))
    .where(among(_events.c.learner), IS_COMMITTED)
    .order_by(_events.c.learner, _events.c.time.nulls_first(), _events.c.seq)
)
_ATTRIBUTES = sa.select(*schema.learners.c["learner", "cells"]).where(among(schema.learners.c.learner))


def histories(
    store: Store, ids: Sequence[str], numbers: Mapping[str, int], weights: Mapping[str, float], timezone: str
) -> Histories:
    """A history for each id, without the events on items that `numbers` lacks."""
    rows = [row for row in store.fetch_directly(_HISTORIES, as_json(ids)) if row[1] in numbers]
    if _may_need_settling(rows):
        events = pl.DataFrame(rows, {name: _COLUMNS[name] for name in _IN_HISTORIES}, orient="row")
        events = _settled(events, timezone).sort("learner", maintain_order=True)
        rows = events.with_columns(pl.col("type").cast(ActivityType).to_physical()).rows()
    if any(row[3] in _MAY_SUPERSEDE for row in rows):
        rows = _without_superseded(rows)
    owners, items, times, types, ratings, _ = zip(*rows, strict=True) if rows else ((),) * 6
    lengths = Counter(owners)
    found = Histories.of(
        lengths=np.array([*lengths.values(), 0]),  # the last is for whoever has no events
        items=np.array([numbers[item] for item in items], np.int32),
        times=np.array(times, np.float64),
        types=_IN_MODELS[np.array(types, np.uint8)],
        ratings=np.array(ratings, np.float32),
        weights=weights,
    )
    places = dict(zip(lengths, range(len(lengths)), strict=True))
    return found[np.array([places.get(each, -1) for each in ids])]


def attributes_of(store: Store, ids: Sequence[str]) -> list[dict[str, str]]:
    found: dict[str, str] = dict(store.fetch_directly(_ATTRIBUTES, as_json(ids)))
    return [json.loads(found[each]) if each in found else {} for each in ids]


def chunks(store: Store, after: int, until: int, *more: str) -> Iterator[pl.DataFrame]:
    """Events in order of arrival, with `seq` and `more` columns. Each chunk is one short read transaction."""
    names = [*EVENT_SCHEMA, "seq", *more]
    for start in range(after, max(until, after + 1), CHUNK):
        is_inside = _events.c.seq.between(start + 1, min(start + CHUNK, until))
        with store.reading() as connection:
            found = connection.execute(sa.select(*(_events.c[name] for name in names)).where(is_inside, IS_COMMITTED))
            columns = list(zip(*found.cursor.fetchall(), strict=True))
        yield pl.DataFrame(columns or None, {name: _COLUMNS[name] for name in names}, orient="col").sort("seq")


def log(store: Store, until: int, *more: str) -> pl.DataFrame:
    """Oldest first, with the untimed before all others. Enrolments are not settled."""
    with store.reading() as connection:
        timezone = settings_in(connection).timezone
    return _settled(pl.concat(chunks(store, 0, until, *more)), timezone)


def dataset(store: Store, until: int) -> Dataset:
    """All that training needs. The events keep their `seq`."""
    with store.reading() as connection:
        listing, people = catalogue.listing(connection), learners.attributes(connection)
        settings = settings_in(connection)
        left_out = identities.left_out(connection)
    events, _ = enrolments.settled(log(store, until, "enrolment").filter(~pl.col("learner").is_in(left_out)))
    time = pl.col("time")
    # If most events have no time, drop all times: the few others would be taken for the log's whole span.
    is_timed = 2 * events["time"].null_count() < len(events)
    events = events.with_columns(time.fill_null(time.min()) if is_timed else pl.lit(None, pl.Float64).alias("time"))
    uses = learners.uses_of(people, settings, listing.items)
    return Dataset(
        events.drop("enrolment"),
        listing.items,
        people.drop(uses.left_out) if len(people) else None,
        event_weights(settings.weights),
        prerequisites=listing.prerequisites,
        gate_only=tuple(uses.gate_only),
    )


def are_new_since(store: Store, ids: Sequence[str], seq: int) -> set[str]:
    """Those of the learners who had no event up to `seq`."""
    earlier = sa.select(_events.c.learner).where(among(_events.c.learner, ids), _events.c.seq + 0 <= seq).distinct()
    with store.reading() as connection:
        return set(ids) - set(connection.scalars(earlier))


def touched_by(store: Store, learners: pl.Series, items: pl.Series, seq: int) -> pl.DataFrame:
    """The pairs of these learners and items that had an event up to `seq`."""
    among_both = (among(_events.c[each.name], each.unique().to_list()) for each in (learners, items))
    earlier = sa.select(*_events.c["learner", "item"]).where(*among_both, _events.c.seq + 0 <= seq).distinct()
    with store.reading() as connection:
        return pl.DataFrame(list(map(tuple, connection.execute(earlier))), {"learner": str, "item": str}, orient="row")


def is_enough_to_train(connection: sa.Connection) -> bool:
    with_several = (
        sa.select(_events.c.learner)
        .group_by(_events.c.learner)
        .having(sa.func.min(_events.c.item) != sa.func.max(_events.c.item))
    )
    taken = sa.select(schema.items.c.item).where(schema.items.c.is_taken)
    return all(
        len(connection.execute(query.limit(fewest)).all()) == fewest
        for query, fewest in ((taken, MIN_ITEMS), (with_several, MIN_LEARNERS))
    )


def check_enough_to_train(connection: sa.Connection) -> None:
    if not is_enough_to_train(connection):
        raise InputError(
            f"There is too little to train on. It takes {MIN_LEARNERS} learners who have each taken two items, "
            f"out of {MIN_ITEMS} or more."
        )


def _settled(events: pl.DataFrame, timezone: str) -> pl.DataFrame:
    """In time order, with the untimed first. What depends on other events is worked out here, as any may be undone."""
    kinds = pl.Series(TYPES, dtype=ActivityType).gather(events["type"])
    events = undo_completions(events.with_columns(type=kinds), pl.col("item"))
    return with_dates_after_times(events.sort("time", maintain_order=True), timezone)


def _without_superseded(rows: Sequence[Row]) -> list[Row]:
    changes = [
        enrolments.Change(at, learner, item, time, TYPES[kind], enrolment)
        for at, (learner, item, time, kind, _, enrolment) in enumerate(rows)
        if kind in _CHANGES
    ]
    superseded = enrolments.superseded(changes, {})
    return [row for at, row in enumerate(rows) if at not in superseded]


def _may_need_settling(rows: Sequence[Row]) -> bool:
    """A quick test, since a frame costs more than the rest of a request. Any zone's midnight is a quarter hour."""
    dates = {
        (row[0], row[1], kind): row[2]
        for row in rows
        if row[3] in _UNDONE_BY and (row[2] or 1) % 900 == 0
        for kind in _UNDONE_BY[row[3]]
    }
    return any(
        kind == _UNCOMPLETE or (dates and time is not None and 0 < time - dates.get((learner, item, kind), time) < DAY)
        for learner, item, time, kind, _, _ in rows
    )
