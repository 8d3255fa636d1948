"""What a status word, a letter grade or a tick means."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from nextlesson.data.event_types import event_type
from nextlesson.sources.columns.column import Column, flag_of
from nextlesson.sources.columns.vocabulary import tokens_of, value_vocabulary
from nextlesson.sources.mapping import MEANINGS

_FIRST = ("deleted", "withdraw", "fail", "pass", "complete", "inactive", "suspend", "start", "not started", "active")
_LAST = ("view", "assign", "chosen", "nothing")
# Where a row says several things, the first of these counts.
WORST_FIRST = (*_FIRST, *(each for each in MEANINGS if each not in (*_FIRST, *_LAST)), *_LAST)
UNFINISHED = ("start", "not started")  # these deny a completion or a pass, which "enrolled" and "active" do not
FINISHED = ("pass", "complete")
BAD_NEWS = ("deleted", "withdraw", "fail")
_NEGATED = {"pass": "fail", "complete": "start", "start": "not started", "enrol": "inactive", "active": "inactive"}
# By role, what yes and no mean. A date means yes.
MARKERS = {
    "enrolled": ("enrol", "inactive"),
    "started": ("active", "nothing"),
    "completed": ("complete", "not started"),
    "unfinished": ("start", "nothing"),
    "passed": ("pass", "fail"),
    "failed": ("fail", "nothing"),
    "withdrawn": ("withdraw", "nothing"),
    "deleted": ("deleted", "nothing"),
    "active": ("nothing", "inactive"),
    "inactive": ("inactive", "nothing"),
    "assigned": ("assign", "nothing"),
    "optional": ("nothing", "assign"),
    "assigned_by": ("assign", "nothing"),
    "matrix": ("complete", "nothing"),
}
_PASSES_BESIDE = {"e": "f", "g": "u", "ab": "bc"}  # on other scales, E and G fail and AB is "absent"


def worst(meanings: Iterable[str]) -> str | None:
    found = set(meanings)
    return min(found - {*FINISHED} if found & {*UNFINISHED} else found, key=WORST_FIRST.index, default=None)


@lru_cache(4096)
def status_meanings(cell: str, *, is_event: bool = False) -> frozenset[str]:
    """All that a cell says, such as both `assign` and `complete`. Empty if it is unknown.

    An unknown word can change the subject, as in "quiz completed" or "login failed". So good news counts only
    where every word is known, and so does anything in a log of events.
    """
    vocabulary = value_vocabulary("status")
    if not vocabulary.whole(cell) and (kind := event_type(cell)) not in (None, "enrol"):
        return frozenset([str(kind)])
    if not any(map(str.isalnum, cell)):
        return frozenset(["nothing"] * (flag_of(cell) is None))
    if cell.endswith(".") and (word := vocabulary.abbreviated(cell) - {"not", "filler"}):
        return word
    found, has_unknown = set(), False
    for clause in [cell] if vocabulary.whole(cell) else re.split(r"[,;/(]| - ", cell):
        words = vocabulary.words(clause)
        said = {heading for word in words for heading in word} - {"not", "filler"}
        is_negated = sum(word == {"not"} for word in words) % 2
        found |= {_NEGATED.get(each, "nothing") for each in said} if is_negated else said
        has_unknown |= not all(words)
    if has_unknown and (is_event or worst(found) not in (*BAD_NEWS, *UNFINISHED, "suspend", "enrol", "assign")):
        return frozenset()
    return frozenset(found)


def status_of(cell: str) -> str | None:
    return worst(status_meanings(cell))


def letter_grade(cell: str, others: Collection[str]) -> str | None:
    """`others` are the column's cells, which show its scale."""
    letters = cell.rstrip("+-\N{MINUS SIGN}* ").casefold()
    if letters in _PASSES_BESIDE:
        return "pass" if _PASSES_BESIDE[letters] in map(str.casefold, others) else None
    return worst(value_vocabulary("grade").whole(letters)) if letters.isalpha() else None


def meanings_of(cell: str, role: str, column: Column) -> frozenset[str]:
    """What a cell that is neither a date nor a mark says, in a column with this role."""
    if role in MARKERS and (flag := flag_of(cell)) is not None and (role != "matrix" or column.is_flags):
        if not flag and role == "completed" and column.header.has("award"):
            return frozenset(["nothing"])
        return frozenset([MARKERS[role][not flag]])
    if role in ("grade", "matrix") and (grade := letter_grade(cell, column.words)):
        return frozenset([grade])
    if role == "matrix" and (flag := flag_of(cell)) is not None:
        return frozenset([MARKERS[role][not flag]])
    if role == "type" and (percent := re.fullmatch(r"(\d+)([.,]\d+)? ?%", cell)):  # progress, in place of a status
        return frozenset(["complete" if int(percent[1]) >= 100 else "start" if int(percent[1]) else "not started"])
    if cell.casefold() == "approved" and {*map(status_of, column.words)} & {"fail", *FINISHED} == {"fail"}:
        return frozenset(["pass"])  # as the opposite of a failure; elsewhere it is a request that was approved
    is_event = role == "type" and is_event_log(column)
    said = (is_event and value_vocabulary("log").whole(cell)) or status_meanings(cell, is_event=is_event)
    if role in ("method", "assigned_by"):
        said = frozenset(said & {"chosen", "assign", "nothing"}) or _method(cell)
        return frozenset(["chosen"]) if "chosen" in said else said
    if role == "grade" and said == {"suspend"}:  # in Spain, "suspendido" is a failure
        return frozenset(["fail"])
    if role == "passed" and not said:
        return frozenset(filter(None, [letter_grade(cell, column.words)]))
    return said


def _method(cell: str) -> frozenset[str]:
    said = [value_vocabulary("method").words(token)[0] for token in tokens_of(cell)]
    return (
        frozenset(["assign"]) if any("assign" in word for word in said) else said[0] if len(said) == 1 else frozenset()
    )


def is_event_log(column: Column) -> bool:
    """Whether it names kinds of event, and not the states of an enrolment."""
    return column.header.has("type", "event", "resource") and not column.header.has("status", "result", "grade")


def states_outcomes(column: Column) -> bool:
    """Whether any of its words says how an enrolment ended."""
    return any(status_of(cell) in (*BAD_NEWS, *FINISHED) for cell in column.words)


def known_share(column: Column) -> float:
    """Of its cells, those that are status words."""
    known = [cell for cell in column.words if status_meanings(cell, is_event=True)]
    return int(column.sample.is_in(known).sum()) / len(column.sample) if known else 0.0
