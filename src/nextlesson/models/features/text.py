"""Items' titles, descriptions and tags as TF-IDF vectors, in any language and with no download."""

import numpy as np
import polars as pl

from nextlesson.data.attributes import SEPARATOR
from nextlesson.data.catalogue import TEXT_COLUMNS, Catalogue
from nextlesson.forking import require_polars_threads
from nextlesson.models.features.bags import Bags

MAX_CHARACTERS = 5_000
_SHARES = {"title": 0.45, "description": 0.3, "tags": 0.25}
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
# Scripts that put no spaces between words are read two characters at a time.
_WORD = rf"[{_UNSPACED}]{{1,2}}|[\w--[{_UNSPACED}]]+"


def item_terms(catalogue: Catalogue, *, tags_only: bool = False) -> tuple[Bags, int]:
    return term_bags(term_weights(catalogue, tags_only=tags_only), len(catalogue))


def term_bags(weights: pl.DataFrame, item_count: int) -> tuple[Bags, int]:
    """A unit-length bag of terms per item, and the number of terms. A term that only one item has is left out."""
    entries = weights.filter(pl.col("item_frequency") > 1)
    numbers = (entries["field"] + entries["term"]).rank("dense").to_numpy() - 1
    bags = Bags.of(entries["row"].to_numpy(), numbers, np.array(entries["weight"])[:, None], item_count)
    return bags, int(numbers.max()) + 1 if len(numbers) else 0


def term_weights(catalogue: Catalogue, *, tags_only: bool = False) -> pl.DataFrame:
    """Columns `row`, `field`, `term`, `item_frequency` and `weight`. Each field has a set share of an item's norm."""
    require_polars_threads()
    texts = {name: catalogue.column("" if tags_only else name) for name in TEXT_COLUMNS}
    terms: dict[str, pl.Expr] = {name: words_of(pl.lit(text)) for name, text in texts.items()}
    if catalogue.feature_columns:
        terms["tags"] = pl.concat_list([_tags(number, name) for number, name in enumerate(catalogue.feature_columns)])
    row = pl.int_range(pl.len())
    fields = (catalogue.table.select(row=row, field=pl.lit(name), term=found) for name, found in terms.items())
    weight, share = pl.col("weight"), pl.col("field").replace_strict(_SHARES, return_dtype=pl.Float64)
    return (
        pl.concat(field.filter(pl.col("term").list.len() > 0).explode("term") for field in fields)
        .group_by("row", "field", "term")
        .len()
        .sort("row", "field", "term")
        .with_columns(item_frequency=pl.len().over("field", "term"))
        .with_columns(weight=(1 + pl.col("len").log()) * ((len(catalogue) + 1) / pl.col("item_frequency")).log())
        .with_columns(weight * (share / weight.pow(2).sum().over("row", "field")).sqrt())
        .with_columns(weight / weight.pow(2).sum().over("row").sqrt())
    )


def words_of(text: pl.Expr) -> pl.Expr:
    text = text.fill_null("").str.head(MAX_CHARACTERS).str.to_lowercase()
    offset_pairs = text.str.replace_all(rf"[^{_UNSPACED}]+|^", " ").str.replace_all(r" \S", " ")
    return pl.concat_list(text.str.extract_all(_WORD), offset_pairs.str.extract_all(r"\S\S"))


def _tags(number: int, column: str) -> pl.Expr:
    pieces = pl.col(column).fill_null("").str.to_lowercase().str.extract_all(rf"[^{SEPARATOR}]+")
    return pieces.list.eval(f"{number}=" + pl.element().str.strip_chars())
