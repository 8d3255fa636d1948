"""What the search for the learner's column and for the item's have in common."""

from collections.abc import Sequence

from nextlesson.sources.columns.column import DATE, IDS, PEOPLE, WHEN, Column
from nextlesson.sources.columns.meanings import FINISHED, known_share, status_of
from nextlesson.sources.spellings import key_of

_OUTCOMES = ("grade", "result", "completed", "passed", "enrolled")


def can_be_ids(column: Column, standard_name: str) -> bool:
    """A header such as "Fire Training" may stand over dates or ticks, and "Activity" over event types."""
    if key_of(column.name) == standard_name or column.table.frame.is_empty():
        return True
    if not column.table.frame[column.name].count() or (column.is_empty and column.is_readable):
        return False
    if column.header.has(*IDS):
        return True
    is_yes_or_no = column.is_flags and any(len(cell) > 1 or cell in "xX" for cell in column.words)
    if column.header.has_unknown and column.is_numbers:
        return False
    return not (
        column.share(DATE) > 0.5
        or is_yes_or_no
        or column.share(r"^\d+[.,]\d*[1-9]$") > 0.2
        or known_share(column) > 0.8
    )


def has_outcomes(columns: Sequence[Column]) -> bool:
    def is_outcome(column: Column) -> bool:
        if column.header.has(*_OUTCOMES) and column.header.only(*_OUTCOMES, *WHEN, "total", "status"):
            return True
        return known_share(column) > 0.8 and any(status_of(cell) in FINISHED for cell in column.words)

    return any(map(is_outcome, columns))


def is_persons_name(column: Column) -> bool:
    header = column.header
    is_name = header.has("name") and header.only("name", *PEOPLE) and not header.has_unknown
    return (is_name and key_of(column.name) != "title") or key_of(column.name) in ("lastname", "surname")
