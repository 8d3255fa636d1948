"""What was understood of the input, and what became of every row and column."""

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
    header: list[str] = field(default_factory=list)  # of a table: the names of all its columns
    extra_events: int = 0  # beyond one for each row, as in a training matrix
    unused_columns: dict[str, str] = field(default_factory=dict)  # each with the reason
    statuses: dict[str, dict[str, str | None]] = field(default_factory=dict)  # by column, what each word is taken for
    bad_cells: dict[str, int] = field(default_factory=dict)  # by column, those that were left out of events that count
    bad_cell_examples: list[str] = field(default_factory=list)
    needs_pass_mark: bool = False  # it has marks that decide nothing without one
    headers_key: str = ""  # of an ordinary table, by which a store remembers its mapping
    mapping: dict[str, Any] = field(default_factory=dict)

    def count_bad_cells(self, column: str, count: int, examples: Sequence[str]) -> None:
        if count:
            self.bad_cells[column] = self.bad_cells.get(column, 0) + count
            self.bad_cell_examples = [*self.bad_cell_examples, *examples][:3]


@dataclass(frozen=True)
class ImportReport:
    """The files' rows and extra events add up to the events that were kept plus those that were dropped."""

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
