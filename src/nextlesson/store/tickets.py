"""An expiring key-value store for sessions, uploads and signing keys. Names are stored hashed."""

import time
from collections.abc import Callable

import sqlalchemy as sa

from nextlesson.store import schema
from nextlesson.store.database import Store, upsert
from nextlesson.store.keys import digest_of

FOR_EVER = 1e12
_tickets = schema.tickets


def put(connection: sa.Connection, name: str, seconds: float, content: bytes = b"") -> None:
    upsert(connection, _tickets, [{"digest": digest_of(name), "expires": time.time() + seconds, "content": content}])


def get(connection: sa.Connection, name: str) -> bytes | None:
    is_valid = (_tickets.c.digest == digest_of(name)) & (_tickets.c.expires > time.time())
    content: bytes | None = connection.scalar(sa.select(_tickets.c.content).where(is_valid))
    return content


def take(connection: sa.Connection, name: str) -> bytes | None:
    """Get and delete. Writes are serialised, so only one caller gets the content."""
    content = get(connection, name)
    connection.execute(_tickets.delete().where(_tickets.c.digest == digest_of(name)))
    return content


def get_or_create(store: Store, name: str, make: Callable[[], bytes]) -> bytes:
    """A value that never expires, made by the first worker that needs it."""
    with store.writing() as connection:
        if (content := get(connection, name)) is None:
            put(connection, name, FOR_EVER, content := make())
    return content


def any_expired(connection: sa.Connection) -> bool:
    return connection.scalar(sa.select(_tickets.c.digest).where(_tickets.c.expires <= time.time()).limit(1)) is not None


def drop_expired(connection: sa.Connection) -> None:
    connection.execute(_tickets.delete().where(_tickets.c.expires <= time.time()))
