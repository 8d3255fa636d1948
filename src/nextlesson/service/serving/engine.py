"""One model, answering for the learners in the store."""

import time
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import msgspec
import numpy as np
import polars as pl

from nextlesson.data.arrays import NONE
from nextlesson.pipeline.artifact import ModelArtifact
from nextlesson.pipeline.interests import is_newcomer
from nextlesson.pipeline.learners import LearnerBatch
from nextlesson.pipeline.query_builder import QueryBuilder
from nextlesson.pipeline.recommend import recommend
from nextlesson.pipeline.results import Recommendation, Worded
from nextlesson.pipeline.runs import newest_runs
from nextlesson.pipeline.why_not import Obstacles, obstacles
from nextlesson.pipeline.wording import LANGUAGES
from nextlesson.recommender import Recommender
from nextlesson.service.serving.store_source import StoreSource
from nextlesson.store import learners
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
        self._store, source = store, StoreSource(store, artifact, settings)
        self.model, self.catalogue, self._scorer, self.index = (
            model,
            artifact.index.catalogue,
            artifact.scorer,
            artifact.index,
        )
        self.recommender, self.queries = Recommender(artifact, source), QueryBuilder(artifact, source)
        self.read_only_recommender = Recommender(artifact, source, trusts_attributes=False)
        self._worded: dict[str, Worded] = {language: {} for language in LANGUAGES}

    def encoded_answers(self, batch: LearnerBatch, k: int, language: str) -> list[bytes]:
        """An `Answer` for each learner, as JSON."""
        lists = recommend(self._scorer, self.index, batch, self.queries.request(k))
        worded = {} if batch.has_interests else self._worded.get(language, {})  # topics are numbered per call
        return [_encode(Answer(items, self.model)) for items in lists.build(_Fast, self.catalogue, language, worded)]

    def learners_for(self, item: str, k: int, language: str = "en") -> pl.DataFrame:
        with self._store.reading() as connection:
            everyone = learners.everyone(connection)
        return self.recommender.learners_for(item, k, learners=everyone, language=language)

    def is_newcomer(self, learner: str) -> bool:
        return is_newcomer(self.queries.learner(learner).queries.histories)

    def why_not(self, learner: str, item: int) -> Obstacles:
        return obstacles(self.index, self.queries.learner(learner), item, time.time())

    def titles_for(self, learner: str, items: Sequence[str]) -> dict[str, str]:
        """Without the items that are gone, or that this learner must not know of."""
        numbers = self.queries.numbers([item for item in items if item in self.catalogue.numbers], "items")
        is_visible = self.index.rules.visible(self.queries.learner(learner), self.catalogue.unavailable(time.time()))
        runs = newest_runs(self.index.courses, self.index.courses.of_item[numbers][None], is_visible)[0]
        return {
            self.catalogue.labels[number][0]: self.catalogue.labels[number if is_visible[0, number] else run][1]
            for number, run in zip(numbers.tolist(), runs.tolist(), strict=True)
            if run != NONE
        }

    def goals(self, learner: str, most: int) -> list[tuple[str, str]]:
        """Id and title of courses that the learner could aim for: first those that take several steps."""
        index, batch = self.index, self.queries.learner(learner)
        is_open = index.rules.visible(batch, self.catalogue.unavailable(time.time())) & ~index.rules.finished_by(batch)
        order = np.lexsort(
            (-index.popularity_of_all, ~np.isin(np.arange(len(self.catalogue)), list(index.rules.needs)))
        )
        runs = newest_runs(index.courses, order[None], is_open)[0]
        return [self.catalogue.labels[run][:2] for run in runs[runs != NONE][:most]]

    def warm_up(self) -> None:
        """Compile and cache now what the first answers would have to."""
        self.encoded_answers(self.queries.learners(["", ""]), 10, "en")
        self.recommender.recommend(history=self.catalogue.ids.gather(np.argsort(self.index.popularity)[-1:]))
