"""Checking that a table's columns agree. The worst news wins, so one misread column could turn every row bad."""

from collections.abc import Mapping
from itertools import permutations

import polars as pl

from nextlesson.sources.columns.column import Column
from nextlesson.sources.columns.layout import Layout
from nextlesson.sources.columns.meanings import BAD_NEWS, FINISHED, MARKERS
from nextlesson.sources.columns.rivals import is_indirect

_ENOUGH_ROWS = 10
_NEARLY_ALL = 0.9


def check_agreement(said: Mapping[Column, pl.Series], layout: Layout) -> None:
    """`said` has each column's meaning in each row. A column whose role a person chose is trusted."""
    for column in layout.inferred("passed"):
        if column.is_flags and len(said[column]) >= _ENOUGH_ROWS and said[column].eq_missing("fail").all():
            raise layout.question(column, "would make every row a failure. Give it a role, or leave it out")
    for column, other in permutations(said, 2):
        if column not in layout.given and _contradicts(column, said[column], said[other], layout):
            text = f"has bad news in rows that {other.name!r} says are done"
            text += ", so it may be a deadline" * column.is_dates
            raise layout.question(column, f"{text}. Give it a role, or leave it out")


def _contradicts(column: Column, own: pl.Series, others: pl.Series, layout: Layout) -> bool:
    """A few rows may differ, unless the header leaves room for doubt. A completed course may well be failed."""
    if layout.purposes[column] in MARKERS and not column.is_dates and is_indirect(column, layout):
        return bool((own.is_in(BAD_NEWS) & others.is_in(FINISHED)).any())
    if layout.purposes[column] == "passed" and column.is_flags:
        denied = own.filter(others == "pass") == "fail"
        return bool(denied.sum() > max(1, len(denied) / 2))
    for bad, good in ((["fail"], ["pass"]), (["withdraw", "deleted"], FINISHED)):
        of_done = own.filter(others.is_in(good))
        if len(of_done) >= _ENOUGH_ROWS and of_done.is_in(bad).sum() > _NEARLY_ALL * len(of_done):
            return True
    return False
