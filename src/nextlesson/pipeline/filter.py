"""Stage 2: which items each learner may be offered. It comes before the cut to k, so lists stay full."""

import operator
import re
from collections.abc import Mapping

import numpy as np
import polars as pl

from nextlesson.data.arrays import Bools
from nextlesson.data.attributes import SEPARATOR
from nextlesson.data.catalogue import Catalogue
from nextlesson.errors import InputError
from nextlesson.forking import require_polars_threads
from nextlesson.pipeline.catalogue_index import CatalogueIndex
from nextlesson.pipeline.learners import LearnerBatch
from nextlesson.pipeline.request import Request

_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}


def eligible_items(index: CatalogueIndex, learners: LearnerBatch, request: Request) -> Bools:
    """By learner and item, or a single row that holds for all the learners."""
    is_out = (request.unavailable if request.excluded is None else request.unavailable | request.excluded)[None]
    if not index.rules.is_open:
        is_out = is_out | index.rules.locked(learners)
    if any(each.dismissed for each in learners.preferences):
        is_out = is_out | dismissed_items(index, learners)
    if learners.allowed_items is not None:
        is_other = np.ones((len(learners), len(index.catalogue) + 1), np.bool_)  # the last column takes the padding
        np.put_along_axis(is_other, learners.allowed_items, False, axis=1)
        is_out = is_out | is_other[:, index.courses.of_item]
    return ~is_out


def dismissed_items(index: CatalogueIndex, learners: LearnerBatch) -> Bools:
    """Dismissing one run dismisses the course."""
    is_dismissed, numbers = np.zeros((len(learners), len(index.catalogue)), np.bool_), index.catalogue.numbers
    for row, own in enumerate(learners.preferences):
        runs = [run for item in own.dismissed if item in numbers for run in index.courses.runs_of(numbers[item])]
        is_dismissed[row, runs] = True
    return is_dismissed


def matching(catalogue: Catalogue, where: Mapping[str, object]) -> Bools:
    """Every column must match: one of the values given for it, and all of the comparisons. A blank cell never does."""
    require_polars_threads()
    is_match = np.ones(len(catalogue), np.bool_)
    for name, wanted in where.items():
        if (column := str(name).strip().casefold()) not in catalogue.table.columns:
            known = ", ".join(catalogue.feature_columns) or "none"
            raise InputError(f"The catalogue has no column {name!r} to filter on. Its columns are: {known}.")
        cells, values = catalogue.column(column), []
        for text in map(str, wanted if isinstance(wanted, list | tuple | set) else [wanted]):
            if found := re.fullmatch(r"\s*([<>]=?)(.*)", text):
                is_match &= _COMPARISONS[found[1]](
                    _numbers(cells, name), _numbers(pl.Series([found[2].strip()]), name)[0]
                )
            else:
                values += [each.strip().lower() for each in text.split(SEPARATOR)]
        if values or (isinstance(wanted, list | tuple | set) and not wanted):
            tag, numbers = (
                pl.element().str.strip_chars(),
                pl.Series(values, dtype=pl.String).cast(pl.Float64, strict=False),
            )
            is_wanted = tag.is_in(values) | tag.cast(pl.Float64, strict=False).is_in(numbers.drop_nulls().implode())
            is_match &= (
                cells.str.to_lowercase()
                .str.split(SEPARATOR)
                .list.eval(is_wanted)
                .list.any()
                .fill_null(False)
                .to_numpy()
            )
    return is_match


def _numbers(cells: pl.Series, name: str) -> np.ndarray:
    numbers = cells.cast(pl.Float64, strict=False)
    if (is_text := cells.is_not_null() & numbers.is_null()).any():
        raise InputError(f"Cannot compare {name!r} by size: {cells.filter(is_text)[0]!r} is not a number.")
    return numbers.to_numpy()
