"""The parts of an xAPI statement that are read. Names, answers and most extensions are not among them."""

from typing import TypeVar

import msgspec
from msgspec import field

_MOODLE_METHOD = "https://xapi.edlm/profiles/edlm-lms/concepts/context-extensions/enrolment-type"
_NULL = msgspec.Raw(b"null")
T = TypeVar("T")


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


class _Extensions(_Part, frozen=True):
    moodle_method: str | None = field(name=_MOODLE_METHOD, default=None)


class Context(_Part, frozen=True):
    activities: Activities = field(name="contextActivities", default=Activities())
    # These matter only for enrolments, so that a fault in them must not cost any other statement.
    instructor: msgspec.Raw = _NULL
    extensions: msgspec.Raw = _NULL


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

    @property
    def is_by_another(self) -> bool:
        return _decoded(self.context.instructor, Actor) not in (None, self.actor)

    @property
    def moodle_method(self) -> str | None:
        """Of enrolling."""
        return (_decoded(self.context.extensions, _Extensions) or _Extensions()).moodle_method

    def context_with(self, activities: Activities) -> Context:
        """With no more than is read: that there is an instructor, and not who."""
        instructor = msgspec.Raw(b"{}") if self.is_by_another else _NULL
        method = self.moodle_method
        return Context(
            activities, instructor, msgspec.Raw(msgspec.json.encode(_Extensions(method))) if method else _NULL
        )


class Page(msgspec.Struct):
    statements: list[msgspec.Raw]
    more: str | None = None


def _decoded(raw: msgspec.Raw, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(raw, type=kind)
    except (msgspec.MsgspecError, UnicodeDecodeError):
        return None
