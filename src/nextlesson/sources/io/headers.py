"""Finding the header among a file's first rows."""

import re
from collections.abc import Sequence

from nextlesson.errors import InputError
from nextlesson.sources.io.tables import FENCE
from nextlesson.sources.spellings import KNOWN_KEYS, key_of

ROWS_SEARCHED = 40
Cells = Sequence[str | None]


def find_header(name: str, rows: Sequence[Cells]) -> tuple[int, list[str]]:
    """How many rows come before the data, and a distinct name for each column."""
    filled = [[cell.strip() for cell in row if cell and cell.strip() and not cell.startswith(FENCE)] for row in rows]
    if not any(filled):
        raise InputError(f"{name} is empty. Export it again.")
    if all(re.fullmatch(r"\d+ \d+ [\d.]+ \d{9,}", " ".join(cells)) for cells in filled if cells):
        return 0, ["userId", "movieId", "rating", "timestamp"]  # MovieLens' u.data and ratings.dat

    # A title has fewer cells than the table, and a line such as "Course:, Excel" has fewer known names.
    widths = sorted(len(cells) for cells in filled if cells)
    wide = [at for at, cells in enumerate(filled) if cells and len(cells) >= min(2, widths[len(widths) // 2])]
    known = {at: len({key_of(cell) for cell in filled[at] if not cell.endswith(":")} & KNOWN_KEYS) for at in wide}
    full = next(at for at in wide if len(filled[at]) >= widths[len(widths) // 2])
    header = max((at for at in wide if at <= full), key=lambda at: (known[at], at))

    return header + 1, distinct_names(name, rows[header])


def distinct_names(name: str, header: Cells) -> list[str]:
    """A name that repeats gets its column's number, unless it is a known one: then it is unclear which is meant."""
    names = [(cell or "").strip() or f"column {at}" for at, cell in enumerate(header, 1)]
    distinct: dict[str, None] = {}
    for at, each in enumerate(names, 1):
        if each in distinct and key_of(each) in KNOWN_KEYS:
            raise InputError(f"{name} has two columns named {each!r}. Rename or remove one.")
        while each in distinct:
            each = f"{each} {at}"
        distinct[each] = None
    return list(distinct)
