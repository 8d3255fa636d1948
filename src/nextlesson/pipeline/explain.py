"""Why each item is on a list, from what drove its score. A reason is a number here: its kind, and what it names."""

import numpy as np

from nextlesson.data.arrays import Bools, Ints
from nextlesson.data.log import Queries
from nextlesson.models.base import AnyScorer
from nextlesson.models.top_k import NONE
from nextlesson.pipeline.catalogue_index import CatalogueIndex
from nextlesson.pipeline.eligibility import LearnerBatch
from nextlesson.pipeline.rank import Lists, in_batches
from nextlesson.pipeline.wording import Reason

KINDS = ("popular", "listed", "like_you", "history", "new", "group", "after", "together", "similar", "unlocked")
POPULAR, LISTED, LIKE_YOU, HISTORY, NEW, GROUP, AFTER, TOGETHER, SIMILAR, UNLOCKED = range(len(KINDS))


class Explainer:
    def __init__(self, scorer: AnyScorer, index: CatalogueIndex) -> None:
        self._scorer, self._shelf = scorer, index
        self._is_large = np.array(
            [*(each is not None for each in index.statistics.groups), False]
        )  # the last is for NONE

    def codes(self, people: LearnerBatch, lists: Lists, unavailable: Bools) -> Ints:
        """For each place in each list."""

        def explain(rows: slice) -> Ints:
            return self._codes(people[rows], lists.items[rows], lists.is_fallback[rows], unavailable)

        if len(people) == 1:
            return self._codes(people, lists.items, lists.is_fallback, unavailable)
        return np.concatenate(list(in_batches(explain, len(people), len(unavailable) // 8 + 1, most=2048)))

    def reason(self, code: int) -> Reason:
        about, kind = divmod(code, len(KINDS))
        if kind == GROUP:
            return Reason(
                KINDS[kind], None, list(self._scorer.schema.tokens)[about][0], self._shelf.statistics.groups[about]
            )
        return Reason(KINDS[kind], self._shelf.catalogue.labels[about][0] if kind > GROUP else None)

    def _codes(self, people: LearnerBatch, items: Ints, is_fallback: Bools, unavailable: Bools) -> Ints:
        scorer, index, queries = self._scorer, self._shelf, self._shelf.as_known(people.queries)
        is_new = index.is_new[items]
        known = np.where(is_new | is_fallback, NONE, items).astype(np.int32)
        is_personal = scorer.uses_history(queries)[:, None] & (known != NONE)
        codes = np.where(is_new, NEW, np.where(is_personal, HISTORY, POPULAR))
        if (
            scorer.uses_attributes
            and scorer.schema.attributes
            and (rows := np.flatnonzero(~is_personal.any(axis=1))).size
        ):
            codes[rows] = np.where(known[rows] == NONE, codes[rows], self._by_attributes(queries[rows], known[rows]))

        credit = scorer.attribution(queries, known)
        sources = np.where(is_personal, credit.items, NONE)
        openers = index.rules.openers(people, items, sources)
        is_opener = (openers != NONE) & ((sources == NONE) | (sources == openers)) & ~is_new
        named = np.where(is_opener, openers, sources)
        kinds = np.where(
            is_opener, UNLOCKED, np.where(credit.is_alike, SIMILAR, np.where(credit.is_sequel, AFTER, TOGETHER))
        )
        codes[is_personal & credit.is_popular] = POPULAR
        codes[(codes == POPULAR) & ~index.statistics.is_taken[items]] = LISTED
        return np.where(index.may_see(people, named, unavailable), kinds + len(KINDS) * named, codes)

    def _by_attributes(self, queries: Queries, items: Ints) -> Ints:
        """An attribute is named when its group takes to the item far more than others do."""
        values, is_large = queries.attributes, self._is_large
        tokens = self._scorer.group_attribution(queries, items)
        if tokens is None:
            is_described = is_large[values.tokens].any(axis=1) | ~np.isnan(values.numbers).all(axis=1)
            return np.where(is_described, LIKE_YOU, POPULAR)[:, None]
        return np.where(is_large[tokens], GROUP + len(KINDS) * tokens, POPULAR)
