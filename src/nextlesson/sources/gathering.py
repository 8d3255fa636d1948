"""Detecting each file's format, and calling its reader."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace

import polars as pl

from nextlesson.data.import_report import FileReport
from nextlesson.errors import InputError, Option
from nextlesson.sources.formats import RECORD_FORMATS, TABLE_FORMATS, plain
from nextlesson.sources.import_buffer import BROKEN, ImportBuffer
from nextlesson.sources.io.opening import Opened, Source, open_source
from nextlesson.sources.io.records import Records, as_table
from nextlesson.sources.io.tables import OVERFLOW, ROW, Table, UnrecognisedError
from nextlesson.sources.mapping import ColumnMapping, read_mapping
from nextlesson.sources.options import Options
from nextlesson.sources.spellings import key_of

logger = logging.getLogger(__name__)


def gather(sources: "Source | Sequence[Source]", options: Options) -> ImportBuffer:
    several = sources if isinstance(sources, Sequence) and not isinstance(sources, str) else [sources]
    if not several:
        raise InputError("Give at least one file of events.")
    buffer = ImportBuffer(options)
    for source in several:
        _gather_source(source, buffer)
    if options.mapping is not None:
        _check_mapping_was_used(read_mapping(options.mapping), buffer.files)
    return buffer


def _check_mapping_was_used(mapping: ColumnMapping, files: Sequence[FileReport]) -> None:
    """One mapping may serve several tables, so a name is a mistake only if none of them has it."""
    known = {key_of(name) for file in files if file.headers_key for name in file.header}
    if absent := [name for name in (*mapping.columns, *mapping.statuses) if key_of(name) not in known]:
        raise InputError(Option("mapping"), f" names the column {absent[0]!r}, which no ordinary table here has.")


def _gather_source(source: "Source", buffer: ImportBuffer) -> None:
    """Ordinary tables are read last, and skipped if the source turns out to be a platform's export."""
    files_before, ordinary, skipped = len(buffer.files), [], SkippedInputs()
    for open_it, is_optional in open_source(source, "events", buffer.options):
        with skipped.unless_required(is_optional):
            if (table := _read_as_platform(open_it(), buffer)) is not None:
                ordinary.append((table, is_optional))
    is_platform = len(buffer.files) > files_before
    for table, is_optional in ordinary:
        with skipped.unless_required(is_optional):
            if is_platform:
                raise UnrecognisedError(
                    f"{table.name} is not a known part of this export (name it by itself to read it)."
                )
            _read_table(table, "table", plain.read, buffer)
    skipped.report(is_any_found=len(buffer.files) > files_before)
    if skipped.errors:
        logger.warning("A catalogue, learners or prerequisites table counts only if it is given with its own option.")


class SkippedInputs:
    """Unrecognised parts of a folder, archive or workbook. They are an error only if no part is recognised."""

    def __init__(self) -> None:
        self.errors: list[UnrecognisedError] = []

    @contextmanager
    def unless_required(self, is_optional: bool) -> Iterator[None]:
        try:
            yield
        except UnrecognisedError as error:
            if not is_optional:
                raise
            self.errors.append(error)

    def report(self, is_any_found: bool) -> None:
        if not is_any_found:
            raise self.errors[-1]
        for error in self.errors[:10]:
            logger.warning("Passed over: %s.", str(error).partition(". ")[0].rstrip("."))


def without_ragged_rows(table: Table) -> tuple[Table, list[str]]:
    """Drop the rows that have more cells than the header. Also returns where they were."""
    if OVERFLOW not in table.frame.columns or not table.frame[OVERFLOW].count():
        return table, list(table.unreadable)
    is_ragged = pl.col(OVERFLOW).str.contains(r"\S").fill_null(False)
    places = [f"row {row}: it has more cells than the header" for row in table.frame.filter(is_ragged)[ROW]]
    return replace(table, frame=table.frame.filter(~is_ragged)), places


def _read_as_platform(opened: Opened, buffer: ImportBuffer) -> Table | None:
    """Read a platform's format, or else return the input as a table. Naming the id columns skips detection."""
    given = read_mapping(buffer.options.mapping or {}).columns.values()
    is_forced = {"learner", "item"} <= {*buffer.options.columns, *given}
    if isinstance(opened, Records):
        sample = [record for record in opened.sample() if isinstance(record, dict)]
        for name, recognises, read_records in () if is_forced else RECORD_FORMATS:
            if any(map(recognises, sample)):
                buffer.files.append(FileReport(opened.name, name, opened.encoding))
                read_records(opened, buffer)
                buffer.drop(len(opened.broken), BROKEN, opened.broken)
                buffer.close_file()
                return None
        opened = as_table(opened)
    for name, is_this_one, read_table in () if is_forced else TABLE_FORMATS:
        if is_this_one(opened):
            watched = _WatchedTable(**{each.name: getattr(opened, each.name) for each in fields(opened)})
            _read_table(watched, name, read_table, buffer)
            used = {*watched.used, *buffer.file.columns.values()}
            unused = (column for column in opened.names if column not in used)
            buffer.file.header = opened.names
            buffer.file.unused_columns = dict.fromkeys(unused, "this format is read without it")
            return None
    return opened


@dataclass(frozen=True)
class _WatchedTable(Table):
    """Notes which columns a platform's reader asks for."""

    used: set[str] = field(default_factory=set)

    def text(self, column: str) -> pl.Series:
        self.used.add(column)
        return super().text(column)


def _read_table(
    whole: Table, name: str, read_table: Callable[[Table, ImportBuffer], None], buffer: ImportBuffer
) -> None:
    table, broken = without_ragged_rows(whole)
    buffer.files.append(FileReport(table.name, name, table.encoding))
    try:
        read_table(table, buffer)
    except UnrecognisedError:
        buffer.files.pop()
        raise
    buffer.drop(len(broken), BROKEN, broken)
    buffer.close_file()
