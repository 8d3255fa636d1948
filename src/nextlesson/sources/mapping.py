"""What a person says of a table: the roles of its columns, the meanings of its status words, and its pass mark."""

import hashlib
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from nextlesson.data.event_types import EVENT_TYPES
from nextlesson.errors import InputError, Option
from nextlesson.files import StrPath
from nextlesson.sources.spellings import key_of

UNUSED, MATRIX = "unused", "matrix"
ROLES = {  # each with its label in the console
    "learner": "Learner",
    "item": "Item",
    "resource": "Resource inside the item",
    "title": "Item's title",
    "resource_title": "Resource's title",
    "url": "Item's link",
    "id": "Event's id",
    "time": "Date or time",
    "clock": "Time of day",
    "term": "Term or year",
    "recorded": "Date to fall back on",
    "type": "Status or event type",
    "grade": "Grade or mark",
    "pass_mark": "Pass mark",
    "progress": "Progress",
    "rating": "Rating",
    "enrolled": "Enrolled",
    "started": "Started",
    "ended": "End date",
    "completed": "Completed",
    "unfinished": "Not completed",
    "passed": "Passed",
    "failed": "Failed",
    "withdrawn": "Withdrew",
    "deleted": "Deleted",
    "active": "Active",
    "inactive": "Inactive",
    "assigned": "Assigned or mandatory",
    "optional": "Optional",
    "assigned_by": "Assigned by",
    "method": "Enrolment method",
    "role": "Student or staff",
    MATRIX: "A course of its own",
    UNUSED: "Not used",
}
SINGLE_ROLES = ("learner", "resource", "title", "resource_title", "url", "id", "rating", "pass_mark", "role")
# What a status word can mean besides an event type, each with the type that it gives.
OTHER_MEANINGS = {
    "not started": "enrol",
    "active": "start",
    "inactive": "withdraw",
    "deleted": None,
    "chosen": None,
    "nothing": None,
}
MEANINGS = (*EVENT_TYPES, *OTHER_MEANINGS)


class ColumnMapping(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Whatever it leaves out is worked out from the table."""

    columns: dict[str, str] = {}  # from a column's name to its role
    statuses: dict[str, dict[str, str]] = {}  # by column, from a cell to its meaning
    pass_mark: float | None = None

    def __post_init__(self) -> None:
        meanings = [meaning for words in self.statuses.values() for meaning in words.values()]
        for kind, given, known in (("role", self.columns.values(), ROLES), ("meaning", meanings, MEANINGS)):
            if wrong := [each for each in given if each not in known]:
                raise InputError(f"There is no {kind} {wrong[0]!r}. Choose from: {', '.join(known)}")
        if self.pass_mark is not None and not math.isfinite(self.pass_mark):
            raise InputError("The pass mark must be a number")

    def __bool__(self) -> bool:
        return bool(self.columns or self.statuses) or self.pass_mark is not None


def read_mapping(given: StrPath | Mapping[str, Any]) -> ColumnMapping:
    """From a JSON file, or from the same as a dictionary."""
    try:
        if isinstance(given, Mapping):
            return msgspec.convert(given, ColumnMapping)
        return msgspec.json.decode(Path(given).read_text("utf-8-sig"), type=ColumnMapping)
    except (msgspec.MsgspecError, OSError, UnicodeError) as error:
        raise InputError("Cannot use ", Option("mapping"), f": {error}.") from None


def headers_key(names: Iterable[str]) -> str:
    """The same for tables with the same headers, in any order or letter case."""
    return hashlib.sha256(" ".join(sorted(map(key_of, names))).encode()).hexdigest()[:16]


class ColumnPreview(msgspec.Struct):
    name: str
    role: str  # blank where someone must choose
    why_unused: str | None
    cells: list[str]
    statuses: dict[str, str | None]


class TablePreview(msgspec.Struct):
    name: str
    headers_key: str
    columns: list[ColumnPreview]
    mapping: ColumnMapping
    needs_pass_mark: bool

    def corrected(
        self, roles: Mapping[str, str], statuses: Mapping[str, Mapping[str, str]], pass_mark: Any
    ) -> ColumnMapping:
        """Only what differs from the preview is added, so a column that is empty today is not left out for ever."""
        changed = {each.name: role for each in self.columns if (role := roles.get(each.name)) and role != each.role}
        taken = {*SINGLE_ROLES} & {*changed.values()}
        columns = {name: role for name, role in self.mapping.columns.items() if role not in taken} | changed
        if "item" in changed.values():  # several item columns are joined, so the one that was shown must give way
            columns = {name: role for name, role in columns.items() if role != "item" or name in changed}
        words = {name: dict(meanings) for name, meanings in self.mapping.statuses.items()}
        for column in self.columns:
            for cell, meaning in statuses.get(column.name, {}).items():
                if meaning and meaning != column.statuses[cell]:
                    words.setdefault(column.name, {})[cell] = meaning
        return read_mapping({"columns": columns, "statuses": words, "pass_mark": pass_mark})
