"""Ids and cells as a caller gives them, turned into the text that the tables hold."""

import math
from collections.abc import Iterable
from decimal import Decimal
from numbers import Integral
from uuid import UUID

import numpy as np

from nextlesson.data.attributes import SEPARATOR
from nextlesson.errors import InputError

Id = str | int


def as_id(value: object, role: str) -> str:
    """As a frame's cell would be read. `role` is the argument's name."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return as_id(value[()], role)
    if isinstance(value, float | np.floating) and abs(value) >= 2 ** (np.finfo(type(value)).nmant + 1):
        raise InputError(f"{role} has the id {value}, which is too long for a float to hold. Give it as text.")
    is_number = isinstance(value, Integral | float | np.floating | Decimal) and not isinstance(value, bool)
    if (is_number and not _is_missing(value)) or isinstance(value, UUID):
        return _text(value)
    found = f"a {type(value).__name__}" if isinstance(value, Iterable) else repr(value)[:80]
    raise InputError(f"{role} has {found} where one id belongs. An id is text or a number.")


def as_ids(ids: Iterable[Id], role: str) -> list[str]:
    """From any collection of ids, or from a frame or array with one column."""
    shape = getattr(ids, "shape", None)
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable) or shape == ():
        advice = f"Write [{ids!r}]." if isinstance(ids, Id) else f"It was given a {type(ids).__name__}."
        raise InputError(f"{role} takes a list of ids. {advice}")
    if shape is not None and len(shape) > 1:
        if shape[1:] != (1,):
            raise InputError(f"{role} takes one column of ids, and was given {shape[1]}. Select the one that has them.")
        ids = np.asarray(ids)[:, 0]
    return [as_id(each, role) for each in ids]


def cells_of(value: object) -> list[str]:
    """The text of one value, or of each in a collection."""
    if hasattr(value, "shape"):
        value = np.asarray(value).flat
    values = value if isinstance(value, Iterable) and not isinstance(value, str | bytes | dict) else [value]
    return ["" if _is_missing(each) else _text(each) for each in values]


def cell_of(value: object) -> str:
    return SEPARATOR.join(cells_of(value))


def _is_missing(value: object) -> bool:
    return value is None or (isinstance(value, float | np.floating | Decimal) and math.isnan(value))


def _text(value: object) -> str:
    return str(int(value) if isinstance(value, float | np.floating) and value.is_integer() else value).strip()
