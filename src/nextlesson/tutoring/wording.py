"""A reason as fields, and as a sentence in the learner's language."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from nextlesson.data.catalogue import Catalogue
from nextlesson.errors import InputError


@dataclass(frozen=True, slots=True)
class Reason:
    kind: str  # a key of wording.toml
    item: str | None = None
    attribute: str | None = None
    value: str | None = None


Entry = tuple[int, float, Reason]
"""An item of a list, with its score and reason."""


def sentence(reason: Reason, catalogue: Catalogue, language: str) -> str:
    title = None if reason.item is None else catalogue.labels[catalogue.numbers[reason.item]][1]
    return wording(language)[reason.kind].format(item=title, attribute=reason.attribute, value=reason.value)


@cache
def wording(language: str) -> dict[str, str]:
    """`fr-CA` finds `fr`."""
    languages: dict[str, dict[str, str]] = tomllib.loads(
        files("nextlesson.tutoring").joinpath("wording.toml").read_text("utf-8")
    )
    if (code := re.split("[-_]", language.lower())[0]) not in languages:
        raise InputError(f"There is no wording in the language {language!r}. Choose from: {', '.join(languages)}.")
    return languages[code]
