"""What learners have said on their page."""

from collections.abc import Mapping, Sequence

import msgspec
import sqlalchemy as sa

from nextlesson.data.preferences import Preferences
from nextlesson.store import schema
from nextlesson.store.database import Store, among, as_json, fetch, upsert
from nextlesson.store.state import settings_in

_NONE = Preferences()
_OF_LEARNERS = sa.select(schema.preferences).where(among(schema.preferences.c.learner))
_decode = msgspec.json.Decoder(Preferences).decode


def of(store: Store, ids: Sequence[str], item_ids: Mapping[str, str | None]) -> list[Preferences]:
    """`item_ids` are the settings': a preference follows its item to a new id."""
    found: dict[str, str] = dict(store.fetch_directly(_OF_LEARNERS, as_json(ids)))
    return [_mapped(found[each], item_ids) if each in found else _NONE for each in ids]


def stored_in(connection: sa.Connection, learner: str) -> Preferences:
    found: dict[str, str] = dict(fetch(connection, _OF_LEARNERS, as_json([learner])))
    return _mapped(found.get(learner, "{}"), settings_in(connection).item_ids)


def put(connection: sa.Connection, learner: str, preferences: Preferences) -> None:
    upsert(connection, schema.preferences, [{"learner": learner, "content": as_json(preferences)}])


def _mapped(stored: str, item_ids: Mapping[str, str | None]) -> Preferences:
    own = _decode(stored)
    dismissed = dict.fromkeys(item_ids.get(item) or item for item in own.dismissed)
    return Preferences(list(dismissed), own.interests, item_ids.get(own.goal) or own.goal)
