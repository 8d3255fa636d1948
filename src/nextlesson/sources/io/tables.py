"""A table that remembers where its rows came from, and finds its columns however they are spelt."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from nextlesson.errors import InputError, Option
from nextlesson.sources import limits
from nextlesson.sources.io.capacity import check_fits
from nextlesson.sources.spellings import key_of

ROW, OVERFLOW = "__row__", "__overflow__"
FENCE = "```"  # around a table that was copied from Markdown
_NULLS_IN_DUMPS = ["\\N", "NULL"]
_RULE = r"[-=~_+: ]{3,}"  # a line that is drawn under the header or the table
_CHECKED_ROWS = 200_000
_COPIES_OF_TEXT = 3  # that reading makes of a column, as it trims and compares the cells
_NONE = [*_NULLS_IN_DUMPS, "null", "None", "NA", "N/A", "n/a", "#N/A", "NaN", "NaT", "-", "0000-00-00 00:00:00"]


class UnrecognisedError(InputError):
    """The input is valid, but is not what was asked for. In a folder or archive, such a file is skipped."""


def on_all_cores(values: pl.Series, work: pl.Expr) -> pl.Series:
    """`work` reads the values as `pl.first()`. A series' own methods would use one core."""
    return values.to_frame().lazy().select(work).collect(engine="streaming").to_series()


@dataclass(frozen=True)
class Table:
    name: str
    frame: pl.DataFrame  # with ROW; from delimited text, trimmed and with OVERFLOW: the cell after the last column
    container: str
    encoding: str | None = None
    unreadable: Sequence[str] = field(default=())  # where lines were that could not become rows

    @cached_property
    def columns(self) -> dict[str, str]:
        """From key to name."""
        return {key_of(name): name for name in reversed(self.frame.columns) if name not in (ROW, OVERFLOW)}

    @property
    def names(self) -> list[str]:
        return [name for name in self.frame.columns if name not in (ROW, OVERFLOW)]

    def has(self, *names: str) -> bool:
        return all(key_of(name) in self.columns for name in names)

    def matching(self, spellings: Iterable[str]) -> list[str]:
        """The columns that have these spellings, in that order. Of `course_id` and `CourseID`, an exact name wins."""
        exact = set(self.names)
        found = (each if each in exact else self.columns.get(key_of(each)) for each in spellings)
        return list(dict.fromkeys(name for name in found if name is not None))

    def lacks(self, role: str, *advice: str | Option) -> UnrecognisedError:
        return UnrecognisedError(
            f"{self.name} has no {role} column. Its columns are: {', '.join(self.names)[:400]}. ", *advice
        )

    def where(self, is_bad: pl.Series, column: str) -> list[str]:
        """Describe the first few bad rows, for a message."""
        cells = self.frame.select(ROW, column).filter(is_bad).head(3).iter_rows()
        return [
            f"row {row}: {column!r} is {repr(str(cell)[:60]) if str(cell or '').strip() else 'empty'}"
            for row, cell in cells
        ]

    def refuse_if(self, is_bad: pl.Series, column: str, advice: str) -> None:
        if is_bad.any():
            raise InputError(f"{self.name}, {self.where(is_bad, column)[0]}. {advice}")

    def text(self, column: str) -> pl.Series:
        """A column as text, with null for blank cells. The whole number 7.0 reads "7" and a list reads "a|b"."""
        values = self.frame[column]
        if self.container != "text":
            check_fits(f"the column {column!r} of {self.name}", _COPIES_OF_TEXT * _text_bytes(values))
        if values.dtype == pl.List:
            values = values.cast(pl.List(pl.String)).list.join("|")
        elif values.dtype.is_float():
            values = values.fill_nan(None)
            if (values % 1 == 0).all() and (values.abs() < 2**53).all():
                values = values.cast(pl.Int64)
        try:
            text = (
                values
                if self.container == "text"
                else on_all_cores(values, pl.first().cast(pl.String).str.strip_chars())
            )
        except pl.exceptions.PolarsError:
            raise InputError(
                f"{self.name}: the column {column!r} holds {values.dtype}. Give text or numbers."
            ) from None
        return text.replace("", None) if (text == "").any() else text

    def measure(self, column: str) -> pl.Series:
        """A column of numbers or times. The usual ways of writing "none" are null."""
        if self.frame[column].dtype != pl.String:
            return self.frame[column]
        text = self.text(column)
        is_none = text.is_in(_NONE)
        return text.set(is_none, None) if is_none.any() else text

    def ids(self, column: str) -> pl.Series:
        values, ids = self.frame[column], self.text(column)
        if values.dtype.is_float():
            is_rounded = values.fill_nan(None).abs() >= (2**53 if values.dtype == pl.Float64 else 2**24)
        elif self.container == "spreadsheet":  # a number cell is a float, which real long ids would not all fit
            numbers = ids.cast(pl.Int128, strict=False)
            is_rounded = numbers.abs() > 10**16
            is_rounded &= (numbers.cast(pl.Float64).cast(pl.Int128) == numbers).filter(is_rounded).all()
        else:
            # A spreadsheet does this to every long id, so the first rows are enough to see it.
            is_rounded = (
                ids.head(_CHECKED_ROWS)
                .str.contains(r"^-?\d[.,]\d+[eE]\+\d\d$")
                .extend_constant(False, max(0, len(ids) - _CHECKED_ROWS))
            )
        self.refuse_if(is_rounded, column, "An id this long loses digits as a number. Export the column as text.")
        too_long = f"An id may have up to {limits.MAX_ID_CHARACTERS:,} characters."
        self.refuse_if(ids.str.len_bytes() > limits.MAX_ID_CHARACTERS, column, too_long)
        is_null = ids.is_in(_NULLS_IN_DUMPS)
        return ids.set(is_null, None) if is_null.any() else ids

    def dump(self, *names: str) -> pl.DataFrame:
        """Columns of a database dump as text, under these names. One that is absent is null throughout."""
        found = [
            self.text(self.columns[key_of(name)]).replace(_NULLS_IN_DUMPS, None).alias(name)
            for name in names
            if self.has(name)
        ]
        absent = [pl.lit(None, pl.String).alias(name) for name in names if not self.has(name)]
        return self.frame.select(ROW).with_columns(*found, *absent)


def _text_bytes(values: pl.Series) -> int:
    """A repeated string is loaded once, from a dictionary, but trimming writes it out for every row."""
    while values.dtype == pl.List:
        values = values.explode()
    if values.dtype not in (pl.String, pl.Binary, pl.Categorical, pl.Enum):
        return 0
    cell = pl.first()
    sizes = cell.bin.size() if values.dtype == pl.Binary else cell.cast(pl.String).str.len_bytes()
    return int(on_all_cores(values, sizes.cast(pl.Int64).sum()).item())


def with_header(name: str, frame: pl.DataFrame, first_row: int, container: str, encoding: str | None = None) -> Table:
    """Make a `Table`: number the rows, and drop the blank ones."""
    if frame.width > limits.MAX_COLUMNS:
        raise InputError(f"{name} has {frame.width:,} columns, over the limit of {limits.MAX_COLUMNS:,}.")
    numbered = frame.with_row_index(ROW, first_row)
    cells = [pl.nth(at + 1) for at in range(frame.width)]

    has_content = [
        (cell != "" if container == "text" else cell.str.contains(r"\S")).fill_null(False)
        if dtype == pl.String
        else cell.is_not_null()
        for cell, dtype in zip(cells, frame.dtypes, strict=True)
    ]
    if has_content and not numbered.lazy().select(has_content[0].all()).collect(engine="streaming").item():
        numbered = numbered.filter(pl.any_horizontal(has_content))
    if container in ("text", "spreadsheet") and len(numbered):
        numbered = _without_non_data_rows(numbered)
    return Table(name, numbered, container, encoding)


def _without_non_data_rows(frame: pl.DataFrame) -> pl.DataFrame:
    """Drop comments, Markdown fences, headers repeated where exports were pasted together, rules and a final total."""
    first = next((column for column in frame.drop(ROW) if column.count()), frame[:, 1])
    cell = pl.first()
    is_header = (cell == first.name) | (cell == f"\ufeff{first.name}")
    is_non_data = on_all_cores(
        first, (cell.str.starts_with("# ") | cell.str.starts_with(FENCE) | is_header).fill_null(False)
    )
    for at in (0, -1):
        if re.fullmatch(_RULE, "".join(filter(None, frame.row(at)[1:]))):
            is_non_data[at] = True
    if first.tail(1).str.contains(r"(?i)^\s*(grand )?totals?:?\s*$").any():
        is_non_data[-1] = True
    # A repeated header repeats every name. In a table with no header, rows may share some cells with the first.
    for other in frame.drop(ROW, OVERFLOW, first.name, strict=False) if is_non_data.any() else ():
        is_other_name = pl.select(~pl.lit(other.name).str.starts_with(pl.lit(other).str.strip_chars())).to_series()
        is_non_data &= ~((first == first.name) & is_other_name).fill_null(False)
    return frame.filter(~is_non_data) if is_non_data.any() else frame
