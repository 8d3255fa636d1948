"""The LTI platforms that may launch the learner's page."""

import hashlib
from collections.abc import Mapping

import msgspec
import sqlalchemy as sa

from nextlesson.store import schema
from nextlesson.store.database import as_json, upsert

LAUNCHES = ""  # the row of `matches` that counts every launch


class Platform(msgspec.Struct, frozen=True):
    name: str
    issuer: str
    client_id: str
    deployment_ids: list[str]
    auth_url: str
    keys_url: str
    origins: list[str]  # where its pages are served from
    claim: str  # the one that holds the learner's id

    @property
    def id(self) -> str:
        """All hosted Canvas sites share one issuer."""
        return hashlib.sha256(as_json([self.issuer, self.client_id]).encode()).hexdigest()[:16]


def listed(connection: sa.Connection) -> dict[str, Platform]:
    rows = connection.execute(sa.select(schema.platforms).order_by(schema.platforms.c.content))
    return {row_id: msgspec.json.decode(content, type=Platform) for row_id, content in rows}


def put(connection: sa.Connection, platform: Platform) -> None:
    upsert(connection, schema.platforms, [{"id": platform.id, "content": as_json(platform)}])


def remove(connection: sa.Connection, platform: str) -> None:
    connection.execute(schema.platforms.delete().where(schema.platforms.c.id == platform))
    connection.execute(schema.matches.delete().where(schema.matches.c.platform == platform))


def count_launch(connection: sa.Connection, platform: Platform, is_match: Mapping[str, bool]) -> None:
    """Only counts are kept, never a claim's value."""
    rows = [
        {"platform": platform.id, "claim": claim, "launches": 1, "matched": int(found)}
        for claim, found in {LAUNCHES: False, **is_match}.items()
    ]
    upsert(connection, schema.matches, rows, "launches", "matched")


def matches(connection: sa.Connection, platform: Platform) -> tuple[int, dict[str, int]]:
    """The number of launches, and for each claim how many of them named a learner of the logs."""
    rows = connection.execute(sa.select(schema.matches).where(schema.matches.c.platform == platform.id)).all()
    launches = sum(row.launches for row in rows if row.claim == LAUNCHES)
    return launches, {row.claim: row.matched for row in rows if row.claim != LAUNCHES}
