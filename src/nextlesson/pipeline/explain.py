"""Stage 7: why each item is on a list, from what drove its score.

A reason travels as a code, which packs its kind with the number of the item, attribute value or topic that it names.
"""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from nextlesson.data.arrays import NONE, Ints
from nextlesson.data.log import Queries
from nextlesson.models.base import AnyScorer
from nextlesson.pipeline.catalogue_index import CatalogueIndex
from nextlesson.pipeline.learners import LearnerBatch
from nextlesson.pipeline.rank import Ranking
from nextlesson.pipeline.request import Request
from nextlesson.pipeline.wording import Reason

KINDS = (
    "popular",
    "listed",
    "like_you",
    "history",
    "new",
    "interest",
    "group",
    "after",
    "together",
    "similar",
    "unlocked",
)
POPULAR, LISTED, LIKE_YOU, HISTORY, NEW, INTEREST, GROUP, AFTER, TOGETHER, SIMILAR, UNLOCKED = range(len(KINDS))


class Explainer:
    def __init__(self, scorer: AnyScorer, index: CatalogueIndex, sorted_topics: Sequence[str]) -> None:
        self._scorer, self._index, self._topics = scorer, index, sorted_topics

    def explain(self, ranking: Ranking, learners: LearnerBatch, request: Request) -> Ints:
        """A code for each place in each list."""
        scorer, index, items = self._scorer, self._index, ranking.items
        queries, is_new = index.as_known(learners.queries), index.is_new[items]
        is_fallback = ranking.is_fallback[np.arange(len(items))[:, None], items]
        scored = np.where(is_new | is_fallback, NONE, items).astype(np.int32)
        is_personal = scorer.uses_history(queries)[:, None] & (scored != NONE)
        codes = np.where(is_new, NEW, np.where(is_personal, HISTORY, POPULAR))
        uses_attributes = scorer.uses_attributes and scorer.schema.attributes
        if uses_attributes and (rows := np.flatnonzero(~is_personal.any(axis=1))).size:
            codes[rows] = np.where(scored[rows] == NONE, codes[rows], self._by_attributes(queries[rows], scored[rows]))

        found = scorer.attribution(queries, scored)
        codes[is_personal & found.is_popular] = POPULAR
        codes[(codes == POPULAR) & ~index.statistics.is_taken[items]] = LISTED
        named = np.where(is_personal, found.items, NONE)
        kinds = np.where(found.is_alike, SIMILAR, np.where(found.is_sequel, AFTER, TOGETHER))
        if index.rules.needs:
            met = index.rules.met_prerequisites(learners, items, named)
            is_unlocked = (met != NONE) & ((named == NONE) | (named == met)) & ~is_new
            named, kinds = np.where(is_unlocked, met, named), np.where(is_unlocked, UNLOCKED, kinds)
        codes = np.where(index.rules.may_see(learners, named, request.unavailable), kinds + len(KINDS) * named, codes)
        for (row, item), topic in ranking.topics.items():
            codes[row, items[row] == item] = INTEREST + len(KINDS) * bisect_left(self._topics, topic)
        return codes

    def reason(self, code: int) -> Reason:
        about, kind = divmod(code, len(KINDS))
        if kind == INTEREST:
            return Reason(KINDS[kind], value=self._topics[about])
        if kind == GROUP:
            attribute, _ = list(self._scorer.schema.tokens)[about]
            return Reason(KINDS[kind], None, attribute, self._index.statistics.groups[about])
        return Reason(KINDS[kind], self._index.catalogue.labels[about][0] if kind > GROUP else None)

    def _by_attributes(self, queries: Queries, items: Ints) -> Ints:
        """An attribute value is named when its holders take the item far more often than others do."""
        values, is_large = queries.attributes, self._index.statistics.is_large_group
        tokens = self._scorer.group_attribution(queries, items)
        if tokens is None:
            is_described = is_large[values.tokens].any(axis=1) | ~np.isnan(values.numbers).all(axis=1)
            return np.where(is_described, LIKE_YOU, POPULAR)[:, None]
        return np.where(is_large[tokens], GROUP + len(KINDS) * tokens, POPULAR)
