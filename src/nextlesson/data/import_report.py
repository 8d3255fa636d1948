"""What was understood of the input, and what became of every row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from nextlesson.data.staff import StaffRule

ABOUT_PEOPLE = ("earlier_staff", "earlier_enrolments")  # the reading options that later events bring up to date


@dataclass
class FileReport:
    name: str
    format: str = ""
    encoding: str | None = None
    columns: dict[str, str] = field(default_factory=dict)  # from a role, such as "learner", to the file's column
    rows: int = 0
    broken: int = 0
    examples: list[str] = field(default_factory=list)  # of broken rows


@dataclass(frozen=True)
class ImportReport:
    """The files' rows add up to the events that were kept plus those that were dropped."""

    files: Sequence[FileReport] = ()
    dropped: Mapping[str, int] = field(default_factory=dict)
    level: str | None = None  # None where the input has only one kind of item
    matched: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # ids of the log in a side table, and in all
    # The reading options that later events need too, to come out with the same ids and times.
    options: Mapping[str, Any] = field(default_factory=dict)
    listed_items: int = 0  # the catalogue's first rows, from an items table; the rest come from the log
    is_full_catalogue: bool = False  # if so, an item that the table does not list is never offered
    voided: Sequence[str] = ()  # the ids of voided events, which may be in earlier input
    staff: Sequence[StaffRule] = ()  # what this input and its options say
