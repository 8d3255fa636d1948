"""Stage 7: why each item is on a list, from what drove its score.

A reason travels as a code, which packs its kind with the numbers of the items, attribute value or topic that it names.
"""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from nextlesson.compiled import compiled
from nextlesson.data.arrays import NONE, Bools, Ints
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
    POPULAR, LISTED, LIKE_YOU, HISTORY, NEW, RISING, INTEREST, TOPIC, GROUP,
    AFTER, TOGETHER, BOTH, SERIES, SIMILAR, UNLOCKED, STEP,
) = range(len(KINDS))  # fmt: skip
KIND_COUNT = len(KINDS)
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
        history, facts = queries.histories, (index.topic_numbers, index.title_numbers, index.may_be_popular)
        kinds, named = _from_causes(
            codes, items, is_personal, found.causes, found.items, found.is_decisive,
            history.starts, history.ends, history.events.items, *facts,
        )  # fmt: skip
        if index.rules.needs:
            met = index.rules.met_prerequisites(learners, items, named)
            is_unlocked = (met != NONE) & ((named == NONE) | (named == met)) & ~is_new
            named, kinds = np.where(is_unlocked, met, named), np.where(is_unlocked, UNLOCKED, kinds)
        for (row, item), goal in ranking.goals.items():
            named[row, items[row] == item], kinds[row, items[row] == item] = goal, STEP
        # A course is named by a run that the learner may see, or not at all.
        is_visible, pairs = index.rules.visible(learners, request.unavailable), np.hstack([named, found.second_items])
        _name(codes, kinds, own_runs(index.courses, pairs, is_visible, learners.recorded), len(index.catalogue))
        for (row, item), topic in ranking.topics.items():
            codes[row, items[row] == item] = INTEREST + KIND_COUNT * bisect_left(self._interests, topic)
        return codes

    def reason(self, code: int) -> Reason:
        (about, kind), labels = divmod(code, KIND_COUNT), self._index.catalogue.labels
        if kind == INTEREST:
            return Reason(KINDS[kind], value=self._interests[about])
        if kind == TOPIC:
            return Reason(KINDS[kind], None, self._index.statistics.topic_column, self._index.topic_names[about])
        if kind == GROUP:
            attribute, _ = list(self._scorer.schema.tokens)[about]
            return Reason(KINDS[kind], None, attribute, self._index.statistics.groups[about])
        second, first = divmod(about, len(labels))
        return Reason(
            KINDS[kind], labels[first][0] if kind > GROUP else None, None, labels[second][0] if kind == BOTH else None
        )

    def _by_attributes(self, queries: Queries, items: Ints) -> Ints:
        """An attribute value is named when its holders take the item far more often than others do."""
        values, is_large = queries.attributes, self._index.statistics.is_large_group
        tokens = self._scorer.group_attribution(queries, items)
        if tokens is None:
            is_described = is_large[values.tokens].any(axis=1) | ~np.isnan(values.numbers).all(axis=1)
            return np.where(is_described, LIKE_YOU, POPULAR)[:, None]
        return np.where(is_large[tokens], GROUP + KIND_COUNT * tokens, POPULAR)


@compiled
def _from_causes(
    codes: Ints, items: Ints, is_personal: Bools, causes: Ints, sources: Ints, is_decisive: Bools,
    starts: Ints, ends: Ints, taken: Ints, topics: Ints, titles: Ints, may_be_popular: Bools,
) -> tuple[Ints, Ints]:  # fmt: skip
    """Writes the reasons that name no course into `codes`. Returns the kinds of the others, and what they name."""
    kinds, named = np.full(items.shape, HISTORY, np.int32), np.full(items.shape, NONE, np.int32)
    for row in range(len(items)):
        for place, item in enumerate(items[row]):
            if is_personal[row, place]:
                kind, source, is_on_topic = _KIND_OF_CAUSE[causes[row, place]], sources[row, place], False
                for at in range(max(starts[row], ends[row] - TOPIC_EVENTS), ends[row]):
                    is_on_topic |= topics[taken[at]] == topics[item] != NONE
                if is_on_topic and kind != POPULAR and not is_decisive[row, place]:
                    codes[row, place] = TOPIC + KIND_COUNT * topics[item]
                elif source == NONE:
                    codes[row, place] = kind
                elif titles[source] != titles[item] and (kind != SERIES or topics[source] == topics[item]):
                    kinds[row, place], named[row, place] = kind, source
            if codes[row, place] == POPULAR and not may_be_popular[item]:
                codes[row, place] = LISTED
    return kinds, named


@compiled
def _name(codes: Ints, kinds: Ints, runs: Ints, item_count: int) -> None:
    """A row of `runs` has the first named run for each place, and then the second."""
    for row in range(len(codes)):
        for place, kind in enumerate(kinds[row]):
            first, second = runs[row, place], runs[row, codes.shape[1] + place]
            if first != NONE and kind == BOTH and second != NONE:
                codes[row, place] = BOTH + KIND_COUNT * (first + item_count * second)
            elif first != NONE:
                codes[row, place] = (TOGETHER if kind == BOTH else kind) + KIND_COUNT * first
