"""What learners have said on their page."""

from collections.abc import Sequence

import msgspec
import sqlalchemy as sa

from nextlesson.store import schema
from nextlesson.store.database import Store, among, as_json, upsert


class Wishes(msgspec.Struct, frozen=True):
    dismissed: list[str] = []
    interests: str = ""
    goal: str = ""


_NONE = Wishes()
_WISHES = sa.select(schema.wishes).where(among(schema.wishes.c.learner))
_decode = msgspec.json.Decoder(Wishes).decode


def of(store: Store, ids: Sequence[str]) -> list[Wishes]:
    found: dict[str, str] = dict(store.quickly(_WISHES, as_json(ids)))
    return [_decode(found[each]) if each in found else _NONE for each in ids]


def stored_in(connection: sa.Connection, learner: str) -> Wishes:
    return _decode(
        connection.scalar(sa.select(schema.wishes.c.content).where(schema.wishes.c.learner == learner)) or "{}"
    )


def put(connection: sa.Connection, learner: str, wishes: Wishes) -> None:
    upsert(connection, schema.wishes, [{"learner": learner, "content": as_json(wishes)}])
