"""A recommender whose learners are in the store. Each answer reads their events afresh, so none is ever stale."""

from collections.abc import Sequence
from functools import lru_cache

import msgspec
import numpy as np

from nextlesson.api.answers import Recommendation
from nextlesson.api.asking import Asking, Id
from nextlesson.api.recommender import Recommender
from nextlesson.api.trained import Trained
from nextlesson.data.histories import Histories
from nextlesson.ranking.candidates import NONE, Limits
from nextlesson.store import identities, reading
from nextlesson.store.database import Store
from nextlesson.tutoring.wording import Reason, sentence


class Listed(msgspec.Struct, gc=False):
    """`Recommendation`, in a form that is quick to make and to encode."""

    item: str
    title: str
    url: str | None
    score: float
    reason: str
    why: Reason


class StoredAsking(Asking):
    def __init__(self, trained: Trained, store: Store) -> None:
        super().__init__(trained)
        self._store = store
        self._reads_attributes = bool(trained.scorer.schema.attributes or trained.shelf.gates.has_audiences)

    def stored(self, learner: Id | None) -> tuple[Histories, dict[str, str]]:
        histories, cells = self.stored_each(["" if learner is None else str(learner)])
        return histories, cells[0]

    def stored_each(self, learners: Sequence[str]) -> tuple[Histories, list[dict[str, str]]]:
        trained, ids = self._trained, identities.own_ids(self._store, learners)
        histories = reading.histories(self._store, ids, self._catalogue.numbers, trained.weights)
        if not self._reads_attributes:
            return histories, [{}] * len(ids)
        return histories, list(map(trained.scorer.schema.readable, reading.attributes_of(self._store, ids)))


class Engine(Recommender):
    _asking: StoredAsking

    def __init__(self, trained: Trained, store: Store, model: str) -> None:
        super().__init__(trained, StoredAsking(trained, store))
        self.model, self.catalogue = model, trained.shelf.catalogue
        explainer, catalogue = self._explainer, self.catalogue

        @lru_cache(maxsize=100_000)
        def worded(code: int, language: str) -> tuple[str, Reason]:
            return sentence(why := explainer.reason(code), catalogue, language), why

        self._worded = worded

    def lists(self, learners: Sequence[str], k: int, language: str) -> list[list[Listed]]:
        """Many learners as one batch, which costs little more than one."""
        if not len(self.catalogue):
            return [[] for _ in learners]
        people, unavailable = self._asking.people(*self._asking.stored_each(learners)), self._asking.unavailable()
        lists = self._shelf.offer(self._scorer, people, k, Limits(unavailable if unavailable.any() else None))
        codes, labels, worded = self._explainer.codes(people, lists, unavailable), self.catalogue.labels, self._worded
        return [
            [
                Listed(*labels[item], score, *worded(code, language))  # type: ignore[call-arg]
                for item, score, code in zip(*row, strict=True)
                if item != NONE
            ]
            for row in zip(lists.items.tolist(), lists.scores.tolist(), codes.tolist(), strict=True)
        ]

    def warm_up(self) -> None:
        """Compile and cache now what the first answers would have to."""
        if len(self.catalogue):
            self.lists(["", ""], 10, "en")
            self.recommend(history=[self.catalogue.ids[int(np.argmax(self._shelf.popularity))]])


def as_listed(found: Sequence[Recommendation]) -> list[Listed]:
    return [Listed(each.item, each.title, each.url, each.score, each.reason, each.why) for each in found]
