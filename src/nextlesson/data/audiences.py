"""Whom an item is for, as in `company=acme|company=globex`."""

from nextlesson.data.attributes import SEPARATOR
from nextlesson.errors import InputError


def audience_of(item: str, text: str) -> list[tuple[str, str]]:
    """Attribute and value, in lower case. Any one of them admits a learner."""
    pairs = [[part.strip().casefold() for part in option.split("=", 1)] for option in text.split(SEPARATOR)]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise InputError(f"The audience of {item!r} is {text!r}. Write it like company=acme|company=globex.")
    return [(name, value) for name, value in pairs]
