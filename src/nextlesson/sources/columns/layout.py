"""The columns of an ordinary table, each with its role or with the reason why it has none."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePath

from nextlesson.errors import InputError, Option
from nextlesson.sources.columns.column import Column, Header
from nextlesson.sources.io.tables import Table
from nextlesson.sources.mapping import ColumnMapping
from nextlesson.sources.spellings import key_of


@dataclass(frozen=True)
class Unused:
    why: str


@dataclass(frozen=True)
class Unclear:
    """Reading stops until someone says what the column holds."""

    why: str


Purpose = str | Unused | Unclear  # the text is a role


class Layout:
    def __init__(self, table: Table, mapping: ColumnMapping) -> None:
        self.table, self.mapping = table, mapping
        self.columns = [Column(table, name) for name in table.names]
        self.file_name = Header(re.sub(r"\d+", " ", PurePath(table.name).name.partition(".")[0]))
        self.purposes: dict[Column, Purpose] = {}
        self.given: set[Column] = set()  # those whose purpose a person chose
        self.time_column: Column | None = None  # if one is named, no other gives times
        self.implied: str | None = None  # what the file's name says of every row, where no column has outcomes
        self.problems: list[InputError] = []

    def having(self, *roles: str) -> list[Column]:
        """In the order of the roles. For one role, those that a person chose come first."""
        return [column for role in roles for column, purpose in self.purposes.items() if purpose == role]

    def first(self, role: str) -> Column | None:
        return next(iter(self.having(role)), None)

    def inferred(self, *roles: str) -> list[Column]:
        return [column for column in self.having(*roles) if column not in self.given]

    def undecided(self) -> list[Column]:
        return [column for column in self.columns if column not in self.purposes]

    def unclear(self) -> dict[Column, str]:
        return {column: purpose.why for column, purpose in self.purposes.items() if isinstance(purpose, Unclear)}

    def find(self, name: str) -> Column | None:
        """By its exact name if there is one, since `course_id` may stand beside `CourseID`."""
        alike = [column for column in self.columns if key_of(column.name) == key_of(name)]
        return min(alike, key=lambda column: column.name != name, default=None)

    def leave_out(self, columns: Iterable[Column], why: str) -> None:
        self.purposes |= dict.fromkeys(columns, Unused(why))

    def check(self) -> None:
        if self.problems:
            raise self.problems[0]
        for column, why in self.unclear().items():
            raise self.question(column, f"{why}. Give it a role, or leave it out")

    def question(self, column: Column, text: str) -> InputError:
        return InputError(f"{self.table.name}: the column {column.name!r} {text}, with ", Option("mapping"), ".")
