"""Updating what is derived from the events, in the transaction that stores them."""

from collections.abc import Sequence

import sqlalchemy as sa

from nextlesson.data.event_types import OUTCOMES
from nextlesson.store import activity, catalogue, identities, impact
from nextlesson.store.events import TYPES, EventRow

_OUTCOMES = {TYPES.index(name) for name in OUTCOMES}


def update(connection: sa.Connection, new: Sequence[EventRow]) -> None:
    flag_items(connection, new)
    identities.remember_addresses(connection, {row.learner for row in new})
    impact.attribute(connection, new)
    activity.count_events(connection, [row.time for row in new if row.time is not None])


def flag_items(connection: sa.Connection, rows: Sequence[EventRow]) -> None:
    catalogue.flag_used(connection, {row.item for row in rows}, {row.item for row in rows if row.type in _OUTCOMES})
