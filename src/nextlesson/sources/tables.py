"""Opening a file or frame as a table, whatever its columns mean."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, TypeAlias

import polars as pl

from nextlesson.errors import InputError
from nextlesson.files import StrPath

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "StrPath | pl.DataFrame | pl.LazyFrame | pd.DataFrame"
ROW = "__row__"


@dataclass(frozen=True)
class Table:
    """A frame that remembers where its rows came from, so that an error can point at one."""

    name: str
    frame: pl.DataFrame  # with the column ROW

    def require(self, *columns: str) -> None:
        if missing := [column for column in columns if column not in self.frame.columns]:
            found = ", ".join(self.frame.drop(ROW).columns[:20])
            raise InputError(
                f"{self.name} has no {' or '.join(map(repr, missing))} column. Its columns are: {found[:400]}. "
                "Rename the right ones in its header."
            )

    def refuse(self, is_bad: pl.Series, column: str, advice: str) -> NoReturn:
        row, value = self.frame.filter(is_bad).select(ROW, column).row(0)
        others = f" ({is_bad.sum():,} such rows)" if is_bad.sum() > 1 else ""
        shown = "empty" if value is None or not str(value).strip() else repr(str(value)[:80])
        raise InputError(f"{self.name}, row {row}: {column!r} is {shown}{others}. {advice}")

    def text(self, column: str) -> pl.Series:
        """A column as text, with null for blank cells. The whole number 7.0 reads "7" and a list reads "a|b"."""
        values = self.frame[column]
        if values.dtype == pl.List:
            values = values.cast(pl.List(pl.String)).list.join("|")
        elif values.dtype.is_float():
            values = values.fill_nan(None)
            if (values % 1 == 0).all() and (values.abs() < 2**53).all():
                values = values.cast(pl.Int64)
        try:
            return values.cast(pl.String).str.strip_chars().replace("", None)
        except pl.exceptions.PolarsError:
            raise InputError(
                f"{self.name}: the column {column!r} holds {values.dtype}. Give text or numbers."
            ) from None

    def ids(self, column: str) -> pl.Series:
        values = self.frame[column]
        if values.dtype.is_float():
            is_inexact = values.fill_nan(None).abs() >= (2**53 if values.dtype == pl.Float64 else 2**24)
            if is_inexact.any():
                self.refuse(is_inexact, column, "An id this long loses digits as a float: give the column as text.")
        ids = self.text(column)
        if ids.has_nulls():
            self.refuse(ids.is_null(), column, "Fill it in or remove the row.")
        return ids


def _read_csv(path: Path) -> pl.DataFrame:
    return pl.read_csv(path, infer_schema=False, glob=False)


def _read_parquet(path: Path) -> pl.DataFrame:
    return pl.read_parquet(path, glob=False)


# By the bytes that a file starts with; the first match wins. Polars unpacks gzip by itself.
_READERS: dict[bytes, tuple[str, Callable[[Path], pl.DataFrame], int]] = {
    b"PAR1": ("Parquet", _read_parquet, 1),
    b"": ("CSV", _read_csv, 2),
}


def open_table(source: Source, role: str) -> Table:
    if isinstance(source, str | os.PathLike):
        name, (frame, first_row) = str(source), _read_file(Path(source))
    else:
        name, frame, first_row = f"The {role} frame", _as_polars(source, role), 1
    names = [column.strip().casefold() for column in frame.columns]
    if repeated := next((column for column in names if names.count(column) > 1), None):
        raise InputError(f"{name} has two columns named {repeated!r}. Rename or remove one.")
    frame = frame.rename(dict(zip(frame.columns, names, strict=True))).with_row_index(ROW, first_row)
    if names:
        frame = frame.filter(pl.any_horizontal(pl.exclude(ROW).is_not_null()))
    return Table(name, frame)


def _read_file(path: Path) -> tuple[pl.DataFrame, int]:
    try:
        with path.open("rb") as file:
            start = file.read(8)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the name of the file.") from None
    if not start:
        raise InputError(f"{path} is empty. Export it again.")
    kind, reader, first_row = next(entry for magic, entry in _READERS.items() if start.startswith(magic))
    try:
        return reader(path), first_row
    except (pl.exceptions.PolarsError, OSError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"Cannot read {path} as {kind}: {cause}. Give a UTF-8 CSV file or a Parquet file.") from None


def _as_polars(source: object, role: str) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy().collect()
    if type(source).__module__.partition(".")[0] == "pandas" and hasattr(source, "columns"):
        from nextlesson.sources.pandas_frames import from_pandas

        return from_pandas(source)  # type: ignore[arg-type]
    raise InputError(f"The {role} must be a path, or a polars or pandas frame, not {type(source).__name__}.")
