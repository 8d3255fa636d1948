"""A reason as fields, and as a sentence in the learner's language."""

import re
import tomllib
from dataclasses import dataclass
from importlib.resources import files

from nextlesson.data.catalogue import Catalogue
from nextlesson.errors import InputError

LANGUAGES: dict[str, dict[str, str]] = tomllib.loads(files(__package__).joinpath("wording.toml").read_text("utf-8"))


@dataclass(frozen=True, slots=True)
class Reason:
    kind: str  # a key of wording.toml
    item: str | None = None
    attribute: str | None = None
    value: str | None = None


def sentence(reason: Reason, catalogue: Catalogue, language: str) -> str:
    """For the kind `both`, the value is the id of a second item."""
    title, value = None if reason.item is None else catalogue.labels[catalogue.numbers[reason.item]][1], reason.value
    if reason.kind == "both" and value is not None:
        value = catalogue.labels[catalogue.numbers[value]][1]
    return wording(language)[reason.kind].format(item=title, attribute=reason.attribute, value=value)


def wording(language: str) -> dict[str, str]:
    """`fr-CA` finds `fr`."""
    found = LANGUAGES.get(language) or LANGUAGES.get(re.split("[-_]", language.lower())[0])
    if found is None:
        raise InputError(f"There is no wording in the language {language!r}. Choose from: {', '.join(LANGUAGES)}.")
    return found
