"""One model, answering for the learners in the store."""

import time
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import msgspec
import numpy as np

from nextlesson.data.progress import is_met, progress_of
from nextlesson.pipeline.artifact import ModelArtifact
from nextlesson.pipeline.learners import LearnerBatch
from nextlesson.pipeline.query_builder import QueryBuilder
from nextlesson.pipeline.recommend import recommend
from nextlesson.pipeline.results import Recommendation, Worded
from nextlesson.pipeline.why_not import Obstacles, obstacles
from nextlesson.pipeline.wording import LANGUAGES
from nextlesson.recommender import Recommender
from nextlesson.service.serving.store_source import StoreSource
from nextlesson.store.database import Store
from nextlesson.store.state import StoreSettings

# The same fields in a form that is several times quicker to make and to encode.
_Fast: Any = msgspec.defstruct("Recommendation", [each.name for each in fields(Recommendation)], gc=False)
_encode = msgspec.json.Encoder().encode


class Answer(msgspec.Struct, gc=False):
    items: list[Recommendation]
    model: str


class Engine:
    def __init__(self, artifact: ModelArtifact, store: Store, settings: StoreSettings, model: str) -> None:
        source = StoreSource(store, artifact, settings)
        self.model, self.catalogue, self._scorer, self._index = (
            model,
            artifact.index.catalogue,
            artifact.scorer,
            artifact.index,
        )
        self.recommender, self.queries = Recommender(artifact, source), QueryBuilder(artifact, source)
        self.read_only_recommender = Recommender(artifact, source, trusts_attributes=False)
        self._worded: dict[str, Worded] = {language: {} for language in LANGUAGES}

    def encoded_answers(self, learners: LearnerBatch, k: int, language: str) -> list[bytes]:
        """An `Answer` for each learner, as JSON."""
        lists = recommend(self._scorer, self._index, learners, self.queries.request(k))
        worded = {} if learners.has_interests else self._worded.get(language, {})  # topics are numbered per call
        return [_encode(Answer(items, self.model)) for items in lists.build(_Fast, self.catalogue, language, worded)]

    def why_not(self, learner: str, item: int) -> Obstacles:
        return obstacles(self._index, self.queries.learner(learner), item, time.time())

    def titles_for(self, learner: str, items: Sequence[str]) -> dict[str, str]:
        """Without the items that are gone, or that this learner must not know of."""
        numbers = self.queries.numbers([item for item in items if item in self.catalogue.numbers], "items")
        unavailable = self.catalogue.unavailable(time.time())
        is_seen = self._index.rules.may_see(self.queries.learner(learner), numbers[None], unavailable)[0]
        return dict(self.catalogue.labels[number][:2] for number in numbers[is_seen])

    def goals(self, learner: str, most: int) -> list[tuple[str, str]]:
        """Id and title of items that the learner could aim for: first those that take several steps."""
        rules, batch, numbers = self._index.rules, self.queries.learner(learner), np.arange(len(self.catalogue))
        is_open = rules.may_see(batch, numbers[None], self.catalogue.unavailable(time.time()))[0]
        is_open &= ~is_met(progress_of(batch.queries.histories, len(numbers)), rules.is_tracked)
        order = np.lexsort((-self._index.popularity_of_all, ~np.isin(numbers, list(rules.needs))))
        return [self.catalogue.labels[item][:2] for item in order[is_open[order]][:most]]

    def warm_up(self) -> None:
        """Compile and cache now what the first answers would have to."""
        self.encoded_answers(self.queries.learners(["", ""]), 10, "en")
        self.recommender.recommend(history=self.catalogue.ids.gather(np.argsort(self._index.popularity)[-1:]))
