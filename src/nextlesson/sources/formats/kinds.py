"""Helpers that declare a platform's tables."""

from collections.abc import Callable, Mapping

import polars as pl

from nextlesson.errors import InputError
from nextlesson.sources.import_buffer import LOOKUP, ImportBuffer
from nextlesson.sources.io.tables import Table

Reader = Callable[[Table, ImportBuffer], None]


def lookup(read: Reader) -> Reader:
    """For a table that explains other tables, and holds no events itself."""

    def read_and_count(table: Table, buffer: ImportBuffer) -> None:
        read(table, buffer)
        buffer.drop(len(table.frame), LOOKUP)

    return read_and_count


def looked_up(rows: pl.DataFrame, column: str, courses: Mapping[str, str], table: str) -> pl.Series:
    """Each row's `course`, or else the one that `table` gives for its `column`."""
    found = rows["course"].fill_null(rows[column].replace_strict(courses, default=None, return_dtype=pl.String))
    unknown = rows[column].filter(found.is_null()).drop_nulls()
    if len(unknown) and (not courses or 2 * len(unknown) > len(rows)):
        raise InputError(f"Enrolments name the {column} {unknown[0][:60]}, not a course. Add {table} too.")
    return found


def having(*columns: str) -> Callable[[Table], bool]:
    return lambda table: table.has(*columns)
