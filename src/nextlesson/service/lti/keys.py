"""Platforms' public keys, and the service's own."""

import hashlib
import time
from contextlib import suppress
from functools import cache
from typing import Any

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

from nextlesson.errors import InputError
from nextlesson.sources.connectors.web import Site
from nextlesson.store import tickets
from nextlesson.store.database import Store

TIMEOUT_SECONDS = 5
FRESH_SECONDS = 3_600
PAUSE_SECONDS = 5  # after a fetch that did not find a key, so that made-up launches cannot flood a platform
_fetched: dict[str, tuple[float, dict[str | None, jwt.PyJWK]]] = {}
_missed: dict[str, float] = {}


def platform_key(url: str, key_id: str | None) -> jwt.PyJWK:
    """An unknown id fetches the set again, since the platform may have changed its keys."""
    when, keys = _fetched.get(url, (0, {}))
    if time.time() - when > FRESH_SECONDS:
        keys = {}
    if key_id not in keys and time.time() - _missed.get(url, 0) > PAUSE_SECONDS:
        try:
            keys = _fetch(url)
            _fetched[url] = time.time(), keys
        finally:
            if key_id not in keys:
                _missed[url] = time.time()
    if key_id not in keys:
        raise InputError("The launch is signed with a key that is not in the platform's key set.")
    return keys[key_id]


@cache
def own_key_set(store: Store) -> dict[str, Any]:
    """Platforms require one, although the service calls none of their services."""
    stored = tickets.get_or_create(store, "LTI key", _new_key)
    public = serialization.load_der_private_key(stored, None).public_key()
    assert isinstance(public, rsa.RSAPublicKey)
    key = RSAAlgorithm.to_jwk(public, as_dict=True)
    key_id = hashlib.sha256(key["n"].encode()).hexdigest()[:16]
    return {"keys": [{"kty": "RSA", "n": key["n"], "e": key["e"], "alg": "RS256", "use": "sig", "kid": key_id}]}


def _new_key() -> bytes:
    form = serialization.Encoding.DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return rsa.generate_private_key(65_537, 2_048).private_bytes(*form)


def _fetch(url: str) -> dict[str | None, jwt.PyJWK]:
    site, keys = Site(url, TIMEOUT_SECONDS, retry=1), {}
    for entry in site.fetch(site.whole_path, dict[str, Any]).get("keys") or ():
        with suppress(jwt.PyJWTError, AttributeError, ValueError):  # keys of other kinds
            key = jwt.PyJWK(entry, "RS256")
            keys[key.key_id] = key
    return keys
