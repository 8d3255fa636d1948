"""The parts of an xAPI statement that are read. Names, extensions and answers are not among them."""

import msgspec
from msgspec import field


class _Part(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    pass


class Account(_Part, frozen=True):
    name: str | None = None
    home_page: str | None = field(name="homePage", default=None)


class Actor(_Part, frozen=True):
    kind: str | None = field(name="objectType", default=None)
    account: Account = Account()
    mbox: str | None = None
    mbox_sha1sum: str | None = None
    openid: str | None = None


class Verb(_Part, frozen=True):
    id: str


class Definition(_Part, frozen=True):
    type: str = ""
    name: dict[str, str | None] | None = None


class Activity(_Part, frozen=True):
    id: str = ""
    kind: str = field(name="objectType", default="Activity")
    definition: Definition = Definition()

    @property
    def title(self) -> str | None:
        """In English if there is a choice."""
        names = self.definition.name or {}
        return names[min(names, key=lambda language: not language.startswith("en"))] if names else None


ContextActivities = list[Activity] | Activity | None


class Activities(_Part, frozen=True):
    """Each is an `ContextActivities`."""

    parent: msgspec.Raw = msgspec.Raw(b"null")
    grouping: msgspec.Raw = msgspec.Raw(b"null")


class Score(_Part, frozen=True):
    raw: float | None = None


class Result(_Part, frozen=True):
    success: bool | None = None
    completion: bool | None = None
    score: Score | None = None


class Context(_Part, frozen=True):
    activities: Activities = field(name="contextActivities", default=Activities())


class Statement(_Part, frozen=True):
    """The object and its context stay as bytes: they repeat, so each distinct one is parsed only once."""

    actor: Actor
    verb: Verb
    object: msgspec.Raw
    id: str | None = None
    result: Result | None = None
    context: Context = Context()
    timestamp: str | None = None
    stored: str | None = None


class Page(msgspec.Struct):
    statements: list[msgspec.Raw]
    more: str | None = None
