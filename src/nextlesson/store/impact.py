"""Impressions, and the attribution of later events to them."""

import time
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from nextlesson.store import identities, schema
from nextlesson.store.database import among, as_json, fetch, upsert
from nextlesson.store.events import TYPES, EventRow

STAGES = ("shown", "opened", "started", "completed")
SHOWN, OPENED, STARTED, COMPLETED = range(len(STAGES))
CLOCK_LEEWAY = 120  # seconds; a Moodle log may give only the minute
_STAGE_OF = {  # any other event is a start
    **dict.fromkeys(("withdraw", "assign", "dislike", "suspend"), SHOWN),
    **dict.fromkeys(("complete", "pass"), COMPLETED),
}
_impressions = schema.impressions
_ANY = sa.select(sa.select(_impressions.c.learner).exists())
Key = tuple[str, str, str]  # learner, model and experiment
Items = dict[str, tuple[int, int]]  # when each was first shown, and the furthest stage that it has reached
_decode = msgspec.json.Decoder(Items).decode


class Impression(NamedTuple):
    learner: str
    model: str
    experiment: str
    items: Sequence[str]


def show(connection: sa.Connection, impressions: Sequence[Impression]) -> None:
    """An item counts once for each learner and model, however often it is shown."""
    canonical, now = identities.resolved(connection, (each.learner for each in impressions)), int(time.time())
    stored, changed = _stored(connection, filter(None, canonical.values())), {}
    for each in impressions:
        if learner := canonical[each.learner]:
            items = stored.setdefault(key := (learner, each.model, each.experiment), {})
            if new := {item: (now, SHOWN) for item in each.items if item not in items}:
                items |= new
                changed[key] = items
    _write(connection, changed)


def opened(connection: sa.Connection, learner: str, item: str) -> None:
    _advance(connection, [(learner, item, time.time(), OPENED)])


def has_impressions(connection: sa.Connection) -> bool:
    return bool(fetch(connection, _ANY)[0][0])


def attribute(connection: sa.Connection, events: Iterable[EventRow]) -> None:
    """Attribute new events to the impressions that came before them."""
    if has_impressions(connection):
        stages = [_STAGE_OF.get(name, STARTED) for name in TYPES]
        _advance(connection, [(e.learner, e.item, e.time, stages[e.type]) for e in events if e.time is not None])


def of(connection: sa.Connection, learner: str) -> list[dict[str, Any]]:
    return [
        {"item": item, "model": model, "time": when, "stage": STAGES[stage]}
        for (_, model, _), items in _stored(connection, [learner]).items()
        for item, (when, stage) in items.items()
    ]


def by_model(connection: sa.Connection) -> Sequence[sa.RowMapping]:
    sums = (sa.func.sum(_impressions.c[stage]).label(stage) for stage in STAGES)
    learners = sa.func.count(_impressions.c.learner.distinct()).label("learners")
    return (
        connection.execute(sa.select(_impressions.c.model, learners, *sums).group_by(_impressions.c.model))
        .mappings()
        .all()
    )


def by_group(connection: sa.Connection, experiment: str, compared_model: str) -> dict[bool, tuple[int, int]]:
    """For the comparison group and for the others: how many saw a list, and how many started something on it."""
    is_compared = sa.func.max(sa.case((_impressions.c.model == compared_model, 1), else_=0)).label("is_compared")
    has_started = sa.func.max(sa.case((_impressions.c.started > 0, 1), else_=0)).label("has_started")
    each = (
        sa.select(is_compared, has_started)
        .where(_impressions.c.trial == experiment)
        .group_by(_impressions.c.learner)
        .subquery()
    )
    totals = sa.select(each.c.is_compared, sa.func.count(), sa.func.sum(each.c.has_started)).group_by(
        each.c.is_compared
    )
    found = {bool(group): (count, int(started)) for group, count, started in connection.execute(totals)}
    return {group: found.get(group, (0, 0)) for group in (False, True)}


def expired(connection: sa.Connection, oldest: float) -> list[str]:
    """The learners who were shown something before `oldest`."""
    rows = connection.execute(sa.select(_impressions.c.learner, _impressions.c["items"]))
    return [learner for learner, items in rows if any(when < oldest for when, _ in _decode(items).values())]


def expire(connection: sa.Connection, learners: Collection[str], oldest: float) -> None:
    stored = _stored(connection, learners)
    connection.execute(_impressions.delete().where(among(_impressions.c.learner, learners)))
    kept = {key: {item: entry for item, entry in items.items() if entry[0] >= oldest} for key, items in stored.items()}
    _write(connection, {key: items for key, items in kept.items() if items})


def _advance(connection: sa.Connection, steps: Sequence[tuple[str, str, float, int]]) -> None:
    """Attribute each step to the model that last introduced the item before the step happened."""
    stored, changed = _stored(connection, {step[0] for step in steps}), {}
    keys_of: dict[str, list[Key]] = {}
    for key in stored:
        keys_of.setdefault(key[0], []).append(key)
    for learner, item, event_time, stage in steps:
        shown = [(stored[key][item], key) for key in keys_of.get(learner, ()) if item in stored[key]]
        if earlier := [each for each in shown if each[0][0] <= event_time + CLOCK_LEEWAY]:
            (when, reached), key = max(earlier)
            if stage > reached:
                stored[key][item], changed[key] = (when, stage), stored[key]
    _write(connection, changed)


def _stored(connection: sa.Connection, learners: Iterable[str]) -> dict[Key, Items]:
    rows = connection.execute(sa.select(*list(_impressions.c)[:4]).where(among(_impressions.c.learner, learners)))
    return {(learner, model, experiment): _decode(items) for learner, model, experiment, items in rows}


def _write(connection: sa.Connection, changed: dict[Key, Items]) -> None:
    rows = [
        dict(zip(("learner", "model", "trial"), key, strict=True))
        | {"items": as_json(items)}
        | {name: sum(reached >= stage for _, reached in items.values()) for stage, name in enumerate(STAGES)}
        for key, items in changed.items()
    ]
    upsert(connection, _impressions, rows)
