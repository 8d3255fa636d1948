"""When each row's event happened, from dates, times of day and terms."""

import logging
from functools import cached_property

import polars as pl

from nextlesson.data.event_types import OUTCOMES
from nextlesson.data.import_report import FileReport
from nextlesson.errors import InputError, Option
from nextlesson.sources import limits
from nextlesson.sources.columns.column import DATE, NO_DAY, WHEN, Column
from nextlesson.sources.columns.layout import Layout
from nextlesson.sources.columns.meanings import MARKERS
from nextlesson.sources.columns.terms import best_terms, read_terms
from nextlesson.sources.columns.times import ADVICE, read_times
from nextlesson.sources.mapping import MATRIX
from nextlesson.sources.options import Options

logger = logging.getLogger(__name__)
_EARLIEST, _LATEST = 2 * 86_400, 7e9  # 1970-01-01 and before, and 2191 on, are placeholders for "no date"
_PLACEHOLDER = r"^(0+([-/.]0+)*\b[0:. ]*$|(0001|1753|1899|1900|9999)-)"
_DAY_OR_MONTH_FIRST = r"^\d\d?[-/. ]\d\d?[-/. ]\d"
_OWN_DATES = {"withdraw": ("withdrawn", "inactive"), "fail": ("failed",)}


class Timing:
    def __init__(self, layout: Layout, options: Options, report: FileReport) -> None:
        self._layout, self._options, self._report = layout, options, report
        self._seconds: dict[Column, pl.Series] = {}
        self._bad: dict[Column, pl.Series] = {}
        self.sources: list[Column] = []  # the columns that gave a time
        self.order: list[pl.Series] = []  # what to sort the rows by, where no time does

    def of_events(self, types: pl.Series, has_types: bool) -> pl.Series | None:
        """The date of the row's outcome if it has one. Each further column fills the gaps that are left."""
        layout, times = self._layout, None
        candidates = [(layout.time_column, None)] if layout.time_column else self._candidates(types, has_types)
        for column, rows in candidates:
            is_needed = (times is None or times.has_nulls()) and (column.is_dates or self._is_order(column))
            if is_needed and (rows is None or rows.any()):
                seconds = (
                    self.seconds(column) if rows is None else self.seconds(column).set(~rows.fill_null(False), None)
                )
                if times is None or (times.is_null() & seconds.is_not_null()).any():
                    times = seconds if times is None else times.fill_null(seconds)
                    self.sources += [column] * (column not in self.sources)
        times = self._with_terms(times)
        self._account_for_others(times)
        return times

    def of_assignments(self, times: pl.Series | None) -> pl.Series | None:
        """Never after the row's own event."""
        dated = [column for column in self._layout.having("assigned", "enrolled") if column.is_dates]
        if times is None or not dated or self._layout.time_column:
            return times
        return pl.select(pl.min_horizontal(pl.coalesce(map(self.seconds, dated)), times)).to_series()

    def seconds(self, column: Column) -> pl.Series:
        """Null for a blank, a placeholder, a word, and a date that cannot be read, which is counted."""
        if column not in self._seconds:
            self._read(self._day_or_month_first if column in self._day_or_month_first else [column])
        return self._seconds[column]

    def has_dates(self, column: Column) -> bool:
        """In some of its cells at least: the rest may be words."""
        return column.is_dates or column.is_excel_days or column.share(DATE) > 0

    def is_filled(self, column: Column) -> pl.Series:
        """Whether each cell holds a date, even one that cannot be read."""
        return self.seconds(column).is_not_null() | self._bad.get(column, False)

    def _candidates(self, types: pl.Series, has_types: bool) -> list[tuple[Column, pl.Series | None]]:
        """Each column with the rows that it may date, or None for all."""
        having = self._layout.having
        own = [(column, types == kind) for kind, roles in _OWN_DATES.items() for column in having(*roles)]
        general, completed = sorted(having("time"), key=self._time_rank), having("completed", "passed")
        ended = [(column, types.is_in(OUTCOMES)) for column in having("ended")]
        first = [*general, *completed] if has_types and general and general[0].is_dates else [*completed, *general]
        recorded = sorted(having("recorded"), key=lambda column: -column.filled_share)
        begun = having("started", "enrolled", "assigned")
        rest = [*(recorded + begun if self._layout.implied else begun + recorded), *having("ended")]
        return [
            *own,
            *((column, None) for column in first if column.is_dates),
            *ended,
            *((column, None) for column in rest),
            *((column, None) for column in general if not column.is_dates),
        ]

    def _time_rank(self, column: Column) -> tuple[bool, bool, bool]:
        return column not in self._layout.given, not column.is_dates, not column.header.is_just(*WHEN)

    def _is_order(self, column: Column) -> bool:
        """A column of times that are 1, 2, 3 is kept as it is, unless the table has dates."""
        if self._layout.purposes[column] != "time" or self.sources:
            return False
        return not column.is_numbers or not (column.header.has("date") or self._layout.having("term"))

    @cached_property
    def _day_or_month_first(self) -> list[Column]:
        """These are read together, so that one column's 13/01 settles another's 02/01."""
        dated = self._layout.having("time", "recorded", "ended", *MARKERS)
        return [column for column in dated if column.share(_DAY_OR_MONTH_FIRST) and column.cells.dtype == pl.String]

    def _read(self, columns: list[Column]) -> None:
        cells, count = [self._with_clock(column) for column in columns], len(self._layout.table.frame)
        together = read_times(pl.concat(cells), self._layout.table.name, self._options)
        for at, column in enumerate(columns):
            seconds = together.slice(at * count, count)
            if (is_bad := self._unreadable(column, seconds)).any():
                self._count_bad(column, is_bad)
            is_placeholder = ((seconds < _EARLIEST) | (seconds > _LATEST)).fill_null(False)
            is_dated = column.is_dates or self._layout.purposes[column] != "time"
            self._seconds[column] = seconds.set(is_placeholder, None) if is_placeholder.any() and is_dated else seconds

    def _unreadable(self, column: Column, seconds: pl.Series) -> pl.Series:
        is_bad = column.cells.is_not_null() & seconds.is_null()
        if is_bad.any():
            is_bad &= ~column.text.str.contains(_PLACEHOLDER)
            if self._layout.purposes[column] in MARKERS:  # its words are statuses
                is_bad &= column.text.str.contains(DATE)
            elif self._layout.purposes[column] != "time" and seconds.count():  # a word such as "unk" is a blank
                is_bad &= column.text.str.contains(r"\d")
        return is_bad.fill_null(False)

    def _count_bad(self, column: Column, is_bad: pl.Series) -> None:
        table, count = self._layout.table, int(is_bad.sum())
        self._bad[column] = is_bad
        if limits.is_many_broken(count, len(is_bad)):
            problem = f"{table.name}, {table.where(is_bad, column.name)[0]}. {count:,} of its times cannot be read."
            raise InputError(f"{problem} {ADVICE} Or choose another column with ", Option("column", role="time"), ".")
        self._report.count_bad_cells(column.name, count, table.where(is_bad, column.name))

    def _with_clock(self, column: Column) -> pl.Series:
        """`Start Date` takes its time of day from `Start Time`."""
        clock = next((each for each in self._layout.having("clock") if self._date_of(each) is column), None)
        if clock is None:
            return column.cells
        self.sources += [column] * (column not in self.sources) + [clock]
        day = column.text.str.replace(r" 00:00:00[.0]*$", "")
        return day + (" " + clock.text.str.replace(NO_DAY, "")).fill_null("")

    def _date_of(self, clock: Column) -> Column | None:
        def topic(column: Column) -> set[frozenset[str]]:
            return {word for word in column.header.words if word.isdisjoint((*WHEN, "filler"))}

        dates = [each for each in self._layout.having("time", "recorded", "ended", *MARKERS) if each.is_dates]
        days = [each for each in dates if each.share(r":(\d\d?:)*0?[1-9]|[ T]0?[1-9]\d?:") == 0]
        alike = [each for each in days if topic(each) == topic(clock)]
        return next(iter(alike or days * (clock in self._layout.given)), None)

    def _with_terms(self, times: pl.Series | None) -> pl.Series | None:
        layout = self._layout
        if not (columns := layout.having("term")):
            return times
        own = [column for column in columns if column in layout.given or column in best_terms(columns)]
        layout.leave_out(set(columns) - set(own), f"{own[0].name!r} gives the term")
        starts, ranks = read_terms(own)
        if starts is None and ranks is None:
            layout.leave_out(own, "its terms have no year, so they give no order")
            return times
        self.order += [each for each in (starts, ranks) if each is not None]
        if starts is not None and (times is None or times.has_nulls()):
            self.sources += own
            return starts if times is None else times.fill_null(starts)
        return times

    def _account_for_others(self, times: pl.Series | None) -> None:
        layout = self._layout
        spare = layout.having("time", "recorded", "ended", "clock", "started", "enrolled")
        is_undated = times is None or all(layout.purposes[column] == "term" for column in self.sources)
        for column in (each for each in spare if each not in self.sources and not each.is_flags):
            if column.is_numbers and not column.is_dates and (is_undated or column is layout.time_column):
                self.order.append(column.numbers)
                message = "%s: %r holds numbers such as %s, which are not dates. They give only the order."
                logger.warning(message, layout.table.name, column.name, column.examples())
            elif column.is_dates and layout.purposes[column] == "enrolled":
                continue  # it still says that the rows are enrolments
            elif not layout.first(MATRIX):
                used = f"{self.sources[0].name!r} gives the times" if self.sources else "it goes with no date"
                layout.leave_out([column], used)
