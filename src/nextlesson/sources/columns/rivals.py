"""Revising the columns' roles in the light of each other: of several that could say one thing, the most direct does."""

from nextlesson.sources.columns.column import COURSES, ITEMS, PEOPLE, WHEN, Column
from nextlesson.sources.columns.item_columns import noun_of
from nextlesson.sources.columns.layout import Layout, Unclear
from nextlesson.sources.columns.meanings import BAD_NEWS, MARKERS, states_outcomes, status_of
from nextlesson.sources.columns.purposes import NO_ROLE, OF_GRADE, OF_LEARNER, OF_PART, OTHER_SCORE, OTHER_STATUS, PLAN
from nextlesson.sources.mapping import MATRIX, SINGLE_ROLES
from nextlesson.sources.spellings import key_of

_OUTCOME_ROLES = ("type", "grade", "completed", "passed")
_ABOUT_ENROLMENT = (*MARKERS, *WHEN, *PEOPLE, "status", "result", "grade", "total", "reason", "not", "mandatory")
_NEARLY_FULL = 0.95  # a column of dates with fewer blanks says nothing by its blanks


def settle_rivals(layout: Layout) -> None:
    _keep_one_of_each(layout)
    _settle_flags(layout)
    _settle_statuses(layout)
    _find_only_marks(layout)
    _settle_grades(layout)
    if layout.first(MATRIX):  # a row is a learner, so what it says besides its cells is about them
        of_row = ("type", "grade", "progress", "rating", "id", "recorded", "ended", "clock", *MARKERS)
        roles = [role for role in of_row if role not in (MATRIX, "deleted")]
        layout.purposes |= dict.fromkeys(layout.inferred(*roles), OF_LEARNER)
    _settle_dates(layout)
    _imply_outcome(layout)


def _keep_one_of_each(layout: Layout) -> None:
    item = layout.first("item")
    for column in layout.inferred("rating"):
        if item and column.header.has("course") and column.count > 1 and column.depends_on(item):
            layout.leave_out([column], "it is the item's average rating")
    for role in filter(layout.first, SINGLE_ROLES):
        best = min(layout.having(role), key=lambda column: (column not in layout.given, key_of(column.name) == "id"))
        layout.leave_out(set(layout.inferred(role)) - {best}, f"{best.name!r} is used instead")


def _is_alone(column: Column, layout: Layout) -> bool:
    return not set(layout.having(*_OUTCOME_ROLES)) - {column}


def is_indirect(column: Column, layout: Layout) -> bool:
    """Whether the header has a word that may change its subject, as `survey_completed` and `bus_pass` do."""
    item = layout.first("resource") or layout.first("item")
    own = [heading for word in (item.header.words if item else ()) for heading in word if heading in ITEMS]
    return not column.main_header.is_just(*_ABOUT_ENROLMENT, *COURSES, *own, "item", "resource", "exam", "recorded")


def _settle_flags(layout: Layout) -> None:
    """An indirect flag gives way to a direct column. If it may be bad news, it is kept and must agree with that one."""
    flags = layout.inferred("completed", "passed")
    indirect = [column for column in flags if not column.is_dates and is_indirect(column, layout)]
    has_direct = set(layout.having(*_OUTCOME_ROLES)) - set(indirect)
    for column in indirect:
        if has_direct and layout.purposes[column] == "completed":
            layout.leave_out([column], "it is about something other than the item")
        elif not has_direct and column.is_flags:
            layout.purposes[column] = Unclear("says yes or no, which may be about the item or about something else")
    for column in layout.columns:
        if layout.purposes[column] is OF_GRADE and column.count > 1 and _is_alone(column, layout):
            layout.purposes[column] = Unclear("says yes or no, which may be whether the learner passed")


def _settle_statuses(layout: Layout) -> None:
    learner, item = layout.first("learner"), layout.first("item")
    statuses = [column for column in layout.inferred("type") if not _is_alone(column, layout)]
    for column in (*statuses, *layout.inferred("active", "inactive")):
        if learner and _describes(column, learner, PEOPLE):
            layout.purposes[column] = OF_LEARNER
        elif item and column.header.only("status", "active", *COURSES) and _describes(column, item, COURSES):
            layout.leave_out([column], "it describes the item")
        elif column in statuses and not column.header.has("status") and not any(map(status_of, column.distinct)):
            layout.leave_out([column], f"it has no event types, but {column.examples()}")
        elif column in statuses and column.header.has("award") and _only_delays(column, layout):
            layout.leave_out([column], "a certificate that is still to come does not deny a completion")
        elif column in statuses and (words := _spelt_out(column, layout)):
            layout.leave_out([column], f"{words.name!r} says the same in words")
    for column in layout.inferred("completed"):
        is_degree = learner and column.header.has("award") and _is_same_for_each(column, learner)
        if is_degree and not _is_alone(column, layout):
            layout.purposes[column] = OF_LEARNER
    for column in layout.columns:
        purpose = layout.purposes[column]
        is_only_outcome = purpose is PLAN and states_outcomes(column) and _is_alone(column, layout)
        if is_only_outcome or (purpose is OTHER_STATUS and _may_hide_outcomes(column, layout)):
            layout.purposes[column] = Unclear(f"may hold outcomes, in words such as {column.examples()}")
    if stated := layout.having("type"):
        layout.leave_out(layout.inferred("progress"), f"{stated[0].name!r} says how far each learner is")


def _only_delays(certificate: Column, layout: Layout) -> bool:
    has_rival = any(states_outcomes(each) for each in layout.having("type", "grade") if each is not certificate)
    return has_rival and not any(status_of(cell) in BAD_NEWS for cell in certificate.distinct)


def _spelt_out(codes: Column, layout: Layout) -> Column | None:
    """A status in known words that has one word for each of these codes."""
    if not codes.words or all(map(status_of, codes.words)) or 2 * codes.count > len(codes.text):
        return None
    known = (each for each in layout.having("type", "grade") if each.words and all(map(status_of, each.words)))
    alike = (each for each in known if each.filled_share >= codes.filled_share and each.count == codes.count)
    return next((each for each in alike if each.depends_on(codes, slips=0)), None)


def _may_hide_outcomes(status: Column, layout: Layout) -> bool:
    """Nothing else says how the rows ended, or it tells apart rows that all have a date of completion."""
    if not _is_alone(status, layout):
        completed = [column for column in layout.having("completed") if column.is_dates]
        if status.header.has_unknown or not completed or layout.having("type", "grade", "passed"):
            return False
        return status.text.filter(completed[0].text.str.contains("[1-9]")).drop_nulls().n_unique() > 1
    learner = layout.first("learner")
    if learner and not learner.has_repeats:
        return not status.header.has_unknown and status.count > 1
    return learner is not None and not status.depends_on(learner)


def _is_same_for_each(column: Column, ids: Column) -> bool:
    """It differs between ids, and never between the several rows of one."""
    return column.count > 1 and len(ids.text) >= 1.5 * ids.count and column.depends_on(ids, slips=0)


def _describes(status: Column, ids: Column, nouns: tuple[str, ...]) -> bool:
    """A student's or a course's status may be that of an enrolment, so it must be seen to stay the same across rows."""
    can_tell = status.header.has("employee", "user") or ids.has_repeats
    return status.header.has(*nouns) and can_tell and status.depends_on(ids)


def _find_only_marks(layout: Layout) -> None:
    """A score that was set aside may be all that says who failed."""
    item = layout.first("item")
    if item is None or noun_of(item.header) == "item" or layout.having("grade", "passed"):
        return
    aside = [each for each in layout.columns if layout.purposes[each] in (OF_PART, OTHER_SCORE)]
    scores = [column for column in aside if column.header.has("grade")]
    if layout.having(*_OUTCOME_ROLES, "progress"):
        scores = [column for column in scores if len(scores) == 1 and column.header.is_just("exam", "grade")]
    if len(scores) > 1 and layout.mapping.pass_mark is not None:
        layout.purposes[scores[0]] = Unclear(f"may have the marks that decide, and so may {scores[1].name!r}")
    elif scores:
        layout.purposes[scores[0]] = "grade"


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
    learner = layout.first("learner")
    for column in layout.inferred("enrolled", "started", "ended"):
        is_of_person = column.header.has("employee", "user") and not column.header.has(*ITEMS)
        has_rival = any(each.is_dates for each in layout.having("time", *MARKERS) if each is not column)
        if learner and is_of_person and has_rival and column.depends_on(learner):
            layout.purposes[column] = OF_LEARNER
    has_outcomes = bool(layout.having(*_OUTCOME_ROLES, "progress"))
    dates = [each for each in layout.having("time", "enrolled", "started", "completed", "assigned") if each.is_dates]
    for column in () if has_outcomes else layout.inferred("ended"):
        if not dates and not layout.having("term"):
            layout.purposes[column] = "completed"
        elif column.filled_share < _NEARLY_FULL and not layout.having("withdrawn", "active"):
            layout.purposes[column] = Unclear("could be the date of completing, or of leaving")
    for column in layout.inferred("recorded"):
        is_unnamed = column.header.has_unknown and not column.header.has("recorded", "grade", "result", "exam")
        if is_unnamed and column.filled_share < _NEARLY_FULL and not any(map(states_outcomes, layout.having("type"))):
            layout.purposes[column] = Unclear("has dates in some rows only, so it may mark completing or leaving")
    if not any(each.is_dates for each in layout.having("time", "recorded", "ended", *MARKERS)):
        for column in (each for each in layout.columns if layout.purposes[each] is NO_ROLE and _is_unread_date(each)):
            layout.purposes[column] = Unclear(f"looks like a date, but {column.examples()} cannot be read as one")
        is_log = not layout.having("term", "grade", *MARKERS)  # elsewhere it may be when the class meets
        for column in (each for each in layout.inferred("clock") if is_log and each.header.is_just(*WHEN)):
            layout.purposes[column] = Unclear(f"has no day, so times such as {column.examples()} cannot be read")


def _imply_outcome(layout: Layout) -> None:
    """A file named `completions` holds completions, unless any column, even an empty one, could say otherwise."""
    name, item = layout.file_name, layout.first("item")
    could_say = ("completed", "passed", "failed", "withdrawn", "status", "result", "progress", "plan")
    if item is None or item.name == "item" or layout.having("type", "completed", "passed", "progress"):
        return
    if any(column.header.has(*could_say) for column in layout.columns) or name.has("not", "plan"):
        return
    for role in ("withdrawn", "failed", "completed"):
        if name.has(role) and name.is_just(role, "plural", "transfer", *ITEMS, *PEOPLE):
            layout.implied = MARKERS[role][0]
            return


def _is_unread_date(column: Column) -> bool:
    is_named_so = column.header.has("date") and column.header.only(*WHEN, "enrolled", "started", "recorded")
    return is_named_so and column.share(r"\d") > 0.5 and not column.is_numbers
