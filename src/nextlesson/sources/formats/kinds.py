"""Helpers that declare a platform's tables."""

from collections.abc import Callable

from nextlesson.sources.import_buffer import LOOKUP, ImportBuffer
from nextlesson.sources.io.tables import Table

Reader = Callable[[Table, ImportBuffer], None]


def lookup(read: Reader) -> Reader:
    """For a table that explains other tables, and holds no events itself."""

    def read_and_count(table: Table, buffer: ImportBuffer) -> None:
        read(table, buffer)
        buffer.drop(len(table.frame), LOOKUP)

    return read_and_count


def having(*columns: str) -> Callable[[Table], bool]:
    return lambda table: table.has(*columns)
