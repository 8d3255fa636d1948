"""Academic terms, such as "Fall 2019", "2023J", or a year beside a semester."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import polars as pl

from nextlesson.sources.columns.column import Column
from nextlesson.sources.columns.vocabulary import NOT, season_vocabulary, tokens_of, value_vocabulary

_MAX_TERMS, _AUTUMN = 2_000, 8
_YEAR = re.compile(r"(?<!\d)((?:19|20)\d\d)(\d{1,2})?(?!\d)")
_NUMBERED = re.compile(r"(?:20)?([0-3]\d)[- ]?[stST]([0-4])")
_SPAN = re.compile(r"(?<!\d)((?:19|20)?\d\d) ?[-/\N{EN DASH}_]? ?((?:19|20)?\d\d)(?!\d)")


class Term(NamedTuple):
    year: int | None
    is_academic_year: bool  # such as 2019/20, which starts in the autumn
    month: int | None
    numbers: tuple[int, ...]


def is_term(column: Column) -> bool:
    terms = {cell: _parse(cell) for cell in column.sample.unique()}
    needs_year = column.header.has("date")  # as in 2025-03
    readable = [cell for cell, term in terms.items() if term.year or (not needs_year and (term.month or term.numbers))]
    return bool(2 * column.sample.is_in(readable).sum() > len(column.sample)) and column.count <= _MAX_TERMS


def names_terms(column: Column) -> bool:
    """Whether the values alone show it: each is a season and a year, or is written as 2019S1 is."""

    def is_plain(cell: str) -> bool:
        is_season = len(tokens_of(cell)) <= 3 and _parse(cell).month and _YEAR.search(cell)
        return bool(is_season or _NUMBERED.fullmatch(cell))

    return bool(column.words) and all(map(is_plain, column.words))


def best_terms(columns: Sequence[Column]) -> list[Column]:
    """One that names the season and the year says it all. A code beside it may count years in another way."""
    for column in columns:
        if all(term.year and term.month for term in map(_parse, column.sample.unique())):
            return [column]
    return [column for column in columns if not column.header.has_unknown] or list(columns)


def read_terms(columns: Sequence[Column]) -> tuple[pl.Series | None, pl.Series | None]:
    """Each row's term as the Unix time of its rough start. Terms with no year give only a rank, which comes second."""
    years_first = sorted(columns, key=lambda column: not column.header.has("year"))
    text = pl.select(pl.concat_str([pl.lit(column.text) for column in years_first], separator=" | ", ignore_nulls=True))
    cells = text.to_series()
    terms = {cell: _parse(cell) for cell in cells.unique()}
    highest = max((term.numbers[0] for term in terms.values() if term.year and term.numbers), default=1)
    if starts := {cell: _start(term, term.year, highest) for cell, term in terms.items() if term.year}:
        return cells.replace_strict(starts, default=None, return_dtype=pl.Float64), None
    # A season with no year may be of a calendar year or of an academic one, so it gives no order.
    ordered = sorted({term.numbers for term in terms.values() if term.numbers})
    ranks = {cell: ordered.index(term.numbers) for cell, term in terms.items() if term.numbers}
    return None, cells.replace_strict(ranks, default=None, return_dtype=pl.Float64) if ranks else None


def _parse(cell: str) -> Term:
    months = [int(min(word)) for word in season_vocabulary().words(cell) if word and word != NOT]
    if coded := re.fullmatch(r"((?:19|20)\d\d)([A-L])", cell):  # the letter is the month
        return Term(int(coded[1]), False, ord(coded[2]) - ord("A") + 1, ())
    if coded := _NUMBERED.fullmatch(cell):
        return Term(2000 + int(coded[1]), False, None, (int(coded[2]),))
    span = next((each for each in _SPAN.finditer(cell) if _is_span(each, bool(months))), None)
    found = span or _YEAR.search(cell) or (re.search(r"(?<!\d)(\d\d)()(?!\d)", cell) if months else None)
    rest = cell if found is None else f"{cell[: found.start()]} {'' if span else found[2] or ''} {cell[found.end() :]}"
    spelt = (min(value_vocabulary("ordinal").whole(token), default=token) for token in tokens_of(rest))
    numbers = tuple(int(token) for token in spelt if token.isdecimal())
    year = found and int(found[1])
    return Term(year and year + 2000 * (year < 100), span is not None, months[0] if months else None, numbers)


def _is_span(match: re.Match[str], has_season: bool) -> bool:
    """2019/20 and 2019-2020. Run together, as in 201920, the last digits are taken for a term's code."""
    is_parted = not match[0].isdecimal() or len(match[0]) == 8 or (has_season and not _YEAR.fullmatch(match[0]))
    return is_parted and (int(match[2]) - int(match[1])) % 100 == 1


def _start(term: Term, year: int, highest: int) -> float:
    """Numbered terms are spread evenly over their year: `highest` is the largest number that any has."""
    first_month = _AUTUMN + 1 if term.is_academic_year else 1
    if term.month:
        months = term.month - 1 + 12 * (term.is_academic_year and term.month < _AUTUMN)
    else:
        steps = next(count for count in (4, 12, 100, highest + 1) if highest <= count)
        months = first_month - 1 + (12 * max(0, term.numbers[0] - 1) // steps if term.numbers else 0)
    day = 1 + (term.numbers[0] % 100 // 4 if term.numbers and highest > 12 else 0)
    return datetime(year + months // 12, months % 12 + 1, day, tzinfo=UTC).timestamp()
