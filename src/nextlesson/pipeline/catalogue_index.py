"""The catalogue, with all that the stages need to know about it whichever scorer ranks."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from nextlesson.data.arrays import Bools, Floats
from nextlesson.data.catalogue import Catalogue
from nextlesson.data.log import Queries
from nextlesson.pipeline.content_similarity import ContentSimilarity, TextEmbeddings
from nextlesson.pipeline.eligibility import EligibilityRules
from nextlesson.pipeline.item_cold_start import NewItems, find_new
from nextlesson.pipeline.log_statistics import LogStatistics

_NOT_TEXT = ("hidden", "opens", "closes", "audience", "url")


@dataclass(frozen=True)
class CatalogueIndex:
    """The catalogue may have grown since training: the scorer knows only its first `len(popularity)` items."""

    catalogue: Catalogue
    popularity: Floats
    prerequisites: pl.DataFrame
    statistics: LogStatistics
    rules: EligibilityRules
    content: ContentSimilarity
    new_items: NewItems
    new_item_trend: Floats | float = 0  # in the service, each new item's share of what is being taken

    @classmethod
    def of(
        cls, catalogue: Catalogue, popularity: Floats, prerequisites: pl.DataFrame, statistics: LogStatistics,
        embeddings: TextEmbeddings | None = None,
    ) -> "CatalogueIndex":  # fmt: skip
        """Refuses bad rules now, and not at the first request."""
        rules = EligibilityRules(catalogue, prerequisites, statistics.is_tracked)
        content, new = ContentSimilarity(catalogue, embeddings), find_new(catalogue, popularity, statistics.lately)
        new_items = NewItems(new, catalogue, popularity, content, statistics.order_strength)
        return cls(catalogue, popularity, prerequisites, statistics, rules, content, new_items)

    def updated(self, catalogue: Catalogue, prerequisites: pl.DataFrame, statistics: LogStatistics) -> "CatalogueIndex":
        """The slow work on the items' texts is kept as far as it still holds."""
        before, after = (each.table.drop(_NOT_TEXT, strict=False) for each in (self.catalogue, catalogue))
        is_same_text, embeddings = before.equals(after), self.content.embeddings
        if embeddings and not is_same_text:
            embeddings = embeddings.updated(self.catalogue, catalogue)
        index = CatalogueIndex.of(catalogue, self.popularity, prerequisites, statistics, embeddings)
        if is_same_text and np.array_equal(index.new_items.items, self.new_items.items):
            return replace(index, content=self.content, new_items=self.new_items)
        return index

    @cached_property
    def popularity_of_all(self) -> Floats:
        """With zeros for the items that were added after training."""
        return np.pad(self.popularity, (0, len(self.catalogue) - len(self.popularity)))

    @cached_property
    def is_new(self) -> Bools:
        return np.isin(np.arange(len(self.catalogue)), self.new_items.items)

    def as_known(self, queries: Queries) -> Queries:
        """Without the events on items that were added after training."""
        if len(self.catalogue) == len(self.popularity):
            return queries
        return replace(queries, histories=queries.histories.below(len(self.popularity)))
