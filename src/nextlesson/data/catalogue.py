"""The items that can be recommended."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from nextlesson.data.arrays import Flags, Floats

TEXT_COLUMNS = ("title", "description")
RESERVED_COLUMNS = ("item", *TEXT_COLUMNS, "url", "hidden", "opens", "closes", "audience", "parent", "availability")


def natural_order(ids: pl.Expr) -> pl.Expr:
    """A sort key under which "part-2" comes before "part-10"."""
    return ids.str.replace_all(r"\d+", "0" * 20 + "$0").str.replace_all(r"0*(\d{20})", "$1")


@dataclass(frozen=True)
class Catalogue:
    """A table of text with `item` and `title` among its columns. An item's number is its row."""

    table: pl.DataFrame

    @classmethod
    def of(cls, listed: pl.DataFrame | None, touched: pl.Series) -> Self:
        """The listed items in their order, then those that only the log names."""
        table = pl.DataFrame(schema={"item": pl.String}) if listed is None else listed
        unlisted = touched.unique().to_frame("item").join(table, on="item", how="anti")
        table = pl.concat([table, unlisted.sort(natural_order(pl.col("item")), "item")], how="diagonal")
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
    def urls(self) -> pl.Series:
        return self._column("url")

    @cached_property
    def labels(self) -> list[tuple[str, str, str | None]]:
        """Id, title and link by number, for answers too small to be worth a frame."""
        return list(zip(self.ids.to_list(), self.titles.to_list(), self.urls.to_list(), strict=True))

    def with_hidden(self, news: pl.DataFrame | None) -> "Catalogue":
        """Also hiding the items that another items table hides."""
        if news is None or "hidden" not in news.columns:
            return self
        is_hidden = self.ids.is_in(news.filter(hidden="true")["item"].implode())
        return Catalogue(self.table.with_columns(hidden=self._column("hidden").set(is_hidden, "true")))

    def unavailable(self, now: float) -> Flags:
        """Hidden, not yet open, or closed."""
        opens, closes = self._open_spans
        is_unavailable: Flags = (now < opens) | (now >= closes)
        return is_unavailable

    @cached_property
    def _open_spans(self) -> tuple[Floats, Floats]:
        opens, closes = (self._column(name).cast(pl.Float64).to_numpy() for name in ("opens", "closes"))
        return np.where(self._column("hidden").eq_missing("true").to_numpy(), np.inf, opens), closes

    def _column(self, name: str) -> pl.Series:
        return self.table.get_column(name, default=pl.Series(name, [None] * len(self), pl.String)).rechunk()

    @property
    def feature_columns(self) -> list[str]:
        return [name for name in self.table.columns if name not in RESERVED_COLUMNS]
