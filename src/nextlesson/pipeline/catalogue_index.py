"""What is on offer, and to whom. Every list passes through here, whichever model ranks it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from nextlesson.data.arrays import Bools, Floats, Ints
from nextlesson.data.catalogue import Catalogue
from nextlesson.data.log import Queries
from nextlesson.models.base import AnyScorer
from nextlesson.models.top_k import NONE, CandidateFilter, best_eligible
from nextlesson.pipeline import diversify as varying
from nextlesson.pipeline.content_similarity import ContentSimilarity, TextEmbeddings
from nextlesson.pipeline.eligibility import EligibilityRules, LearnerBatch
from nextlesson.pipeline.log_statistics import LogStatistics
from nextlesson.pipeline.new_items import NewItems, find_new, merged
from nextlesson.pipeline.rank import Lists, in_batches, joined, rank_batch

NEW_ITEM_SHARE = 0.5  # text alone is weaker evidence of likeness than what learners did


@dataclass(frozen=True)
class CatalogueIndex:
    """The catalogue may have grown since training: the scorer knows only its first `len(popularity)` items."""

    catalogue: Catalogue
    popularity: Floats
    prerequisites: pl.DataFrame
    statistics: LogStatistics
    sentences: TextEmbeddings | None = None

    @cached_property
    def popularity_of_all(self) -> Floats:
        """With zeros for the items that were added after training."""
        return np.pad(self.popularity, (0, len(self.catalogue) - len(self.popularity)))

    @cached_property
    def rules(self) -> EligibilityRules:
        return EligibilityRules(self.catalogue, self.prerequisites, self.statistics.is_tracked)

    @cached_property
    def likeness(self) -> ContentSimilarity:
        return ContentSimilarity(self.catalogue, self.sentences)

    @cached_property
    def new(self) -> NewItems:
        items = find_new(self.catalogue, self.popularity, self.statistics.lately)
        return NewItems(items, self.catalogue, self.popularity_of_all, self.likeness, self.statistics.order_strength)

    @cached_property
    def is_new(self) -> Bools:
        return np.isin(np.arange(len(self.catalogue)), self.new.items)

    def sharing_with(self, other: "CatalogueIndex") -> "CatalogueIndex":
        """Take over the slow work on the items' texts, as far as it still holds."""
        rules = ("hidden", "opens", "closes", "audience", "url")
        own, others = (each.catalogue.table.drop(rules, strict=False) for each in (self, other))
        if self.popularity is other.popularity and own.equals(others):
            vars(self)["likeness"] = other.likeness
            if np.array_equal(self.new.items, other.new.items):
                vars(self)["new"] = other.new
        return self

    def offer(
        self,
        scorer: AnyScorer,
        people: LearnerBatch,
        k: int,
        limits: CandidateFilter,
        variety: float = 0,
        *,
        is_gated: bool = True,
    ) -> Lists:
        """The best `k` items that each person may take."""
        k = min(k, len(self.catalogue))
        width = max(k, varying.POOL) if variety else k
        # A scorer that reads text needs no help with the items that it was trained with.
        is_placed = self.is_new
        if scorer.reads_text:
            is_placed = is_placed & (np.arange(len(self.catalogue)) >= len(self.popularity))

        def offer_batch(rows: slice) -> Lists:
            batch = people[rows]
            allowed = self.limits_for(batch, limits[rows]) if is_gated else limits[rows]
            if not is_placed.any():
                lists = rank_batch(scorer, self.popularity, batch.queries, width, allowed)
            else:
                known = allowed.within(len(self.popularity), is_placed)
                lists = rank_batch(scorer, self.popularity, self.as_known(batch.queries), width, known)
                affinity = np.full((len(batch), len(self.catalogue)), -np.inf, np.float32)
                affinity[:, self.new.items] = np.where(
                    is_placed[self.new.items], self.new.affinity(batch.queries.histories), -np.inf
                )
                new, fit, _ = best_eligible(
                    affinity, self.popularity, batch.queries, min(width, len(self.new.items)), allowed
                )
                lists = merged(lists, new, fit, width)
            return varying.varied(lists, self.likeness.between, variety).cut(k) if variety else lists

        return joined(in_batches(offer_batch, len(people), len(self.catalogue)))

    def similarity(self, scorer: AnyScorer, item: int) -> Floats:
        """By item. Text decides for new items, of which the scorer knows nothing; NaN where nothing can tell."""
        scores = np.full(len(self.catalogue), np.nan, np.float32)
        if not self.is_new[item] and (learnt := scorer.similarity(item)) is not None:
            scores[: len(learnt)] = learnt
        if (others := np.arange(len(scores)) if self.is_new[item] else self.new.items).size:
            by_text = self.likeness.between(np.array([item]), others)[0]
            scores[others] = np.where(by_text > 0, by_text * (1 if self.is_new[item] else NEW_ITEM_SHARE), np.nan)
        return scores

    def best_of(self, scores: Floats, person: LearnerBatch, k: int, limits: CandidateFilter) -> Lists:
        """One person's list from scores of any kind, under the same rules. Popularity fills in for NaN."""
        width, allowed = min(k, len(self.catalogue)), self.limits_for(person, limits)
        return Lists(
            *best_eligible(scores[None].astype(np.float32), self.popularity_of_all, person.queries, width, allowed)
        )

    def limits_for(self, people: LearnerBatch, limits: CandidateFilter) -> CandidateFilter:
        if self.rules.is_open:
            return limits
        locked = self.rules.locked(people)
        return replace(limits, locked=locked if limits.locked is None else locked | limits.locked)

    def as_known(self, queries: Queries) -> Queries:
        """Without the events on items that were added after training."""
        if len(self.catalogue) == len(self.popularity):
            return queries
        return replace(queries, histories=queries.histories.below(len(self.popularity)))

    def may_see(self, people: LearnerBatch, items: Ints, unavailable: Bools) -> Bools:
        """For a row of items per person. An item that is merely locked by prerequisites may be seen."""
        is_seen: Bools = (items != NONE) & ~unavailable[items]
        if self.rules.has_audiences:
            is_seen &= ~np.take_along_axis(self.rules.locked(people, audiences_only=True), items, axis=1)
        return is_seen
