"""Stage 7: why each item is on a list, from what drove its score.

A reason travels as a code, which packs its kind with the numbers of the items, attribute value or topic that it names.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nextlesson.data.arrays import NONE, Bools, Ints
from nextlesson.data.histories import Histories
from nextlesson.data.log import Queries
from nextlesson.models.base import AnyScorer, Cause
from nextlesson.pipeline.catalogue_index import CatalogueIndex
from nextlesson.pipeline.learners import LearnerBatch
from nextlesson.pipeline.rank import Ranking
from nextlesson.pipeline.request import Request
from nextlesson.pipeline.runs import own_runs
from nextlesson.pipeline.wording import Reason

KINDS = (
    "popular", "listed", "like_you", "history", "new", "rising", "interest", "topic", "group",
    "after", "together", "both", "series", "similar", "unlocked", "step",
)  # fmt: skip
(
    POPULAR,
    LISTED,
    LIKE_YOU,
    HISTORY,
    NEW,
    RISING,
    INTEREST,
    TOPIC,
    GROUP,
    AFTER,
    TOGETHER,
    BOTH,
    SERIES,
    SIMILAR,
    UNLOCKED,
    STEP,
) = range(len(KINDS))
TOPIC_EVENTS = 20
_KIND_OF_CAUSE = np.array([HISTORY if cause is Cause.UNKNOWN else KINDS.index(cause.name.lower()) for cause in Cause])


class Explainer:
    def __init__(self, scorer: AnyScorer, index: CatalogueIndex, sorted_interests: Sequence[str]) -> None:
        self._scorer, self._index, self._interests = scorer, index, sorted_interests

    def explain(self, ranking: Ranking, learners: LearnerBatch, request: Request) -> Ints:
        """A code for each place in each list."""
        scorer, index, items = self._scorer, self._index, ranking.items
        queries, is_new = index.as_known(learners.queries), index.is_new[items]
        is_fallback = ranking.is_fallback[np.arange(len(items))[:, None], items]
        scored = np.where(is_new | is_fallback | index.is_poorly_rated[items], NONE, items).astype(np.int32)
        is_personal = scorer.uses_history(queries)[:, None] & (scored != NONE)
        codes = np.where(is_new, NEW, np.where(is_personal, HISTORY, POPULAR))
        uses_attributes = scorer.uses_attributes and scorer.schema.attributes
        if uses_attributes and (rows := np.flatnonzero(~is_personal.any(axis=1))).size:
            codes[rows] = np.where(scored[rows] == NONE, codes[rows], self._by_attributes(queries[rows], scored[rows]))

        found = scorer.attribution(queries, scored)
        kinds, named = _KIND_OF_CAUSE[found.causes], np.where(is_personal, found.items, NONE)
        codes = np.where(is_personal & (named == NONE), kinds, codes)
        codes[(codes == POPULAR) & ~index.may_be_popular[items]] = LISTED
        if index.topics:  # where no one course decides, a topic that the learner has been on says it better
            topics, is_vague = (
                index.topics[0][items],
                is_personal & ~found.is_decisive & (found.causes != Cause.POPULAR),
            )
            is_shared = is_vague & _have_taken(queries.histories, *index.topics, topics)
            codes, named = np.where(is_shared, TOPIC + len(KINDS) * topics, codes), np.where(is_shared, NONE, named)
            named = np.where((kinds == SERIES) & (topics != index.topics[0][named]), NONE, named)  # a new series
        named = np.where(index.title_numbers[named] == index.title_numbers[items], NONE, named)
        if index.rules.needs:
            met = index.rules.met_prerequisites(learners, items, named)
            is_unlocked = (met != NONE) & ((named == NONE) | (named == met)) & ~is_new
            named, kinds = np.where(is_unlocked, met, named), np.where(is_unlocked, UNLOCKED, kinds)
        for (row, item), goal in ranking.goals.items():
            named[row, items[row] == item], kinds[row, items[row] == item] = goal, STEP
        codes = self._naming(codes, kinds, named, np.where(kinds == BOTH, found.second_items, NONE), learners, request)
        for (row, item), topic in ranking.topics.items():
            codes[row, items[row] == item] = INTEREST + len(KINDS) * bisect_left(self._interests, topic)
        return codes

    def reason(self, code: int) -> Reason:
        (about, kind), labels = divmod(code, len(KINDS)), self._index.catalogue.labels
        if kind == INTEREST:
            return Reason(KINDS[kind], value=self._interests[about])
        if kind == TOPIC and self._index.topics:
            return Reason(KINDS[kind], None, self._index.statistics.topic_column, self._index.topics[1][about])
        if kind == GROUP:
            attribute, _ = list(self._scorer.schema.tokens)[about]
            return Reason(KINDS[kind], None, attribute, self._index.statistics.groups[about])
        second, first = divmod(about, len(labels))
        return Reason(
            KINDS[kind], labels[first][0] if kind > GROUP else None, None, labels[second][0] if kind == BOTH else None
        )

    def _naming(
        self, codes: Ints, kinds: Ints, first: Ints, second: Ints, learners: LearnerBatch, request: Request
    ) -> Ints:
        """The reasons that name courses. Each is named by a run that the learner may see, or not at all."""
        index, is_visible = self._index, self._index.rules.visible(learners, request.unavailable)
        first, second = (own_runs(index.courses, each, is_visible, learners.recorded) for each in (first, second))
        kinds = np.where((kinds == BOTH) & (second == NONE), TOGETHER, kinds)
        about = first + len(index.catalogue) * second.clip(min=0).astype(np.int64)
        return np.where(first == NONE, codes, kinds + len(KINDS) * about)

    def _by_attributes(self, queries: Queries, items: Ints) -> Ints:
        """An attribute value is named when its holders take the item far more often than others do."""
        values, is_large = queries.attributes, self._index.statistics.is_large_group
        tokens = self._scorer.group_attribution(queries, items)
        if tokens is None:
            is_described = is_large[values.tokens].any(axis=1) | ~np.isnan(values.numbers).all(axis=1)
            return np.where(is_described, LIKE_YOU, POPULAR)[:, None]
        return np.where(is_large[tokens], GROUP + len(KINDS) * tokens, POPULAR)


def _have_taken(histories: Histories, topic_of: Ints, names: list[str], topics: Ints) -> Bools:
    """For each listed topic, whether one of the history's latest events is on it."""
    rows, at = replace(histories, starts=np.maximum(histories.starts, histories.ends - TOPIC_EVENTS)).flat()
    is_taken = np.zeros((len(histories), len(names) + 1), np.bool_)
    is_taken[rows, topic_of[histories.events.items[at]]] = True
    is_taken[:, NONE] = False
    return np.take_along_axis(is_taken, topics, axis=1)
