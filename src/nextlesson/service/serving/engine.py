"""A recommender whose learners are in the store. Each answer reads their events afresh, so none is ever stale."""

import time
from collections.abc import Sequence
from functools import lru_cache

import msgspec
import numpy as np

from nextlesson.data.arrays import Bools
from nextlesson.data.histories import Histories
from nextlesson.data.progress import is_met, progress_of
from nextlesson.models.top_k import NONE, CandidateFilter
from nextlesson.pipeline.query_builder import Id, QueryBuilder
from nextlesson.pipeline.results import Recommendation
from nextlesson.pipeline.why_not import Obstacles, obstacles
from nextlesson.pipeline.wording import Reason, sentence
from nextlesson.recommender import Recommender
from nextlesson.store import preferences, reading
from nextlesson.store.database import Store
from nextlesson.training.fit import ModelArtifact


class Listed(msgspec.Struct, gc=False):
    """`Recommendation`, in a form that is quick to make and to encode."""

    item: str
    title: str
    url: str | None
    score: float
    reason: str
    why: Reason


class Answer(msgspec.Struct, gc=False):
    items: list[Listed]
    model: str


class StoredAsking(QueryBuilder):
    def __init__(self, artifact: ModelArtifact, store: Store) -> None:
        super().__init__(artifact)
        self._store = store
        self._reads_attributes = bool(artifact.scorer.schema.attributes or artifact.index.rules.has_audiences)

    def stored(self, learner: Id | None) -> tuple[Histories, dict[str, str]]:
        histories, cells = self.stored_each(_ids(learner))
        return histories, cells[0]

    def stored_each(self, ids: Sequence[str]) -> tuple[Histories, list[dict[str, str]]]:
        artifact = self._artifact
        histories = reading.histories(self._store, ids, self._catalogue.numbers, artifact.weights)
        if not self._reads_attributes:
            return histories, [{}] * len(ids)
        return histories, list(map(artifact.scorer.schema.readable, reading.attributes_of(self._store, ids)))

    def unwanted(self, learner: Id | None) -> Bools:
        is_dismissed = self.dismissed(_ids(learner))
        return self.unavailable() | (False if is_dismissed is None else is_dismissed[0])

    def dismissed(self, ids: Sequence[str]) -> Bools | None:
        """By learner and item, what they are not interested in."""
        numbers, found = self._catalogue.numbers, preferences.of(self._store, ids)
        pairs = [(row, numbers[item]) for row, own in enumerate(found) for item in own.dismissed if item in numbers]
        if not pairs:
            return None
        is_dismissed = np.zeros((len(ids), len(numbers)), np.bool_)
        is_dismissed[tuple(zip(*pairs, strict=True))] = True
        return is_dismissed


class Engine(Recommender):
    """Takes a learner by the id under which they are stored, which each request looks up once."""

    _asking: StoredAsking

    def __init__(self, artifact: ModelArtifact, store: Store, model: str) -> None:
        super().__init__(artifact, StoredAsking(artifact, store))
        self.model, self.catalogue = model, artifact.index.catalogue
        explainer, catalogue = self._explainer, self.catalogue

        @lru_cache(maxsize=100_000)
        def worded(code: int, language: str) -> tuple[str, Reason]:
            return sentence(why := explainer.reason(code), catalogue, language), why

        self._worded = worded

    def lists(self, learners: Sequence[str], k: int, language: str) -> list[list[Listed]]:
        """Many learners as one batch. That costs little more than one."""
        if not len(self.catalogue):
            return [[] for _ in learners]
        people, unavailable = self._asking.people(*self._asking.stored_each(learners)), self._asking.unavailable()
        limits = CandidateFilter(unavailable if unavailable.any() else None, locked=self._asking.dismissed(learners))
        lists = self._shelf.offer(self._scorer, people, k, limits)
        codes, labels, worded = self._explainer.codes(people, lists, unavailable), self.catalogue.labels, self._worded
        return [
            [
                Listed(*labels[item], score, *worded(code, language))  # type: ignore[call-arg]
                for item, score, code in zip(*row, strict=True)
                if item != NONE
            ]
            for row in zip(lists.items.tolist(), lists.scores.tolist(), codes.tolist(), strict=True)
        ]

    def why_not(self, learner: str, item: str) -> Obstacles:
        person = self._asking.person(learner)
        return obstacles(self._shelf, person, self.catalogue.numbers[item], time.time())

    def titles_for(self, learner: str, items: Sequence[str]) -> dict[str, str]:
        """Without the items that are gone, or that this learner must not know of."""
        numbers = np.array([self.catalogue.numbers[each] for each in items if each in self.catalogue.numbers], np.int64)
        is_seen = self._shelf.may_see(self._asking.person(learner), numbers[None], self._asking.unavailable())[0]
        return dict(self.catalogue.labels[number][:2] for number in numbers[is_seen])

    def goals(self, learner: str, most: int) -> list[tuple[str, str]]:
        """Id and title of items that the learner could aim for: first those that take several steps."""
        index, person, numbers = self._shelf, self._asking.person(learner), np.arange(len(self.catalogue))
        is_open = index.may_see(person, numbers[None], self._asking.unavailable())[0]
        is_open &= ~is_met(progress_of(person.queries.histories, len(numbers)), index.rules.is_tracked)
        order = np.lexsort((-index.popularity_of_all, ~np.isin(numbers, list(index.rules.needs))))
        return [self.catalogue.labels[item][:2] for item in order[is_open[order]][:most]]

    def warm_up(self) -> None:
        """Compile and cache now what the first answers would have to."""
        if len(self.catalogue):
            self.lists(["", ""], 10, "en")
            self.recommend(history=[self.catalogue.ids[int(np.argmax(self._shelf.popularity))]])


def _ids(learner: Id | None) -> list[str]:
    return ["" if learner is None else str(learner)]


def as_listed(found: Sequence[Recommendation]) -> list[Listed]:
    return [Listed(each.item, each.title, each.url, each.score, each.reason, each.why) for each in found]
