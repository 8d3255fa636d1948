"""Items by what an administrator types, and long tables a page at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

import polars as pl
from fastapi import Form, HTTPException, Query

from nextlesson.data.catalogue import Catalogue
from nextlesson.service.console.session import PAGE_ROWS
from nextlesson.service.http.schemas import Id

T = TypeVar("T")
MAX_OFFERED_TITLES = 2_000
Words = Annotated[str, Query(max_length=2_000, pattern=r"^[^\x00]*$")]
FormId = Annotated[Id, Form()]
PageNumber = Annotated[int, Query(ge=1)]


@dataclass(frozen=True)
class Paged(Generic[T]):
    rows: Sequence[T]
    number: int
    last: int
    total: int


def paged(rows: Sequence[T], number: int, size: int = PAGE_ROWS) -> Paged[T]:
    last = max(1, -(-len(rows) // size))
    number = min(number, last)
    return Paged(rows[(number - 1) * size : number * size], number, last, len(rows))


def matching_items(catalogue: Catalogue, words: str) -> list[int]:
    """Those whose title or id holds every word."""
    text = (catalogue.titles + " " + catalogue.ids).str.to_lowercase()
    found = [text.str.contains(word, literal=True) for word in words.lower().split()[:20]]
    return (
        pl.select(pl.all_horizontal(found)).to_series().arg_true().to_list() if found else list(range(len(catalogue)))
    )


def items_meant(catalogue: Catalogue, typed: str) -> list[int]:
    """An id or a whole title settles it."""
    if (typed := typed.strip()) in catalogue.numbers:
        return [catalogue.numbers[typed]]
    return (catalogue.titles == typed).arg_true().to_list() or matching_items(catalogue, typed)


def offered_titles(catalogue: Catalogue) -> list[str]:
    """For a field's drop-down, unless the catalogue is too large for one."""
    return catalogue.titles.unique().sort().to_list() if len(catalogue) <= MAX_OFFERED_TITLES else []


def item_number(catalogue: Catalogue, item: str) -> int:
    if item not in catalogue.numbers:
        raise HTTPException(404, "There is no such item.")
    return catalogue.numbers[item]
