"""The catalogue, with all that the stages need to know about it whichever scorer ranks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from nextlesson.data.arrays import Bools, Floats, Ints
from nextlesson.data.assignments import Assignment
from nextlesson.data.attributes import AttributeSchema
from nextlesson.data.catalogue import Catalogue
from nextlesson.data.choices import ChoiceFilter
from nextlesson.data.courses import Courses
from nextlesson.data.log import Queries
from nextlesson.data.prerequisites import hidden_prerequisites
from nextlesson.pipeline.content_similarity import ContentSimilarity, TextEmbeddings
from nextlesson.pipeline.eligibility import EligibilityRules
from nextlesson.pipeline.item_cold_start import NewItems, find_new
from nextlesson.pipeline.log_statistics import LogStatistics
from nextlesson.pipeline.topics import topics_in

_NOT_TEXT = ("hidden", "opens", "closes", "audience", "url", "run_of", "assigned", "joinable", "image")


@dataclass(frozen=True)
class CatalogueIndex:
    """The catalogue may have grown since training: the scorer knows only its first `len(popularity)` items."""

    catalogue: Catalogue
    popularity: Floats
    prerequisites: pl.DataFrame
    statistics: LogStatistics
    schema: AttributeSchema
    courses: Courses
    choices: ChoiceFilter
    rules: EligibilityRules
    content: ContentSimilarity
    new_items: NewItems
    topic_numbers: Ints  # by item, or NONE
    topic_names: list[str]
    new_item_trend: Floats | float = 0  # in the service, each new item's share of what is being taken

    @classmethod
    def of(
        cls, catalogue: Catalogue, popularity: Floats, prerequisites: pl.DataFrame, statistics: LogStatistics,
        schema: AttributeSchema, embeddings: TextEmbeddings | None = None,
    ) -> "CatalogueIndex":  # fmt: skip
        """Refuses bad rules now, and not at the first request."""
        courses = Courses.of(catalogue, statistics.usage, prerequisites)
        content = ContentSimilarity(catalogue, embeddings)
        choices = ChoiceFilter(catalogue, courses, schema, statistics.assignments, statistics.keeps_assigned)
        rules = EligibilityRules(catalogue, courses, prerequisites, statistics.is_tracked)
        new = find_new(catalogue, courses, popularity, statistics)
        new_items = NewItems(new, catalogue, popularity, content, statistics.order_strength)
        topics = topics_in(catalogue, statistics.topic_column or "")
        given = catalogue, popularity, prerequisites, statistics, schema
        return cls(*given, courses, choices, rules, content, new_items, *topics)

    def updated(self, catalogue: Catalogue, prerequisites: pl.DataFrame, statistics: LogStatistics) -> "CatalogueIndex":
        """The slow work on the items' texts is kept as far as it still holds."""
        before, after = (each.table.drop(_NOT_TEXT, strict=False) for each in (self.catalogue, catalogue))
        is_same_text, embeddings = before.equals(after), self.content.embeddings
        if embeddings and not is_same_text:
            embeddings = embeddings.updated(self.catalogue, catalogue)
        index = CatalogueIndex.of(catalogue, self.popularity, prerequisites, statistics, self.schema, embeddings)
        if is_same_text and np.array_equal(index.new_items.items, self.new_items.items):
            return replace(index, content=self.content, new_items=self.new_items)
        return index

    def with_assignments(self, more: Sequence[Assignment]) -> "CatalogueIndex":
        """With those that were inferred since training."""
        statistics = replace(self.statistics, assignments=[*self.statistics.assignments, *more])
        choices = ChoiceFilter(
            self.catalogue, self.courses, self.schema, statistics.assignments, statistics.keeps_assigned
        )
        return replace(self, statistics=statistics, choices=choices)

    def number_of(self, item: str) -> int | None:
        """A course that has runs may also be named by their `run_of`."""
        return self.catalogue.numbers.get(self.courses.aliases.get(item, item))

    def course_of(self, item: str) -> int | None:
        return None if (number := self.number_of(item)) is None else int(self.courses.of_item[number])

    def hidden_prerequisites(self, now: float) -> dict[int, list[int]]:
        """The courses that are locked for good for whoever lacks one of their prerequisites, with that group."""
        return hidden_prerequisites(self.rules.needs, self.courses, self.catalogue.not_open(now, np.inf))

    @cached_property
    def title_numbers(self) -> Ints:
        """By item, a number that items with the same title share."""
        numbers: dict[str, int] = {}
        return np.array([numbers.setdefault(title, len(numbers)) for _, title, _ in self.catalogue.labels])

    @cached_property
    def poorly_rated(self) -> Ints:
        return np.array(self.statistics.poorly_rated, np.int64)

    @cached_property
    def is_poorly_rated(self) -> Bools:
        return np.isin(np.arange(len(self.catalogue)), self.poorly_rated)

    @cached_property
    def is_assigned(self) -> Bools:
        """By course: it was assigned to someone before training."""
        assigned = [self.catalogue.numbers[item] for item in self.statistics.assigned]
        return np.isin(np.arange(len(self.catalogue)), assigned)

    @cached_property
    def may_be_popular(self) -> Bools:
        """By course: someone has chosen it, and it is not poorly rated."""
        is_only_assigned = self.is_assigned & (self.popularity_of_all == 0)
        may_be: Bools = self.courses.in_any_run(self.statistics.is_taken) & ~is_only_assigned & ~self.is_poorly_rated
        return may_be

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
