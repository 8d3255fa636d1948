"""A request's conditions on the catalogue's columns."""

import operator
import re
from collections.abc import Mapping

import numpy as np
import polars as pl

from nextlesson.data.arrays import Bools
from nextlesson.data.attributes import SEPARATOR
from nextlesson.data.catalogue import Catalogue
from nextlesson.errors import InputError

_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}


def matching(catalogue: Catalogue, where: Mapping[str, object]) -> Bools:
    """Every column must match: one of the values given for it, and all of the comparisons. A blank cell never does."""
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
