"""The items that can be recommended."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from nextlesson.data.arrays import Bools, Floats, Ints
from nextlesson.forking import require_polars_threads

TEXT_COLUMNS = ("title", "description")
_ELIGIBILITY_COLUMNS = ("hidden", "opens", "closes", "audience", "joinable")
_STRUCTURE_COLUMNS = ("parent", "availability", "listed_after", "run_of", "assigned")
RESERVED_COLUMNS = ("item", *TEXT_COLUMNS, "url", "image", *_ELIGIBILITY_COLUMNS, *_STRUCTURE_COLUMNS)


def updated_rows(table: pl.DataFrame, changes: pl.DataFrame) -> pl.DataFrame:
    """By the ids in the first column: rows are added at the end, or changed in the columns that `changes` has."""
    key = table.columns[0]
    grown = pl.concat([table, changes.join(table, on=key, how="anti", maintain_order="left")], how="diagonal")
    return grown.update(changes, on=key, include_nulls=True, maintain_order="left")


def natural_order(ids: pl.Expr) -> pl.Expr:
    """A sort key under which "part-2" comes before "part-10"."""
    return ids.str.replace_all(r"\d+", "0" * 20 + "$0").str.replace_all(r"0*(\d{20})", "$1")


@dataclass(frozen=True)
class Catalogue:
    """A table of text with `item` and `title` among its columns. An item's number is its row."""

    table: pl.DataFrame

    @classmethod
    def of(cls, listed: pl.DataFrame | None, logged: pl.Series) -> Self:
        """The listed items in their order, then those that only the log names."""
        table = pl.DataFrame(schema={"item": pl.String}) if listed is None else listed
        unlisted = logged.unique().to_frame("item").join(table, on="item", how="anti")
        table = pl.concat([table, unlisted.sort(natural_order(pl.col("item")), "item")], how="diagonal")
        return cls(table if "title" in table.columns else table.with_columns(title=pl.lit(None, pl.String)))

    def __len__(self) -> int:
        return self._length

    @cached_property
    def _length(self) -> int:
        return len(self.table)

    @cached_property
    def ids(self) -> pl.Series:
        return self.table["item"].rechunk()

    @cached_property
    def titles(self) -> pl.Series:
        """An item with no title goes by its id."""
        require_polars_threads()
        return self.table["title"].fill_null(self.ids).rechunk()

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {item: number for number, item in enumerate(self.ids.to_list())}

    @cached_property
    def urls(self) -> pl.Series:
        return self.column("url")

    @cached_property
    def labels(self) -> list[tuple[str, str, str | None]]:
        """Id, title and link by number, for answers too small to be worth a frame."""
        return list(zip(self.ids.to_list(), self.titles.to_list(), self.urls.to_list(), strict=True))

    def with_hidden(self, items: pl.Series) -> "Catalogue":
        if items.is_empty():
            return self
        return Catalogue(
            self.table.with_columns(hidden=self.column("hidden").set(self.ids.is_in(items.implode()), "true"))
        )

    def updated(self, listed: pl.DataFrame) -> "Catalogue":
        """A copy with these items changed, or added at the end. Items keep their numbers."""
        before = listed.select("item", listed_after=pl.col("item").shift()).join(self.table, on="item", how="anti")
        return Catalogue(updated_rows(updated_rows(self.table, listed), before))

    def unavailable(self, start: float, end: float | None = None) -> Bools:
        """Not open at any time from `start` to `end`, or not something that learners can join by themselves."""
        return self.not_open(start, end) | self.is_unjoinable

    def not_open(self, start: float, end: float | None = None) -> Bools:
        """Even to those who are enrolled."""
        is_not_open: Bools = self.is_hidden | ((end or start) < self.opens) | (start >= self.closes)
        return is_not_open

    @cached_property
    def is_unjoinable(self) -> Bools:
        return self.column("joinable").str.to_lowercase().eq_missing("false").to_numpy()

    @cached_property
    def is_hidden(self) -> Bools:
        """Also a course's code that only events have used as an item, since its runs are what is offered."""
        has_title, run_of = self.column("title").is_not_null(), self.column("run_of")
        is_code = ~has_title & self.ids.is_in(run_of.filter(has_title).drop_nulls().implode())
        return (self.column("hidden").eq_missing("true") | is_code).to_numpy()

    @cached_property
    def opens(self) -> Floats:
        return self.column("opens").cast(pl.Float64).to_numpy()

    @cached_property
    def closes(self) -> Floats:
        return self.column("closes").cast(pl.Float64).to_numpy()

    @cached_property
    def listed_after(self) -> Ints:
        """Each item's predecessor in the table that first listed it. It is -1 for the first item, and for -1 itself."""
        require_polars_threads()
        stated = self.column("listed_after").replace_strict(self.numbers, default=None, return_dtype=pl.Int64)
        return np.append(stated.fill_null(pl.int_range(-1, len(self) - 1, eager=True)).to_numpy(), -1)

    def column(self, name: str) -> pl.Series:
        """The column, or nulls if the table lacks it."""
        return self.table.get_column(name, default=pl.Series(name, [None] * len(self), pl.String)).rechunk()

    @property
    def feature_columns(self) -> list[str]:
        return [name for name in self.table.columns if name not in RESERVED_COLUMNS]
