"""Revising the columns' roles in the light of each other: of several that could say one thing, the most direct does."""

from nextlesson.sources.columns.column import COURSES, PEOPLE, WHEN, Column
from nextlesson.sources.columns.layout import Layout, Unclear
from nextlesson.sources.columns.meanings import BAD_NEWS, FINISHED, MARKERS, status_of
from nextlesson.sources.columns.purposes import NO_ROLE, OF_LEARNER, OTHER_STATUS
from nextlesson.sources.mapping import MATRIX, SINGLE_ROLES
from nextlesson.sources.spellings import key_of

_OUTCOME_ROLES = ("type", "grade", "completed", "passed")
_THIS_CENTURY = r"\b20\d\d\b"  # so no placeholder
_ENOUGH_ROWS = 10
_NEARLY_FULL = 0.95  # a column of dates with fewer blanks says nothing by its blanks


def settle_rivals(layout: Layout) -> None:
    _keep_one_of_each(layout)
    _settle_statuses(layout)
    _settle_grades(layout)
    if layout.first(MATRIX):  # a row is a learner, so what it says besides its cells is about them
        of_row = ("type", "grade", "progress", "rating", "id", "recorded", "ended", "clock", *MARKERS)
        roles = [role for role in of_row if role not in (MATRIX, "deleted")]
        layout.purposes |= dict.fromkeys(layout.inferred(*roles), OF_LEARNER)
    _settle_dates(layout)


def _keep_one_of_each(layout: Layout) -> None:
    item = layout.first("item")
    for column in layout.inferred("rating"):
        if item and column.header.has("course") and column.count > 1 and column.depends_on(item):
            layout.leave_out([column], "it is the item's average rating")
    for role in filter(layout.first, SINGLE_ROLES):
        best = min(layout.having(role), key=lambda column: (column not in layout.given, key_of(column.name) == "id"))
        layout.leave_out(set(layout.inferred(role)) - {best}, f"{best.name!r} is used instead")


def _settle_statuses(layout: Layout) -> None:
    def is_alone(column: Column) -> bool:
        return not set(layout.having(*_OUTCOME_ROLES)) - {column}

    learner, item = layout.first("learner"), layout.first("item")
    statuses = [column for column in layout.inferred("type") if not is_alone(column)]
    for column in (*statuses, *layout.inferred("active", "inactive")):
        if learner and _describes(column, learner, PEOPLE):
            layout.purposes[column] = OF_LEARNER
        elif item and column.header.only("status", "active", *COURSES) and _describes(column, item, COURSES):
            layout.leave_out([column], "it describes the item")
        elif column in statuses and not column.header.has("status") and not any(map(status_of, column.distinct)):
            layout.leave_out([column], f"it has no event types, but {column.examples()}")
    for column in layout.inferred("completed"):
        if column.header.has_unknown and not column.is_dates and not is_alone(column):
            layout.leave_out([column], "it is the completion of something other than the item")
    for column in (each for each in layout.columns if layout.purposes[each] is OTHER_STATUS and is_alone(each)):
        if learner and not column.depends_on(learner):
            layout.purposes[column] = Unclear(f"may hold outcomes, in words such as {column.examples()}")
    if stated := layout.having("type", "completed"):
        layout.leave_out(layout.inferred("progress"), f"{stated[0].name!r} says how far each learner is")


def _describes(status: Column, ids: Column, nouns: tuple[str, ...]) -> bool:
    """A student's or a course's status may be that of an enrolment, so it must be seen to stay the same across rows."""
    can_tell = status.header.has("employee", "user") or ids.count < len(ids.text)
    return status.header.has(*nouns) and can_tell and status.depends_on(ids)


def _settle_grades(layout: Layout) -> None:
    """Marks in two columns are seldom on one scale, so one pass mark cannot serve both."""
    if final := next((column for column in layout.having("grade") if column.header.has("total")), None):
        partial = [each for each in layout.inferred("grade") if each.header.has("task") or each.header.has_unknown]
        layout.leave_out((each for each in partial if not each.header.has("total")), f"{final.name!r} is the final one")

    def rank(column: Column) -> tuple[bool, bool, bool]:
        is_out_of_reach = bool((column.numbers < (layout.mapping.pass_mark or 0)).all())
        return column not in layout.given, is_out_of_reach, not column.header.has("total")

    marks = sorted((column for column in layout.having("grade") if column.is_numbers), key=rank)
    for column in marks[1:]:
        if column not in layout.given and column.numbers.count() == column.text.count():
            layout.leave_out([column], f"{marks[0].name!r} has the marks")


def _settle_dates(layout: Layout) -> None:
    has_outcomes = bool(layout.having(*_OUTCOME_ROLES, "progress"))
    dates = [each for each in layout.having("time", "enrolled", "started", "completed", "assigned") if each.is_dates]
    for column in () if has_outcomes else layout.inferred("ended"):
        if not dates:
            layout.purposes[column] = "completed"
        elif column.filled_share < _NEARLY_FULL and not layout.having("withdrawn", "active"):
            layout.purposes[column] = Unclear("could be the date of completing, or of leaving")
    for column in layout.inferred("withdrawn", "deleted"):
        is_everywhere = column.filled_share == 1 and column.is_dates and column.sample.str.contains(_THIS_CENTURY).all()
        if is_everywhere and len(column.text) >= _ENOUGH_ROWS and _says(layout, FINISHED):
            layout.purposes[column] = Unclear("has a date even where the item was completed, so it may be a deadline")
    for column in layout.inferred("recorded"):
        is_unnamed = column.header.has_unknown and not column.header.has("recorded")
        if is_unnamed and column.filled_share < _NEARLY_FULL and not _says(layout, (*BAD_NEWS, *FINISHED)):
            layout.purposes[column] = Unclear("has dates in some rows only, so it may mark completing or leaving")
    if not any(each.is_dates for each in layout.having("time", "recorded", "ended", *MARKERS)):
        for column in (each for each in layout.columns if layout.purposes[each] is NO_ROLE and _is_unread_date(each)):
            layout.purposes[column] = Unclear(f"looks like a date, but {column.examples()} cannot be read as one")


def _says(layout: Layout, meanings: tuple[str, ...]) -> bool:
    return any(status_of(cell) in meanings for each in layout.having("type") for cell in each.words)


def _is_unread_date(column: Column) -> bool:
    is_named_so = column.header.has("date") and column.header.only(*WHEN, "enrolled", "started", "recorded")
    return is_named_so and column.share(r"\d") > 0.5 and not column.is_numbers
