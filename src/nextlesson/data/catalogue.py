"""The items that can be recommended."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import polars as pl

TEXT_COLUMNS = ("title", "description")
RESERVED_COLUMNS = ("item", *TEXT_COLUMNS, "url", "hidden", "opens", "closes", "audience")


@dataclass(frozen=True)
class Catalogue:
    """A table of text with `item` and `title` among its columns. An item's number is its row."""

    table: pl.DataFrame

    @classmethod
    def of(cls, listed: pl.DataFrame | None, touched: pl.Series) -> Self:
        """The listed items in their order, then those that only the log names, with "part-2" before "part-10"."""
        table = pl.DataFrame(schema={"item": pl.String}) if listed is None else listed
        unlisted = touched.unique().to_frame("item").join(table, on="item", how="anti")
        padded = pl.col("item").str.replace_all(r"\d+", "0" * 20 + "$0").str.replace_all(r"0*(\d{20})", "$1")
        table = pl.concat([table, unlisted.sort(padded, "item")], how="diagonal")
        return cls(table if "title" in table.columns else table.with_columns(title=pl.lit(None, pl.String)))

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def ids(self) -> pl.Series:
        return self.table["item"].rechunk()

    @cached_property
    def titles(self) -> pl.Series:
        """An item with no title goes by its id."""
        return self.table["title"].fill_null(self.ids).rechunk()

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {item: number for number, item in enumerate(self.ids.to_list())}

    @cached_property
    def labels(self) -> list[tuple[str, str]]:
        """Id and title by number, for answers too small to be worth a frame."""
        return list(zip(self.ids.to_list(), self.titles.to_list(), strict=True))

    @property
    def feature_columns(self) -> list[str]:
        return [name for name in self.table.columns if name not in RESERVED_COLUMNS]
