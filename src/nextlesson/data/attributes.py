"""Learners' attributes: which columns may be used, what kind each is, and their values as arrays."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
import polars as pl

from nextlesson.data.arrays import Floats, Ints, Rows
from nextlesson.data.attribute_words import is_work_or_study
from nextlesson.errors import InputError

AttributeRows = pl.DataFrame | Sequence[Mapping[str, str | None]]  # mappings are quicker for a few learners
SEPARATOR = "|"
MAX_VALUES_PER_CELL = 16
MIN_LEARNERS_PER_VALUE = 5  # a rarer value could lift no item, and would point to its holders
EMPTY, IDENTIFYING, TURNED_OFF = "empty", "identifies a person", "turned off"
NOT_RECOGNISED, NEARLY_UNIQUE = "not recognised as being about work or study", "nearly unique"
OPTIONAL = (NOT_RECOGNISED, NEARLY_UNIQUE, TURNED_OFF)  # the reasons that turning a column on removes
MAX_CODES = 20  # whole numbers with no more distinct values than this are read as categories

_IDENTIFYING = re.compile(
    r"^(name|nom|nombre|nome|first|last|ip|login|initials)$"
    # Columns that name someone else: a learner's manager, or a course's teacher.
    r"|^(line |direct )?(manager|supervisor|mentor|coach|tutor|trainer|instructor|teacher|author|owner|contact)s?$"
    r"|(reports to|(created|approved|modified) by)$"
    r"|(^| )((first|last|full|given|family|middle|user|nick|display|alternate|preferred|legal|sortable|learner|student"
    r"|employee|manager|supervisor|instructor|teacher|trainer|author|vor|nach) ?name|surname|forename|prénom|apellidos?"
    r"|sobrenome|e ?mail|(tele)?phone\d?|mobile|address|street|(last|first) ?ip|ssn|passport|password|id ?number)( |$)"
)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_CODE = re.compile(r"(id|codes?|zip)$")


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: Literal["category", "categories", "number"]
    values: Sequence[str] = ()
    width: int = 1  # the most values that one learner has
    mean: float = 0.0
    spread: float = 1.0


@dataclass(frozen=True)
class AttributeValues:
    """A row per learner. `tokens` numbers the values of all the categories in one range, padded with -1."""

    tokens: Ints
    numbers: Floats  # standardised; NaN where missing

    def __getitem__(self, rows: Rows) -> "AttributeValues":
        return AttributeValues(self.tokens[rows], self.numbers[rows])


@dataclass(frozen=True)
class AttributeSchema:
    attributes: tuple[Attribute, ...] = ()

    @classmethod
    def infer(cls, learners: pl.DataFrame, gate_only: Collection[str] = ()) -> Self:
        return cls(tuple(_describe(column) for column in learners.drop("learner") if column.name not in gate_only))

    @cached_property
    def categories(self) -> list[Attribute]:
        return [attribute for attribute in self.attributes if attribute.kind != "number"]

    @cached_property
    def numbers(self) -> list[Attribute]:
        return [attribute for attribute in self.attributes if attribute.kind == "number"]

    @cached_property
    def tokens(self) -> dict[tuple[str, str], int]:
        pairs = ((attribute.name, value) for attribute in self.categories for value in attribute.values)
        return {pair: token for token, pair in enumerate(pairs)}

    def encode(self, learners: AttributeRows) -> AttributeValues:
        """An attribute that is absent is unknown. In a frame, each distinct cell is worked out only once."""
        if not isinstance(learners, pl.DataFrame):
            return self._encode_rows(learners)
        tokens, numbers = [np.empty((len(learners), 0), np.int32)], [np.empty((len(learners), 0), np.float32)]
        for attribute in self.attributes:
            column = learners.get_column(attribute.name, default=pl.repeat("", len(learners), eager=True)).fill_null("")
            cells = column.unique().sort()
            table = np.array([self._encode_cell(attribute, cell) for cell in [*cells, ""]])
            (numbers if attribute.kind == "number" else tokens).append(table[cells.search_sorted(column).to_numpy()])
        return AttributeValues(np.hstack(tokens, dtype=np.int32), np.hstack(numbers, dtype=np.float32))

    def _encode_rows(self, learners: Sequence[Mapping[str, str | None]]) -> AttributeValues:
        if not self.attributes:
            return AttributeValues(np.empty((len(learners), 0), np.int32), np.empty((len(learners), 0), np.float32))

        def rows(attributes: list[Attribute]) -> list[list[float]]:
            return [
                [entry for each in attributes for entry in self._encode_cell(each, cells.get(each.name) or "")]
                for cells in learners
            ]

        return AttributeValues(np.array(rows(self.categories), np.int32), np.array(rows(self.numbers), np.float32))

    def readable(self, cells: Mapping[str, str]) -> dict[str, str]:
        """Without the cells that hold text where a number is expected."""
        wrong = {each.name for each in self.numbers if not _NUMBER.fullmatch(cells.get(each.name, "0"))}
        return {name: cell for name, cell in cells.items() if name not in wrong}

    def _encode_cell(self, attribute: Attribute, cell: str) -> Sequence[float]:
        if attribute.kind == "number":
            try:
                number = float(cell or "nan")
            except ValueError:
                raise InputError(f"The attribute {attribute.name!r} is a number, and {cell!r} is not one.") from None
            return [min(max((number - attribute.mean) / attribute.spread, -5), 5)]  # NaN stays NaN
        known = [self.tokens[key] for value in _split(cell) if (key := (attribute.name, value)) in self.tokens]
        return (known + [-1] * attribute.width)[: attribute.width]


@dataclass(frozen=True)
class AttributeUses:
    """What becomes of each column of a learners table. Each is in exactly one of these, under its own name."""

    steering: tuple[str, ...]  # models learn from it, and audiences may name it too
    gate_only: dict[str, str]  # kept for audiences, and hidden from models; with why it does not steer
    left_out: dict[str, str]  # with why


def attribute_uses(
    learners: pl.DataFrame,
    turned_on: Collection[str] = (),
    turned_off: Collection[str] = (),
    in_audiences: Collection[str] = (),
) -> AttributeUses:
    """A column steers lists only if it is about work or study, or is turned on. Off wins over on.

    Names match in any letter case, and those that the table lacks are ignored.
    """
    on, off, needed = ({name.strip().casefold() for name in names} for names in (turned_on, turned_off, in_audiences))
    steering, gate_only, left_out = [], {}, {}
    for column in learners.drop("learner"):
        key = column.name.strip().casefold()
        if (why := _why_not_steering(column, is_on=key in on, is_off=key in off)) is None:
            steering.append(column.name)
        elif key in needed and why in OPTIONAL:
            gate_only[column.name] = why
        else:
            left_out[column.name] = why
    return AttributeUses(tuple(steering), gate_only, left_out)


def _why_not_steering(column: pl.Series, *, is_on: bool, is_off: bool) -> str | None:
    if (values := column.drop_nulls()).is_empty():
        return EMPTY
    if names_people(column):
        return IDENTIFYING
    if is_off:
        return TURNED_OFF
    if is_on:
        return None
    if _nearly_unique(values):
        return NEARLY_UNIQUE
    return None if is_work_or_study(column.name) else NOT_RECOGNISED


def names_people(column: pl.Series) -> bool:
    return bool(_IDENTIFYING.search(_words(column.name)) or column.str.contains(r"\S@\S+\.\w").any())


def _nearly_unique(values: pl.Series) -> bool:
    numbers = values.cast(pl.Float64, strict=False)
    if not numbers.has_nulls() and (numbers.abs() < 1000).all() and not _CODE.search(_words(values.name)):
        return False  # a measure such as years of service, not a staff or telephone number
    if values.str.contains(SEPARATOR, literal=True).any():
        values = values.str.split(SEPARATOR).explode()
    return len(values) >= 5 and values.n_unique() > 0.9 * len(values)


def _describe(column: pl.Series) -> Attribute:
    cells = column.drop_nulls()
    numbers = cells.cast(pl.Float64, strict=False).to_numpy()
    if len(numbers) and np.isfinite(numbers).all() and not _CODE.search(_words(column.name)):
        mean, spread = float(numbers.mean()), float(numbers.std())
        if (cells.n_unique() > MAX_CODES or (numbers % 1).any()) and math.isfinite(spread):
            return Attribute(column.name, "number", mean=mean, spread=spread or 1.0)
    counts: dict[str, int] = {}
    width = 1
    for cell, count in cells.rename("cell").value_counts().iter_rows():
        width = max(width, len(values := _split(cell)))
        for value in values:
            counts[value] = counts.get(value, 0) + count
    shared = sorted(value for value, count in counts.items() if count >= MIN_LEARNERS_PER_VALUE)
    return Attribute(column.name, "categories" if width > 1 else "category", shared, min(width, MAX_VALUES_PER_CELL))


def _split(cell: str) -> list[str]:
    return sorted({value.strip().casefold() for value in cell.split(SEPARATOR)} - {""})


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).strip().casefold()
