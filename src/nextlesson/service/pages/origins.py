"""Which sites may put the learner's page in a frame, and which addresses a platform may have."""

import re
from urllib.parse import urlsplit

from nextlesson.errors import InputError
from nextlesson.store import platforms
from nextlesson.store.database import Store
from nextlesson.store.state import settings_in

_ADDRESS = re.compile(r"(https?)://([a-z0-9.-]{1,253})(:[0-9]{1,5})?([/?][!-~]{0,2000})?", re.IGNORECASE)


def framing(store: Store) -> list[str]:
    with store.reading() as connection:
        of_platforms = (origin for each in platforms.listed(connection).values() for origin in each.origins)
        return sorted({*settings_in(connection).origins, *of_platforms})


def origin_of(address: str, field: str) -> str:
    """It goes into a header, so nothing but a plain host passes."""
    found = _ADDRESS.fullmatch(address.strip())
    if found is None:
        raise InputError(f"{field}: {address[:100]!r} is not an address such as https://learn.example.org.")
    return f"{found[1]}://{found[2]}{found[3] or ''}".lower()


def secure(address: str, field: str) -> str:
    """Keys that came over plain HTTP could be anyone's."""
    origin = urlsplit(origin_of(address, field))
    if origin.scheme != "https" and not re.fullmatch(r"localhost|127\.\d+\.\d+\.\d+", origin.hostname or ""):
        raise InputError(f"{field}: {address[:100]!r} must start with https://.")
    return address.strip()
