"""What learners have said on their page."""

from collections.abc import Sequence

import msgspec
import sqlalchemy as sa

from nextlesson.data.preferences import Preferences
from nextlesson.store import schema
from nextlesson.store.database import Store, among, as_json, upsert

_NONE = Preferences()
_WISHES = sa.select(schema.preferences).where(among(schema.preferences.c.learner))
_decode = msgspec.json.Decoder(Preferences).decode


def of(store: Store, ids: Sequence[str]) -> list[Preferences]:
    found: dict[str, str] = dict(store.quickly(_WISHES, as_json(ids)))
    return [_decode(found[each]) if each in found else _NONE for each in ids]


def stored_in(connection: sa.Connection, learner: str) -> Preferences:
    return _decode(
        connection.scalar(sa.select(schema.preferences.c.content).where(schema.preferences.c.learner == learner))
        or "{}"
    )


def put(connection: sa.Connection, learner: str, preferences: Preferences) -> None:
    upsert(connection, schema.preferences, [{"learner": learner, "content": as_json(preferences)}])
