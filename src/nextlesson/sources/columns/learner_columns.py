"""Which columns could hold the learner, best first."""

from collections.abc import Sequence

from nextlesson.sources.columns.column import IDS, PEOPLE, Column, Header
from nextlesson.sources.columns.identifiers import can_be_ids, has_outcomes, is_persons_name
from nextlesson.sources.spellings import key_of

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


def named_learners(columns: Sequence[Column]) -> list[tuple[tuple[int, ...], Column]]:
    """Each with its rank. People's names come last, because names repeat."""
    ranks = {column: learner_rank(column.header) or learner_rank(column.main_header) for column in columns}
    found = {column: rank for column, rank in ranks.items() if rank and can_be_ids(column, "learner")}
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
    is_of_people = has_outcomes(columns) or any(column.header.has("personal", *PEOPLE) for column in columns)

    def is_of_learners(ids: Column) -> bool:
        repeats = ids.has_repeats and item is not None and not item.depends_on(ids)
        repeats = repeats and not (item and item.has_repeats and ids.depends_on(item))  # that describes the item
        if names:
            return (repeats or is_of_people) and any(name.depends_on(ids) and ids.depends_on(name) for name in names)
        if Header(ids.sample[0]).has(*PEOPLE) and ids.share(r"\d$") > 0.9:  # student17
            return True
        return repeats and (not ids.header.has_unknown or has_outcomes(columns))

    return [
        column
        for column in unnamed
        if (column.header.has(*IDS) and is_of_learners(column))
        or (column.is_unnamed and item and column.share(r"^\p{L}{0,3}\d+$") > 0.9 and not column.is_flags)
    ]


def usable_name(columns: Sequence[Column], file_name: Header) -> Column | None:
    """In a matrix, names serve as ids if none repeats: each row is then one person."""
    names = [each for each in columns if is_persons_name(each) and not each.header.has("title") and each.count]
    if len(names) != 1 or names[0].count < names[0].text.count():
        return None
    headers = [file_name, *(column.header for column in columns)]
    # A bare "Name" could be that of anything.
    is_of_people = any(each.has(*PEOPLE, "personal", "role", "discipline", "class") for each in headers)
    is_of_training = any(each.has("course", "other") for each in headers) and names[0].is_names
    return names[0] if is_of_people or is_of_training else None
