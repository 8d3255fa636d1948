"""The role of a column that holds neither the learner nor the item: by its header, checked against its values."""

from nextlesson.sources.columns.column import COURSES, IDS, ITEMS, PEOPLE, WHEN, Column, Header
from nextlesson.sources.columns.layout import Purpose, Unclear, Unused
from nextlesson.sources.columns.meanings import (
    BAD_NEWS,
    is_event_log,
    known_share,
    letter_grade,
    meanings_of,
    states_outcomes,
    status_of,
)
from nextlesson.sources.columns.terms import is_term, names_terms
from nextlesson.sources.spellings import key_of

NO_ROLE, EMPTY = Unused("neither its name nor its values suggest a role"), Unused("it is empty")
OF_LEARNER, OF_PART = Unused("it describes the learner"), Unused("it is about a part of the item")
OF_GRADE = Unused("it says yes or no about a grade, and is not one")
OTHER_SCORE = Unused("it is a score of something other than the item")
PLAN = Unused("it is a plan, a deadline or a forecast")
OTHER_STATUS = Unused("it is a status, but has no outcome that is known")
_TYPE_NAMES = ("type", "eventtype", "event", "action", "verb")
_ASIDE = {
    "personal": OF_LEARNER,
    "plan": PLAN,
    "permission": Unused("it says what is allowed, not what happened"),
    "earlier": Unused("it is about something that came before"),
    "money": Unused("it is about payment"),
    "transfer": Unused("it is about how the data was sent"),
    "summary": Unused("it is a count, an average or a duration"),
    "correct": Unused("an answer to one question is no outcome of the item"),
}
_OUTCOME_MARKERS = ("deleted", "withdrawn", "failed", "passed", "completed")
_MARKERS = (*_OUTCOME_MARKERS, "inactive", "active", "assigned", "mandatory")
_MARKERS_AND_STAGES = (*_MARKERS, "optional", "started", "ended", "enrolled")
_NEGATED = {
    "enrolled": "withdrawn",
    "active": "inactive",
    "passed": "failed",
    "completed": "unfinished",
    "mandatory": "optional",
}
_GENERAL_TIME = (*WHEN, "event", "result", "grade", "status", "rating", *ITEMS)


def purpose_of(column: Column, has_parts: bool) -> Purpose:
    """`has_parts` is whether the table's rows are about resources, rather than whole courses."""
    header = column.header
    if not column.is_readable:
        return Unused("it holds neither text nor numbers")
    if column.is_empty and not column.table.frame.is_empty():
        return EMPTY
    if header.is_just("weight"):
        return Unused("an event's weight comes from its type, and rows have no weights of their own")
    if column.is_date_lists:
        why = "has several dates in one cell"
        return Unclear(why) if header.has(*_OUTCOME_MARKERS) and not header.has("plan") else Unused(f"it {why}")
    if aside := _aside(column):
        return aside
    if header.has("threshold") and header.only("threshold", "grade", "passed", "percent") and column.is_numbers:
        return "pass_mark"
    if header.has("mandatory") and header.has("grade") and header.is_just("mandatory", "grade") and column.is_numbers:
        return "pass_mark"
    is_of_part = not has_parts and header.has("task", "plural", "resource") and not header.has("total", "assigned")
    found = _plain_purpose(column) or _marker(column) or _time(column) or _outcome(column) or _by_values(column)
    return OF_PART if is_of_part and _is_about_part(column, found) else found


def _aside(column: Column) -> Unused | None:
    """One word can show that a column is about something else. But words and letters are no count or average."""
    for word in column.header.words:
        if word == {"summary"} and (states_outcomes(column) or _is_letter_grades(column)):
            continue
        if len(word) == 1 and (why := _ASIDE.get(min(word))):
            return why
    return None


def _is_about_part(column: Column, found: Purpose) -> bool:
    """A quiz's mark or a count of lessons, as opposed to an exam's result or an activity's type."""
    if found == "grade":
        return column.is_numbers
    return column.header.has("plural") and (found in ("completed", "passed", "failed") or isinstance(found, Unclear))


def _plain_purpose(column: Column) -> Purpose | None:
    header, key = column.header, key_of(column.name)
    if key in ("id", "eventid"):
        return "id"
    if header.has("url") and header.only("url", "item", "course") and not header.has_unknown:
        return "url"
    if header.has("rating") and header.is_just("rating", "grade", "comment", "course", *PEOPLE) and key != "rate":
        is_rating = column.is_numbers or column.is_empty
        return "rating" if is_rating else Unused(f"ratings must be numbers, and it has {column.examples()}")
    if header.has("role", "type") and header.only("role", "type", "name", "enrolled", "course", *PEOPLE):
        if _has_students(column) and (header.has("role") or any(map(is_staff, column.words))):
            return "role"
        if header.has("role"):
            return Unused("it names no students, so it is taken for a job title")
    if header.has("enrolled", "assigned") and not column.is_dates:
        if header.has("by"):
            return "assigned_by"
        if header.has("method", "type") and any(meanings_of(cell, "method", column) for cell in column.words):
            return "type" if states_outcomes(column) else "method"
    return None


def _has_students(column: Column) -> bool:
    return any(Header(cell).has("student") and Header(cell).only("student", "enrolled") for cell in column.words)


def is_staff(cell: str) -> bool:
    role = Header(cell)
    return role.has("teacher") and not role.has("student")


def _marker(column: Column) -> Purpose | None:
    """A date or a tick that marks a stage of the enrolment."""
    header = column.header
    role = next((heading for heading in _MARKERS_AND_STAGES if header.has(heading)), None)
    if role is None or header.has(*IDS, "by", "url", "name", "teacher", "type", "method") or column.is_clock:
        return None
    if header.has("not") and (role := _NEGATED.get(role)) is None:
        return None
    if header.has("other"):
        return None if states_outcomes(column) else Unused("it is about something other than the enrolment")
    if role in _OUTCOME_MARKERS and (header.has("plan") or (header.has("mandatory") and not header.has(*ITEMS))):
        return PLAN  # a required completion date, as opposed to the date when required training was completed
    if role == "completed" and header.has("grade") and not column.is_dates:
        return None  # a grade that was earned or awarded
    if role == "active" and column.is_dates:
        return "recorded"
    if column.is_dates or (column.is_flags and role != "ended"):
        if role in ("enrolled", "started") and column.is_flags and (header.has_unknown or header.has("status")):
            return None
        return "assigned" if role == "mandatory" else role
    if header.has("status", "result", "grade", "progress", "percent", "term", "year", "total", "ended"):
        return None
    if column.is_numbers:
        if header.has("date") and role in ("withdrawn", "deleted", "completed", "enrolled", "started"):
            return role  # days from the start of a term
        if role == "completed" and header.is_just("completed") and column.numbers.max() in (1, 100):
            return "progress"
        is_outcome = role in _OUTCOME_MARKERS and header.is_just(role, *COURSES)
        why = f"looks like an outcome, but has numbers such as {column.examples()}"
        return Unclear(why) if is_outcome else Unused("it holds a count or a duration")
    is_attribute = header.has_unknown and column.filled_share == 1  # a cancellation policy, and not a reason
    if (is_attribute or role in ("enrolled", "started", "assigned", "optional")) and not known_share(column):
        return None
    return "assigned" if role == "mandatory" else role


def _time(column: Column) -> Purpose | None:
    header = column.header
    if column.is_clock:
        return "clock" if header.has("time", "started") else Unused("it holds a duration or a time of day")
    if column.is_dates:
        if header.has("other", "teacher") or (header.has(*PEOPLE) and not header.has(*ITEMS, "event")):
            return Unused("it is the date of something other than the event")
        return "time" if header.is_just(*_GENERAL_TIME) else "recorded"
    if header.has("term", "year", "date") and header.only(
        "term", "year", "date", *IDS, "name", "comment", "enrolled", *COURSES
    ):
        if is_term(column):
            return "term"
        if not header.has("date"):
            return Unused(f"no order can be read from terms such as {column.examples()}")
    if header.has("date", "time") and header.is_just(*WHEN, "event"):
        return "time"  # numbers that give only an order, or dates that cannot be read
    return None


def _outcome(column: Column) -> Purpose | None:
    header = column.header
    if header.has("other", "teacher", "reason", "method", "weight", "date", "time", "by"):
        return None
    if header.has("term", "year") and not (header.has("grade", "result") and _is_letter_grades(column, fewest=1)):
        return None
    is_percent = header.has("progress") or (header.has("completed") and header.has("percent"))
    if is_percent and column.is_numbers and not header.has_unknown:
        return "progress"
    if header.is_just("percent") and column.is_numbers and key_of(column.name) not in ("rate", "ratio"):
        return "grade"
    if header.has("grade", "result") and not header.has("status"):
        return None if header.has("type") else _grade(column)
    return _status(column) if header.has("status", "type", "event") else None


def _grade(column: Column) -> Purpose | None:
    header = column.header
    if header.has("comment") and not (column.is_numbers or _is_letter_grades(column) or known_share(column) > 0.8):
        return Unused("it is free text")
    if header.has("opinion"):
        return Unused("it is the learner's opinion, and not their mark")
    if column.is_numbers and column.count == 1 and column.numbers.max() == 0 and not header.has("result"):
        return Unused("every mark is 0, so none has been given")
    if header.has("id", "name") and not known_share(column):
        return None
    if header.has_unknown and column.is_numbers and not header.has("total"):
        return OTHER_SCORE
    if header.has_unknown and not column.is_numbers and not column.words:
        return None
    is_lettered = all(letter_grade(cell, column.words) for cell in column.words)
    if not column.is_flags or is_lettered or (column.is_numbers and not header.has("result")):
        return "grade"
    # Yes or no is a result, but it is not a grade: `is_final_grade` only says something about one.
    return "passed" if header.has("result") or len(header.words) == 1 else OF_GRADE


def _status(column: Column) -> Purpose | None:
    header = column.header
    if header.has("id", "percent") and not states_outcomes(column):
        return OTHER_STATUS if header.is_just("status", "id", "enrolled", "completed") else None
    if is_event_log(column) and key_of(column.name) in _TYPE_NAMES:
        return "type"
    has_known = any(meanings_of(cell, "type", column) - {"nothing"} for cell in column.words or column.sample.unique())
    if is_event_log(column):
        return "type" if has_known and header.is_just("type", "event", "name") else None
    if not has_known and header.has(*PEOPLE):
        return OF_LEARNER
    if not has_known and header.is_just("place"):  # a state may be Ohio
        return NO_ROLE
    if not has_known and column.count == 1 and column.is_numbers:
        return Unused("it has the same code in every row")
    if header.has("award") or (header.has_unknown and not header.has("enrolled", "completed", *ITEMS)):
        return "type" if states_outcomes(column) else OTHER_STATUS
    return "type"


def _by_values(column: Column) -> Purpose:
    """Status words and letter grades are outcomes under any header."""
    header = column.header
    if header.has("reason", "email", "opinion") or column.is_flags or column.is_numbers:
        return NO_ROLE
    is_lettered = _is_letter_grades(column) and any(cell == "F" or cell[-1] in "+-" for cell in column.words)
    if is_lettered and (header.only() or header.has("grade", "result")):
        return "grade"
    if header.has("teacher"):
        return NO_ROLE
    if header.has("name", "comment"):  # free text, unless it is nothing but outcomes
        return "type" if known_share(column) > 0.8 and states_outcomes(column) else NO_ROLE
    said = {status_of(cell) for cell in column.words}
    if header.has("other", *PEOPLE) and not header.has("result", "grade") and said.isdisjoint(BAD_NEWS):
        return NO_ROLE  # a level or a kind of student may be "Certified"
    if known_share(column) > 0.8 and said - {None, "nothing", "active", "inactive", "enrol"}:
        return "type"
    if header.only() and names_terms(column):
        return "term"
    if column.is_unnamed and _has_students(column):
        return "role"
    if known_share(column) and not header.has(*ITEMS):
        bad = [cell for cell in column.words if status_of(cell) in BAD_NEWS and len(cell.split()) < 3]
        if bad:
            return Unclear(f"may hold outcomes, such as {bad[0]!r}, among words that are not known")
    return NO_ROLE


def _is_letter_grades(column: Column, fewest: int = 3) -> bool:
    return len(column.words) >= fewest and all(letter_grade(cell, column.words) for cell in column.words)
