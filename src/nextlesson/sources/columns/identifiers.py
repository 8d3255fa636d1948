"""Which columns could hold the learner and the item, best first."""

from collections.abc import Sequence

from nextlesson.sources.columns.column import COURSES, DATE, IDS, ITEMS, PEOPLE, WHEN, Column, Header
from nextlesson.sources.columns.meanings import FINISHED, known_share, status_of
from nextlesson.sources.columns.vocabulary import tokens_of
from nextlesson.sources.spellings import key_of

COURSE_CODE = r"^\p{Lu}{2,5}[- _]?\d{3,4}\p{Lu}?$"
_ENOUGH_LEARNERS = 10
_FEW_NAMES = 300  # among more people, two are likely to share a name
_OUTCOMES = ("grade", "result", "completed", "passed", "enrolled")
_EMAIL = r"^[^@\s]+@[^@\s]+\.\w+$"


def learner_rank(header: Header) -> tuple[bool, bool, int] | None:
    """Lower is better: an id, then the bare noun, a user name, an e-mail address. None if it names no learner."""
    if header.has("plural") and header.has("id") and header.only("plural", "id"):
        return True, True, 0
    is_login = header.has("login") or (header.has("user") and header.has("name") and len(header.words) == 2)
    nouns = (*PEOPLE, "person_number", "login", "email")
    if not header.has(*nouns) or not header.only(*nouns, *IDS, *["name"] * is_login):
        return None
    kind = 3 if header.has("email") else 2 if is_login else 0 if header.has(*IDS, "person_number") else 1
    if header.has_unknown and not header.has("id", "code", "email"):
        return None
    is_weak = not header.has(*PEOPLE, "login", "email")
    return (
        header.has_unknown,
        header.has("teacher") or (is_weak and kind == 0 and len(header.words) > 1),
        kind + is_weak,
    )


def learners(columns: Sequence[Column]) -> list[tuple[tuple[int, ...], Column]]:
    """Each with its rank. People's names come last, because names repeat."""
    ranks = {column: learner_rank(column.header) or learner_rank(column.main_header) for column in columns}
    found = {column: rank for column, rank in ranks.items() if rank and _can_be_ids(column, "learner")}
    found = {column: rank for column, rank in found.items() if not _numbers_rows(column, columns)}
    if len(found) < 2:
        return [((), column) for column in found]
    ranked = [
        ((column.is_names, column.filled_share < 2 / 3, key_of(column.name) != "learner", *rank), column)
        for column, rank in found.items()
    ]
    return sorted(ranked, key=lambda each: (each[0], each[1].header.has("employee"), not each[1].header.has("user")))


def _numbers_rows(column: Column, columns: Sequence[Column]) -> bool:
    """With no noun for a person, "S.No" or "Registration No" may be the number of the row."""
    if column.header.has(*PEOPLE, "login", "email") or column.has_repeats:
        return False
    is_serial = key_of(column.name) == "sno" and bool(column.numbers.eq_missing(1).any())
    return is_serial or any(name.count < 0.8 * column.count for name in columns if is_persons_name(name))


def unnamed_learners(columns: Sequence[Column], item: Column | None) -> list[Column]:
    """By their values: e-mail addresses, or ids that are not merely the rows' numbers."""
    unnamed = [column for column in columns if column.header.only(*IDS) and not column.is_empty]
    addresses = [column for column in unnamed if column.share(_EMAIL) > 0.9]
    if addresses and (item is None or item.has_repeats):  # a catalogue has one row for each item
        return addresses
    names = [column for column in columns if is_persons_name(column)]
    is_of_people = _has_outcomes(columns) or any(column.header.has("personal", *PEOPLE) for column in columns)

    def is_of_learners(ids: Column) -> bool:
        repeats = ids.has_repeats and item is not None and not item.depends_on(ids)
        if names:
            return (repeats or is_of_people) and any(name.depends_on(ids) and ids.depends_on(name) for name in names)
        if Header(ids.sample[0]).has(*PEOPLE) and ids.share(r"\d$") > 0.9:  # student17
            return True
        return repeats and (not ids.header.has_unknown or _has_outcomes(columns))

    return [
        column
        for column in unnamed
        if (column.header.has(*IDS) and is_of_learners(column))
        or (column.is_unnamed and item and column.share(r"^\p{L}{0,3}\d+$") > 0.9 and not column.is_flags)
    ]


def _has_outcomes(columns: Sequence[Column]) -> bool:
    def is_outcome(column: Column) -> bool:
        if column.header.has(*_OUTCOMES) and column.header.only(*_OUTCOMES, *WHEN, "total", "status"):
            return True
        return known_share(column) > 0.8 and any(status_of(cell) in FINISHED for cell in column.words)

    return any(map(is_outcome, columns))


def is_persons_name(column: Column) -> bool:
    header = column.header
    is_name = header.has("name") and header.only("name", *PEOPLE) and not header.has_unknown
    return (is_name and key_of(column.name) != "title") or key_of(column.name) in ("lastname", "surname")


def usable_name(columns: Sequence[Column], item: Column | None) -> Column | None:
    """People's names, where nothing suggests that two people share one. Without `item`, the table is a matrix."""
    names = [each for each in columns if is_persons_name(each) and not each.header.has("title") and each.count]
    if len(names) != 1:
        return None
    name = names[0]
    if item and not name.header.has(*PEOPLE):  # it could be the name of anything
        is_of_item = not item.has_repeats or name.depends_on(item)
        if is_of_item or not name.is_names or not _has_outcomes(columns):
            return None
    if name.count == name.text.count():
        return name
    if item is None or name.count > _FEW_NAMES or name.header.has("personal"):
        return None
    of_person = [each for each in columns if each.header.has("personal", "other", "role") and not each.is_empty]
    return name if all(each.depends_on(name, slips=0) for each in of_person) else None


def is_list_of_people(item: Column, learner: Column, columns: Sequence[Column]) -> bool:
    """With one value for each person, a programme or a class may only say where they belong."""
    is_vague = noun_of(item.header) in ("class", "topic") and item.depends_on(learner, slips=0)
    return is_vague and any(column.header.has("personal") or is_persons_name(column) for column in columns)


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


def items(columns: Sequence[Column], learner: Column | None) -> list[Column]:
    ranks = {column: item_rank(column.header) or item_rank(column.main_header) for column in columns}
    found = [column for column, rank in ranks.items() if rank and _can_be_ids(column, "item")]
    found = [column for column in found if not (learner and _is_attribute(column, learner))]
    if len(found) < 2:
        return found
    found.sort(key=lambda column: (is_course(column) and column.filled_share < 2 / 3, ranks[column]))
    subject = next((column for column in found if noun_of(column.header) == "subject"), None)
    # Beside subjects, a course that never changes for a learner is their degree.
    is_degree = subject and learner and noun_of(found[0].header) == "course" and found[0].depends_on(learner)
    if is_degree and subject and learner and not subject.depends_on(learner):
        found.sort(key=lambda column: noun_of(column.header) != "subject")
    return found


def _is_attribute(column: Column, learner: Column) -> bool:
    """A bare "Unit" or "Section" that never changes for a learner says where they belong."""
    is_vague = noun_of(column.header) == "topic" and len(column.header.words) == 1
    return is_vague and learner.count >= _ENOUGH_LEARNERS and column.depends_on(learner)


def is_course(column: Column) -> bool:
    return noun_of(column.header) in COURSES


def is_resource(column: Column) -> bool:
    return noun_of(column.header) in ("resource", "task") and not column.header.has_unknown


def unnamed_items(columns: Sequence[Column], learner: Column | None) -> list[Column]:
    """By their values: codes such as MATH101, or else ids or titles that repeat beside learners and their outcomes."""
    unnamed = [column for column in columns if column.header.only(*IDS, "title") and not column.is_empty]
    repeating = [column for column in unnamed if column.has_repeats]
    codes = [column for column in repeating if column.share(COURSE_CODE) > 0.9]
    if learner is None or not _has_outcomes(columns):
        return [column for column in codes if column.is_unnamed or not column.header.has_unknown]
    titles = [column for column in repeating if column.header.is_just("title") and not column.depends_on(learner)]
    return codes or titles or [column for column in repeating if column.header.has(*IDS)]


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


def _can_be_ids(column: Column, standard_name: str) -> bool:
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
