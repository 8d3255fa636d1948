"""Which columns could hold the item, best first."""

from collections.abc import Sequence

import polars as pl

from nextlesson.sources.columns.column import COURSES, IDS, ITEMS, Column, Header
from nextlesson.sources.columns.identifiers import can_be_ids, has_outcomes, is_persons_name
from nextlesson.sources.columns.meanings import known_share
from nextlesson.sources.columns.terms import names_terms
from nextlesson.sources.columns.vocabulary import tokens_of
from nextlesson.sources.spellings import key_of

COURSE_CODE = r"^\p{Lu}{2,5}[- _]?\d{3,4}\p{Lu}?$"
_ENOUGH_LEARNERS = _ENOUGH_ROWS = 10


def item_rank(header: Header) -> tuple[bool, int, int] | None:
    """Lower is better: by the noun, and then an id before the bare noun before a name."""
    noun = noun_of(header)
    if noun is None or not header.only(*ITEMS, *IDS, "name", *["event"] * (noun == "topic")):
        return None
    kind = next((at for at, heading in enumerate(IDS) if header.has(heading)), 4 if header.has("name") else 3)
    if kind == 3 and (header.has_unknown or noun == "task"):
        return None
    return header.has_unknown, ITEMS.index(noun), kind


def noun_of(header: Header) -> str | None:
    """The narrowest: a course module is a module, and a course section is a section."""
    if header.has("course") and header.has("class"):
        return "course"
    return next((noun for noun in ("task", "resource", "topic", *reversed(COURSES), "item") if header.has(noun)), None)


def named_items(columns: Sequence[Column], learner: Column | None) -> list[Column]:
    ranks = {column: item_rank(column.header) or item_rank(column.main_header) for column in columns}
    found = [column for column, rank in ranks.items() if rank and can_be_ids(column, "item")]
    found = [column for column in found if not (learner and _is_attribute(column, learner))]
    if len(found) < 2:
        return found
    found = sorted(found, key=lambda column: (_has_many_blanks(column), _numbers_records(column, found), ranks[column]))
    subject = next((column for column in found if noun_of(column.header) == "subject"), None)
    if subject and noun_of(found[0].header) == "course" and _is_degree(found[0], subject, learner):
        found.sort(key=lambda column: noun_of(column.header) != "subject")
    return found


def _has_many_blanks(column: Column) -> bool:
    """A row with no course may still name a resource, so courses may have more blanks than topics."""
    if is_course(column):
        return column.filled_share < 2 / 3
    return noun_of(column.header) == "topic" and column.filled_share < 0.9


def _numbers_records(column: Column, others: Sequence[Column]) -> bool:
    """`training_id` may be the id of the record: hardly any two rows share one, though many share a name."""
    names = [each for each in others if noun_of(each.header) == noun_of(column.header) and not each.header.has(*IDS)]
    if not names or not column.header.has(*IDS) or len(column.text) < _ENOUGH_ROWS:
        return False
    is_rare = 2 * column.count > len(column.text)
    return is_rare and any(name.filled_share > 0.9 and 2 * name.count < column.count for name in names)


def _is_degree(course: Column, subject: Column, learner: Column | None) -> bool:
    """A degree has many subjects, and a learner has one degree. Otherwise the subject is a kind of course."""
    if learner and course.depends_on(learner) and not subject.depends_on(learner):
        return True
    return subject.count > course.count and subject.filled_share > 0.9


def rival_item(item: Column, learner: Column, unused: Sequence[Column], has_grades: bool) -> Column | None:
    """The column to choose instead, if the item's values only number the rows, or never change for a learner."""
    if not item.header.has(*IDS, *COURSES) or len(item.text) < _ENOUGH_ROWS:
        return None
    kinds = [each for each in unused if each.header.has("type") and noun_of(each.header) == noun_of(item.header)]
    if kinds and item.header.has(*IDS) and item.numbers.diff().drop_nulls().eq(1).sum() == len(item.text) - 1:
        return kinds[0]
    codes = [each for each in unused if each.header.has(*IDS) and each.header.only(*IDS) and each.header.has_unknown]
    if codes and has_grades and len(learner.text) >= 3 * learner.count and item.depends_on(learner):
        return next((each for each in codes if not each.depends_on(learner) and each.has_repeats), None)
    return None


def is_list_of_people(item: Column, learner: Column, columns: Sequence[Column]) -> bool:
    """With one value for each person, a programme or a class may only say where they belong."""
    is_vague = noun_of(item.header) in ("class", "topic")
    has_people = any(column.header.has("personal") or is_persons_name(column) for column in columns)
    return is_vague and has_people and item.depends_on(learner, slips=0)


def _is_attribute(column: Column, learner: Column) -> bool:
    """A bare "Unit" or "Section" that never changes for a learner says where they belong."""
    is_vague = noun_of(column.header) == "topic" and len(column.header.words) == 1
    return is_vague and learner.count >= _ENOUGH_LEARNERS and column.depends_on(learner)


def is_course(column: Column) -> bool:
    return noun_of(column.header) in COURSES


def is_resource(column: Column) -> bool:
    return noun_of(column.header) in ("resource", "task") and not column.header.has_unknown


def unnamed_items(columns: Sequence[Column], learner: Column | None, file_name: Header) -> list[Column]:
    """By their values: codes such as MATH101, or else ids or names that repeat beside learners and their outcomes."""
    unnamed = [column for column in columns if column.header.only(*IDS, "title", "task") and not column.is_empty]
    repeating = [column for column in unnamed if column.has_repeats]
    codes = [column for column in repeating if column.share(COURSE_CODE) > 0.9]
    is_named_so = learner and learner.header.has("student") and file_name.has("enrolled")
    if learner is None or not (is_named_so or has_outcomes(columns)):
        return [column for column in codes if column.is_unnamed or not column.header.has_unknown]
    titles = [column for column in repeating if column.header.is_just("title") and not column.depends_on(learner)]
    ids = [column for column in repeating if column.header.has(*IDS)]
    return codes or titles or ids or [column for column in repeating if _tells_rows_apart(column, learner)]


def _tells_rows_apart(column: Column, learner: Column) -> bool:
    """Learners have several rows, and each has another of a few names here."""
    rows = len(column.text)
    if rows < _ENOUGH_ROWS or 2 * max(learner.count, column.count) > rows or column.filled_share < 1:
        return False
    if column.is_numbers or column.is_dates or column.is_flags or known_share(column) or names_terms(column):
        return False
    return pl.DataFrame({"learner": learner.text, "own": column.text}).n_unique() >= 0.95 * rows


def subject_and_number(item: Column, columns: Sequence[Column]) -> list[Column]:
    """MATH and 101 name a course together, where the same number is used in several subjects."""
    if key_of(item.name) == "item" or item.header.has("id"):
        return [item]
    prefixes = [
        column
        for column in columns
        if column.header.has("subject") or {"dept", "department", "prefix"} & {*tokens_of(column.name)}
        if column.share(r"^[\p{Lu}& ]{2,8}$") > 0.9
    ]
    numbers = [
        column
        for column in columns
        if column.header.has("course", "class", "number") and column.header.only("course", "class", "number")
        if not column.header.has_unknown and column.share(r"^\d{2,4}\p{Lu}?$") > 0.9
    ]
    for prefix, number in zip(prefixes[:1], numbers, strict=False):
        if item is prefix or (item is number and (prefix.header.has("course") or not prefix.depends_on(number))):
            return [prefix, number]
    return [item]


def title_of(item: Column, columns: Sequence[Column]) -> Column | None:
    """A name with the same noun. Beside anything but `item`, a column named Title may well be a job title."""
    noun = noun_of(item.header)
    for column in columns:
        rank = item_rank(column.header)
        if rank is None or rank[0] or noun_of(column.header) != noun or item.header.has("name"):
            continue
        if rank[2] == 4 or (rank[2] == 3 and not column.is_numbers and column.depends_on(item)):
            return column
    is_standard = key_of(item.name) in ("item", "itemid")
    return next((column for column in columns if is_standard and key_of(column.name) == "title"), None)
