"""What each row says happened, from all of its statuses, grades, flags and dates. The worst news wins."""

import logging
import time
from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from nextlesson.data.import_report import FileReport
from nextlesson.days import DAY
from nextlesson.errors import InputError, Option
from nextlesson.sources.columns.agreement import check_agreement
from nextlesson.sources.columns.column import DATE, Column
from nextlesson.sources.columns.layout import Layout
from nextlesson.sources.columns.meanings import (
    FINISHED,
    MARKERS,
    UNFINISHED,
    WORST_FIRST,
    is_event_log,
    meanings_of,
    states_outcomes,
    worst,
)
from nextlesson.sources.columns.timing import Timing
from nextlesson.sources.mapping import MATRIX
from nextlesson.sources.options import Options

logger = logging.getLogger(__name__)
Meaning = pl.Enum(WORST_FIRST)
_ANY_TEXT_MEANS_YES = ("withdrawn", "deleted", "assigned_by")  # such as a reason for leaving, or a manager's name
_SPREADSHEET_ERROR = r"^#[A-Z/0]+[!?]?$"
_VERDICTS = ("deleted", "withdraw", "fail", "pass")
_SCALES = (1, 6, 10, 20, 30, 100)
_LOW_MARK = 0.5  # of the scale: a lower mark fails nearly everywhere
_ENOUGH_MARKS = 10  # to show their scale
_MANY_ROWS = 100  # among which one unknown status is taken for a slip
_MAX_LISTED = 40


@dataclass(frozen=True)
class Outcomes:
    meanings: pl.Series  # null where the row says nothing
    is_assigned: pl.Series | None


class OutcomeReader:
    def __init__(self, layout: Layout, timing: Timing, options: Options, report: FileReport) -> None:
        self._layout, self._timing, self._options, self._report = layout, timing, options, report
        self._rows = len(layout.table.frame)
        self._unknown: dict[Column, list[str]] = {}
        self._assigning: dict[Column, list[str]] = {}  # cells that say `assign` as well as something else
        columns = layout.having("type", "grade", "method", *MARKERS)
        self._words = {column: self._meanings_of_words(column) for column in columns}

    def of_rows(self) -> Outcomes:
        layout = self._layout
        said = {column: self._said_by(column) for column in self._words if layout.purposes[column] != MATRIX}
        said |= {column: self._progress(column) for column in layout.having("progress")}
        for column in layout.having("passed"):  # "not passed" is also true of someone who has not finished
            is_unfinished = _any([each.is_in(UNFINISHED) for each in said.values()], self._rows)
            said[column] = said[column].set((said[column] == "fail").fill_null(False) & is_unfinished, None)
        check_agreement(said, layout)
        meanings = self._worst([*said.values(), *self._implied()])
        marked = [self._marks(column, meanings) for column in layout.having("grade") if column.numbers.count()]
        meanings = self._worst([meanings, *marked]) if marked else meanings
        for column in said:
            self._check_words(column, meanings)
        return Outcomes(meanings, self._is_assigned(said))

    def of_matrix(self, column: Column) -> Outcomes:
        """A mark shows that the course was taken, and so does a date that cannot be read."""
        meanings = self._said_by(column)
        if not column.is_flags and not self._timing.has_dates(column) and column.numbers.count():
            taken = _named("enrol", column.numbers.is_not_null() & meanings.is_null())
            meanings = self._worst([meanings, self._marks(column, meanings), taken])
        self._check_words(column, meanings)
        return Outcomes(meanings, self._is_assigned({column: meanings}))

    def _implied(self) -> list[pl.Series]:
        if (meaning := self._layout.implied) is None:
            return []
        message = "%s has no column of statuses, so its rows are read as %r, by the file's name."
        logger.warning(message, self._layout.table.name, meaning)
        return [pl.repeat(meaning, self._rows, dtype=Meaning, eager=True)]

    def _role(self, column: Column) -> str:
        return str(self._layout.purposes[column])

    def _meanings_of_words(self, column: Column) -> dict[str, str]:
        """For each cell that is neither a date nor a mark. They go in the report too."""
        role, layout = self._role(column), self._layout
        given = next((words for name, words in layout.mapping.statuses.items() if layout.find(name) is column), {})
        given = {cell.casefold(): meaning for cell, meaning in given.items()}
        found, unknown = {}, []
        for cell in self._cells_with_words(column, given):
            said = {given[cell.casefold()]} if cell.casefold() in given else meanings_of(cell, role, column)
            if meaning := worst(said):
                found[cell] = meaning
                self._assigning.setdefault(column, []).extend([cell] * ("assign" in said and meaning != "assign"))
            elif role not in (*_ANY_TEXT_MEANS_YES, "method"):
                unknown.append(cell)
        self._unknown[column] = unknown
        if listed := [*unknown, *found][:_MAX_LISTED]:
            self._report.statuses[column.name] = {cell: found.get(cell) for cell in listed}
        return found

    def _cells_with_words(self, column: Column, given: Collection[str]) -> list[str]:
        role = self._role(column)
        if role == "type" or (column.is_flags and role != "grade"):
            return column.distinct
        if column.cells.dtype.is_temporal():
            return []
        is_word = column.numbers.is_null() & ~column.text.str.contains(rf"{DATE}|{_SPREADSHEET_ERROR}")
        if role in MARKERS and column.is_dates:
            is_word &= ~self._timing.is_filled(column) & column.text.str.contains(r"^\D")
        if given:
            is_word |= column.text.str.to_lowercase().is_in(list(given))
        return column.text.filter(is_word).unique().sort().to_list()

    def _said_by(self, column: Column) -> pl.Series:
        role, words = self._role(column), self._words[column]
        said = column.translated(words, Meaning)
        if role not in MARKERS or column.is_flags:
            return said
        if role in ("enrolled", "started"):  # every row has such a date, whatever became of it
            return said
        if self._timing.has_dates(column):
            is_set = self._timing.is_filled(column)
            if role in ("completed", "passed"):  # a day that is still to come is a plan
                is_set &= (self._timing.seconds(column) < time.time() + DAY).fill_null(True)
        else:
            is_set = column.numbers.is_not_null() & (role != MATRIX)
        if role in _ANY_TEXT_MEANS_YES:
            is_set |= column.text.str.contains(r"^\D" if column.is_dates else r"\S").fill_null(False)
        if role == "assigned_by" and (learner := self._layout.first("learner")):
            said = _named("chosen", column.text == learner.text).fill_null(said)
            is_set &= column.text != "0"
        return said.fill_null(_named("complete" if role == "passed" else MARKERS[role][0], is_set))

    def _progress(self, column: Column) -> pl.Series:
        shares = column.numbers / (1 if (column.numbers <= 1).all() and not column.share("%") else 100)
        may_complete = column in self._layout.given or not self._layout.having("completed")
        return _named("complete", (shares >= 1) & may_complete).fill_null(_named("active", shares > 0))

    def _worst(self, said: list[pl.Series]) -> pl.Series:
        if len(said) < 2:
            return said[0] if said else pl.repeat(None, self._rows, dtype=Meaning, eager=True)
        is_unfinished = _any([each.is_in(UNFINISHED) for each in said], self._rows)
        ranks = (each.set(is_unfinished & each.is_in(FINISHED).fill_null(False), None).to_physical() for each in said)
        lowest = pl.select(pl.min_horizontal(each.alias(str(at)) for at, each in enumerate(ranks))).to_series()
        return pl.Series(WORST_FIRST, dtype=Meaning).gather(lowest)

    def _marks(self, column: Column, meanings: pl.Series) -> pl.Series:
        """A mark of someone who has not finished is a running total, and decides nothing."""
        layout, marks = self._layout, column.numbers
        is_running = meanings.is_in([*UNFINISHED, "assign"]).fill_null(False)
        if meanings.is_in(FINISHED).any():
            is_running |= meanings.is_in(["active", "enrol"]).fill_null(False)
        marks = marks.set(is_running | column.text.is_in(list(self._words[column])).fill_null(False), None)
        own = layout.first("pass_mark")
        pass_mark = own.numbers if layout.mapping.pass_mark is None and own else layout.mapping.pass_mark
        if isinstance(pass_mark, float | int) and marks.count() >= _ENOUGH_MARKS and pass_mark > _scale(column):
            problem = (
                f"{layout.table.name}: {column.name!r} has marks such as {column.examples()}, on another scale than "
            )
            raise InputError(problem, Option("pass_mark"), f", which is {pass_mark:g}.")
        if pass_mark is not None:
            return _named("pass", marks >= pass_mark).fill_null(_named("fail", marks < pass_mark))
        self._ask_for_pass_mark(column, marks, meanings)
        return pl.repeat(None, self._rows, dtype=Meaning, eager=True)

    def _ask_for_pass_mark(self, column: Column, marks: pl.Series, meanings: pl.Series) -> None:
        """Stop where a low mark would count as a completion, or would meet a prerequisite."""
        table, is_matrix = self._layout.table, self._role(column) == MATRIX
        is_judged = meanings.is_in(_VERDICTS).fill_null(False)
        is_open = marks.is_not_null() & ~is_judged & ~(meanings.eq_missing("complete") & (meanings == "fail").any())
        if not self._words[column] and not is_matrix:
            why = "marks count only with a pass mark" if is_open.any() else "other columns say who passed"
            self._layout.leave_out([column], why)
        if (meanings.is_in(["not started", "enrol"]) & (column.numbers == 0) & marks.is_null()).any():
            is_open &= marks != 0  # those who have not begun have 0 too, so it stands for "no mark"
        if not is_open.any():
            return
        self._report.needs_pass_mark = True
        scale = _scale(column)
        # On a short scale the best mark is the lowest in some countries, so any mark may be a failure.
        is_low = is_open & ((marks / scale < _LOW_MARK) | (scale == _SCALES[1]))
        is_at_stake = (is_low & (meanings.eq_missing("complete") | self._options.has_prerequisites)).fill_null(False)
        if is_at_stake.any():
            place = table.where(is_at_stake, column.name)[0]
            raise InputError(
                f"{table.name}, {place}, which may be a failure, and would count as done. Give the lowest mark that "
                "passes with ", Option("pass_mark"), ". If no mark fails, give 0.",
            )  # fmt: skip

    def _check_words(self, column: Column, meanings: pl.Series) -> None:
        """An unknown word may be a failure, so it stops the reading unless it is plainly something less."""
        table, role, unknown = self._layout.table, self._role(column), self._unknown.get(column)
        if role != "type" and column.cells.dtype == pl.String:
            is_error = column.text.str.contains(_SPREADSHEET_ERROR).fill_null(False)
            self._report.count_bad_cells(column.name, int(is_error.sum()), table.where(is_error, column.name))
        if not unknown:
            return
        is_unknown = column.text.is_in(unknown).fill_null(False)
        shown = ", ".join(repr(cell[:40]) for cell in unknown[:8]) + ", ..." * (len(unknown) > 8)
        if role == "type":
            is_decisive = self._is_status_needed(column, meanings.filter(is_unknown))
        else:
            is_stray = (column.is_dates or column.is_numbers) and is_unknown.sum() == 1 and role != "grade"
            is_decisive = not is_stray and role not in ("enrolled", "started")
        if is_decisive:
            raise self._layout.question(
                column, f"has words that may be failures: {shown}. Say what they mean, or leave it out"
            )
        if role == "type":
            message = "%s: %s events of an unknown type count as views, or by their other columns: %s."
            logger.warning(message, table.name, f"{is_unknown.sum():,}", shown)
        else:
            self._report.count_bad_cells(column.name, int(is_unknown.sum()), table.where(is_unknown, column.name))

    def _is_status_needed(self, column: Column, others: pl.Series) -> bool:
        """`others` is what the other columns say of the rows whose status is unknown. A log may have any events."""
        if is_event_log(column) or column in self._layout.given or others.is_in(_VERDICTS).fill_null(False).all():
            return False
        if not self._words[column] or (others == "complete").any():
            return True
        is_stray = len(others) == 1 and self._rows >= _MANY_ROWS
        return not is_stray and others.has_nulls() and (column.header.has("status") or states_outcomes(column))

    def _is_assigned(self, said: dict[Column, pl.Series]) -> pl.Series | None:
        """Enrolling oneself is a choice, whatever the date of assignment, unless the course is mandatory."""
        stated, implied, chosen = [], [], []
        for column, meanings in said.items():
            words = self._words.get(column, {}).values()
            if "chosen" in words or self._layout.purposes[column] == "assigned_by":
                chosen.append(meanings == "chosen")
            if self._assigning.get(column):
                stated.append(column.text.is_in(self._assigning[column]))
            if "assign" in words:
                stated.append(meanings == "assign")
            elif self._layout.purposes[column] in ("assigned", "assigned_by"):
                implied.append(meanings == "assign")
        if not stated and not implied:
            return None
        return _any(stated, self._rows) | (_any(implied, self._rows) & ~_any(chosen, self._rows))


def _scale(column: Column) -> float:
    """The highest mark that could be had."""
    highest = float(column.numbers.drop_nulls().sort()[-1])
    return next((top for top in _SCALES if highest <= top), highest)


def _named(meaning: str, rows: pl.Series) -> pl.Series:
    return pl.select(pl.when(rows).then(pl.lit(meaning, Meaning))).to_series()


def _any(flags: list[pl.Series], rows: int) -> pl.Series:
    found = pl.repeat(False, rows, eager=True)
    for each in flags:
        found |= each.fill_null(False)
    return found
