"""Recognising each file's format, and handing it to the right reader."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

import polars as pl

from nextlesson.data.account import FileAccount
from nextlesson.errors import InputError
from nextlesson.sources.formats import RECORD_FORMATS, TABLE_FORMATS
from nextlesson.sources.harvest import BROKEN, Harvest
from nextlesson.sources.opening import Opened, Source, open_source
from nextlesson.sources.options import Options
from nextlesson.sources.records import Records, as_table
from nextlesson.sources.tables import OVERFLOW, ROW, Table, UnrecognisedError

logger = logging.getLogger(__name__)


def gather(sources: "Source | Sequence[Source]", options: Options) -> Harvest:
    several = sources if isinstance(sources, Sequence) and not isinstance(sources, str) else [sources]
    if not several:
        raise InputError("Give at least one file of events.")
    harvest = Harvest(options)
    for source in several:
        each_recognised(source, "events", options, lambda opened: _read(opened, harvest))
    return harvest


def each_recognised(source: "Source", role: str, options: Options, read: Callable[[Opened], None]) -> None:
    """A folder, archive or workbook may hold other things too, as long as something in it is recognised."""
    passed_over, is_found = [], False
    for open_it, is_optional in open_source(source, role, options):
        try:
            read(open_it())
            is_found = True
        except UnrecognisedError as error:
            if not is_optional:
                raise
            passed_over.append(error)
    if not is_found:
        raise passed_over[0]
    for reason in passed_over[:10]:
        logger.warning("Passed over: %s.", str(reason).partition(". ")[0].rstrip("."))


def without_ragged_rows(table: Table) -> tuple[Table, list[str]]:
    """A row with too many cells has them in the wrong columns. Gives the sound rows, and where the others were."""
    if OVERFLOW not in table.frame.columns or not table.frame[OVERFLOW].count():
        return table, list(table.unreadable)
    is_ragged = pl.col(OVERFLOW).str.contains(r"\S").fill_null(False)
    places = [f"row {row}: it has more cells than the header" for row in table.frame.filter(is_ragged)[ROW]]
    return replace(table, frame=table.frame.filter(~is_ragged)), places


def _read(opened: Opened, harvest: Harvest) -> None:
    is_forced = {"learner", "item"} <= harvest.options.columns.keys()
    if isinstance(opened, Records):
        sample = [record for record in opened.sample() if isinstance(record, dict)]
        for name, recognises, read_records in () if is_forced else RECORD_FORMATS:
            if any(map(recognises, sample)):
                harvest.files.append(FileAccount(opened.name, name, opened.encoding))
                read_records(opened, harvest)
                harvest.drop(len(opened.broken), BROKEN, opened.broken)
                harvest.close_file()
                return
        opened = as_table(opened)

    table, broken = without_ragged_rows(opened)
    name, _, read_table = TABLE_FORMATS[-1] if is_forced else next(each for each in TABLE_FORMATS if each[1](table))
    harvest.files.append(FileAccount(table.name, name, table.encoding))
    try:
        read_table(table, harvest)
    except UnrecognisedError:
        harvest.files.pop()
        raise
    harvest.drop(len(broken), BROKEN, broken)
    harvest.close_file()
