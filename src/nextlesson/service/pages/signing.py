"""Tokens that the service signs for itself. Each is good for one purpose only."""

import secrets
import time
from functools import cache
from typing import Any

import jwt

from nextlesson.store import tickets
from nextlesson.store.database import Store


def sign(store: Store, purpose: str, seconds: float, **claims: Any) -> str:
    now = time.time()
    return jwt.encode({"issued": now, **claims, "aud": purpose, "exp": int(now + seconds)}, _secret(store), "HS256")


def verified(store: Store, purpose: str, token: str) -> dict[str, Any] | None:
    try:
        return jwt.decode(token, _secret(store), ["HS256"], audience=purpose, options={"require": ["exp"]})
    except jwt.InvalidTokenError:
        return None


@cache
def _secret(store: Store) -> bytes:
    return tickets.get_or_create(store, "signing key", lambda: secrets.token_bytes(32))
