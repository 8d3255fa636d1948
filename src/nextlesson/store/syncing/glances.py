"""A guest's views of a course are no reason to stop offering it. They wait on standby until the learner enrols."""

from collections.abc import Set

import sqlalchemy as sa

from nextlesson.sources.connectors.contract import Pair
from nextlesson.store import derived, schema, standby
from nextlesson.store.database import among, bump, insert_new
from nextlesson.store.events import TYPES
from nextlesson.store.syncing.missing_events import StoredIds

_events, _glances = schema.events, schema.glances


def update(connection: sa.Connection, source: str, ids: StoredIds, enrolled: Set[Pair], started: float) -> None:
    """Whoever did more than view a course was enrolled in it once, though the platform no longer says so."""
    is_glance = (_events.c.type == TYPES.index("view")) & (sa.func.coalesce(_events.c.time, 0) < started)
    only_viewed = sa.func.min(sa.case((is_glance, 1), else_=0))
    counting = connection.execute(sa.select(_events.c.learner, _events.c.item, only_viewed).group_by("learner", "item"))
    viewed, taken = set[Pair](), set(enrolled)
    for learner, item, is_only_viewed in counting:
        if learner in ids.learners and item in ids.items:
            (viewed if is_only_viewed else taken).add((learner, item))
    before = {(learner, item) for learner, item in connection.execute(sa.select(*_glances.c["learner", "item"]))}
    new, over = viewed - taken, before & taken
    if over:
        is_pair = (_glances.c[name] == sa.bindparam(f"own_{name}") for name in ("learner", "item"))
        pairs = [{"own_learner": learner, "own_item": item} for learner, item in over]
        connection.execute(_glances.delete().where(*is_pair), pairs)
        standby.promote(connection, among(schema.standby_events.c.learner, {learner for learner, _ in over}))
    if new:
        insert_new(connection, _glances, [(*pair, source) for pair in new])
        whose = among(_events.c.learner, {learner for learner, _ in new})
        standby.set_aside(connection, whose & standby.is_glance(_events))
    if new or over:
        derived.rebuild(connection)
        bump(connection, "erasures")
