"""Recognising a training matrix: a row for each learner, and a column for each course."""

import re
from collections.abc import Sequence

from nextlesson.sources.columns.column import DATE, EXCEL_DAY, IDS, ITEMS, Column, flag_of
from nextlesson.sources.columns.meanings import letter_grade, status_meanings

_COURSE_CODE = re.compile(r"\b[A-Z]{2,5}[- _]?\d{3,4}[A-Z]?\b")
_MIN_COURSES = 2


def course_columns(columns: Sequence[Column], learner: Column | None) -> list[Column]:
    """Yes and no, or numbers, could be about anything. They need headers that name courses, or nothing else there."""
    if learner and learner.count < 0.8 * len(learner.text) and not any(map(_names_a_course, columns)):
        return []
    possible = [column for column in columns if _may_name_a_course(column) and not column.is_empty]
    stated = [column for column in possible if _has_dates_or_outcomes(column)]
    named = [column for column in possible if _names_a_course(column)]
    flags = [column for column in possible if column.is_flags]
    if len(flags) == len(possible) > _MIN_COURSES and not any(column.header.has("personal") for column in columns):
        return flags
    found = {*stated, *(column for column in named if column.is_flags or column.is_numbers or _has_grades(column))}
    if len(found) < _MIN_COURSES:
        return []
    places = [at for at, column in enumerate(columns) if column in found and column.is_numbers]
    between = columns[places[0] : places[-1]] if places else ()
    found |= {column for column in between if column.is_numbers and column.header.only()}  # subjects stand together
    is_ticked = any(column.is_flags for column in found)
    return [column for column in possible if column in found or (is_ticked and column.is_flags)]


def _names_a_course(column: Column) -> bool:
    header = column.header
    is_training = header.has("course", "resource") and header.has_unknown and not column.is_numbers
    is_subject = header.has("discipline") and not header.has(*IDS, "money", "other")
    return bool(_COURSE_CODE.search(column.name)) or is_subject or is_training


def _may_name_a_course(column: Column) -> bool:
    header = column.header
    if column.is_unnamed or any(word in ({"personal"}, {"plan"}, {"summary"}) for word in header.words):
        return False
    if header.has("date", "at") and not header.has("completed", "passed", *ITEMS):
        return False
    # A title is any words at all, so only a header that is wholly about something else is ruled out.
    return header.has_unknown or header.has("discipline", *ITEMS)


def _has_dates_or_outcomes(column: Column) -> bool:
    others = column.sample.filter(~column.sample.str.contains(f"{DATE}|{EXCEL_DAY}" if column.is_excel_days else DATE))
    if column.is_flags:  # ticks, with blanks for no
        return all(flag_of(cell) for cell in column.words) and not column.is_numbers
    if others.n_unique() > 30:
        return False
    known = [cell for cell in others.unique() if status_meanings(cell, is_event=True) or flag_of(cell) is not None]
    is_telling = len(others) < len(column.sample) or any(
        status_meanings(cell, is_event=True) - {"nothing", "active", "inactive"} for cell in known
    )
    return is_telling and (~others.is_in(known)).sum() <= 0.34 * len(column.sample)


def _has_grades(column: Column) -> bool:
    return bool(column.words) and all(letter_grade(cell, column.words) for cell in column.words if cell != "E")
