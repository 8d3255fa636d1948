"""The digest of an event's content, by which a duplicate is recognised. Digests are stored: never change `Digester`."""

import hashlib
import re

from nextlesson.store.events import Event, EventRow

EXPORTED_ID = "nextlesson:"  # an export gives an event that has no id this prefix and its digest
_EXPORTED = re.compile(rf"{EXPORTED_ID}(-?\d{{1,19}})")


class Digester:
    """For one batch. Identical events in it are numbered: they all count, and resending the batch adds none."""

    def __init__(self) -> None:
        self._copies: dict[tuple[str, str], int] = {}

    def digest(self, learner: str, event: Event | EventRow, time: float | None) -> int:
        when, rating = "" if time is None else f"{time:.3f}", "" if event.rating is None else f"{event.rating:.6g}"
        content = f"{when} {event.type} {rating} {event.item}"
        key = learner, content
        copy = self._copies[key] = self._copies.get(key, 0) + 1
        return _hash(f"{copy} {content}")


def distinct_digest(row: EventRow) -> int:
    """For an event that has the content of a stored one, and is another all the same."""
    return _hash(f"{row.id} {row.digest} {row.seq} {row.received}")


def exported_digest(event_id: str) -> int | None:
    """The signed 64-bit digest inside an id that an export made. None for any other id."""
    found = _EXPORTED.fullmatch(event_id)
    return (int(found[1]) + 2**63) % 2**64 - 2**63 if found else None


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)
