"""Reading options: what cannot be detected from the input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite
from typing import Any, Literal, TypedDict, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from nextlesson.errors import InputError, Option
from nextlesson.files import StrPath
from nextlesson.sources.mapping import MATRIX, UNUSED, TablePreview, read_mapping
from nextlesson.sources.mapping import ROLES as MAPPING_ROLES

Level = Literal["course", "resource"]
CatalogueKind = Literal["full", "changes"]
DateOrder = Literal["day-first", "month-first"]
ROLES = tuple(role for role in MAPPING_ROLES if role not in (MATRIX, UNUSED))  # that one column can be named for


class ReadArguments(TypedDict, total=False):
    """`Options` as keyword arguments."""

    level: Level | None
    columns: Mapping[str, str]
    mapping: StrPath | Mapping[str, Any] | None
    pass_mark: float | None
    timezone: str
    dates: DateOrder | None
    encoding: str | None
    site_url: str | None
    id_map: StrPath | None
    query: str | None
    catalogue: CatalogueKind | None
    staff: Sequence[str]
    not_staff: Sequence[str]


@dataclass(frozen=True)
class Options:
    level: Level | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    mapping: StrPath | Mapping[str, Any] | None = None
    pass_mark: float | None = None
    timezone: str = "UTC"
    dates: DateOrder | None = None
    encoding: str | None = None
    site_url: str | None = None
    id_map: StrPath | None = None
    query: str | None = None
    catalogue: CatalogueKind | None = None
    staff: Sequence[str] = ()  # each is PERSON or PERSON=COURSE
    not_staff: Sequence[str] = ()
    # From a model: the ids that its own log merged or left out, by kind; and the platforms that it came from.
    earlier_ids: Mapping[str, Mapping[str, str | None]] = field(default_factory=dict)
    platforms: Sequence[str] = ()
    earlier_staff: Sequence[Sequence[Any]] = ()  # each is a `StaffRule`
    earlier_enrolments: Sequence[Sequence[str]] = ()  # as `data.enrolments.settled` gives them
    home: str | None = None  # the site whose learner ids get no "@site" suffix; empty if all do
    # For a store, where an event can be resent or undone by a later batch: keep events' ids and `UNCOMPLETE`.
    keeps_event_ids: bool = False
    # Attributes that a store or model already keeps: kept if present, though that alone does not make them steer.
    stored_attributes: Sequence[str] = ()
    # From a store: the mappings that it remembers, by `headers_key`.
    saved_mappings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    has_prerequisites: bool = False  # if so, whether a mark fails decides what is offered
    previews: list[TablePreview] | None = None  # for the console: each ordinary table is added, even if it is refused

    def __post_init__(self) -> None:
        for name, given, known in (
            ("level", [self.level], get_args(Level)),
            ("dates", [self.dates], get_args(DateOrder)),
            ("catalogue", [self.catalogue], get_args(CatalogueKind)),
            ("column", self.columns, ROLES),
        ):
            if wrong := [each for each in given if each is not None and each not in known]:
                raise InputError(Option(name), f" does not take {wrong[0]!r}. Choose from: {', '.join(known)}.")
        if self.mapping is not None:
            read_mapping(self.mapping)
        if self.pass_mark is not None and not (isinstance(self.pass_mark, int | float) and isfinite(self.pass_mark)):
            raise InputError(Option("pass_mark"), f" takes a number, not {self.pass_mark!r}.")
        if self.site_url and not self.site_url.startswith(("http://", "https://")):
            advice = "Give an address such as https://learn.example.org."
            raise InputError(Option("site_url"), f" is {self.site_url!r}. {advice}")
        try:
            ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise InputError(f"There is no time zone {self.timezone!r}. Give a name such as Europe/Paris.") from None
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"There is no encoding {self.encoding!r}. Give a name such as cp1252.") from None
