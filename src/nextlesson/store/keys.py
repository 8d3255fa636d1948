"""Keys. Only their digests are stored."""

import hashlib
import secrets
import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, get_args

import sqlalchemy as sa

from nextlesson.errors import InputError
from nextlesson.store import schema
from nextlesson.store.database import Store, bump

Scope = Literal["read", "write", "embed", "plugin", "admin"]
SCOPES: tuple[Scope, ...] = get_args(Scope)
FROM_ENVIRONMENT = "NEXTLESSON_ADMIN_KEY"
_keys = schema.keys


@dataclass(frozen=True)
class Key:
    id: str
    name: str
    scopes: list[str]
    created: float
    revoked: float | None

    def allows(self, *scopes: Scope) -> bool:
        """Whether it has any of them."""
        return any(scope in self.scopes for scope in (*scopes, "admin"))


def digest_of(secret: str) -> str:
    """A key is long and random, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def by_digest(store: Store) -> dict[str, Key]:
    """Oldest first, revoked ones included."""
    with store.reading() as connection:
        rows = connection.execute(sa.select(_keys).order_by(_keys.c.created))
        return {row.digest: Key(row.id, row.name, row.scopes.split(), row.created, row.revoked) for row in rows}


def create(store: Store, name: str, scopes: Collection[str]) -> tuple[Key, str]:
    """The key, and its secret, which cannot be shown again."""
    if not scopes or set(scopes) - set(SCOPES):
        raise InputError(f"A key's scopes are one or more of: {', '.join(SCOPES)}.")
    secret = _new_secret()
    with store.writing() as connection:
        return _add(connection, secret, name, scopes), secret


def revoke(store: Store, key_id: str) -> bool:
    with store.writing() as connection:
        return _revoke(connection, _keys.c.id == key_id)


def ensure_first(store: Store, configured: str | None) -> str | None:
    """A configured key replaces the one configured before. With no key at all, makes one and returns it."""
    with store.writing() as connection:
        if configured:
            digest = digest_of(configured)
            known = connection.execute(sa.select(_keys).where(_keys.c.digest == digest)).first()
            if known and known.revoked:
                raise InputError(
                    f"{FROM_ENVIRONMENT} holds a key that was revoked or replaced. Set a new one, or unset it."
                )
            if not known:
                _revoke(connection, _keys.c.name == FROM_ENVIRONMENT)
                _add(connection, configured, FROM_ENVIRONMENT, ["admin"])
        elif not connection.scalar(sa.select(sa.func.count()).select_from(_keys)):
            _add(connection, secret := _new_secret(), "first key", ["admin"])
            return secret
    return None


def _new_secret() -> str:
    return f"nl_{secrets.token_urlsafe(32)}"


def _add(connection: sa.Connection, secret: str, name: str, scopes: Collection[str]) -> Key:
    key = Key(secrets.token_hex(4), name, [each for each in SCOPES if each in scopes], time.time(), None)
    connection.execute(
        _keys.insert().values({**vars(key), "digest": digest_of(secret), "scopes": " ".join(key.scopes)})
    )
    bump(connection, "access")
    return key


def _revoke(connection: sa.Connection, which: sa.ColumnElement[bool]) -> bool:
    changed = connection.execute(
        _keys.update().where(which).values(revoked=sa.func.coalesce(_keys.c.revoked, time.time()))
    )
    bump(connection, "access")
    return bool(changed.rowcount)
