"""The Python interface: ids and titles on the outside, the pipeline on the inside."""

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from nextlesson import persistence
from nextlesson.data.dataset import Dataset
from nextlesson.data.quality import Quality
from nextlesson.errors import InputError
from nextlesson.files import StrPath
from nextlesson.forking import require_polars_threads
from nextlesson.models.base import Progress
from nextlesson.models.neural.devices import chosen_device
from nextlesson.pipeline.artifact import ModelArtifact
from nextlesson.pipeline.ids import Id, as_id, as_ids
from nextlesson.pipeline.learners import LearnerSource
from nextlesson.pipeline.learners_for import learners_for
from nextlesson.pipeline.paths import path_to
from nextlesson.pipeline.query_builder import Cells, QueryBuilder
from nextlesson.pipeline.recommend import recommend
from nextlesson.pipeline.request import Request
from nextlesson.pipeline.results import Lists, Recommendation
from nextlesson.pipeline.similar import similar
from nextlesson.pipeline.unfinished import unfinished
from nextlesson.training.fit import fit, new_run
from nextlesson.training.warm_start import PreviousModel

if TYPE_CHECKING:
    from nextlesson.sources.io.opening import Source
    from nextlesson.sources.options import ReadArguments


class Recommender:
    """Made by `train` or `load`. It never changes, so threads can share one.

    Every method that answers for one person takes a `learner`, known or not; a `history` of further items that they
    have finished, oldest first; `attributes`, which override the stored ones; and the `language` of the reasons.
    """

    def __init__(
        self, artifact: ModelArtifact, source: LearnerSource | None = None, *, trusts_attributes: bool = True
    ) -> None:
        """By default the learners are those that the model holds. Untrusted attributes of a call open no audience."""
        self._artifact, self._scorer, self._index = artifact, artifact.scorer, artifact.index
        self._queries = QueryBuilder(artifact, source or artifact, trusts_attributes)

    def __repr__(self) -> str:
        learners, items = len(self._artifact.histories), len(self._index.catalogue)
        return f"Recommender({self.name!r}, {learners:,} learners, {items:,} items)"

    @property
    def name(self) -> str:
        return self._artifact.name

    @property
    def quality(self) -> Quality:
        """The model beside "most popular", on choices that were hidden from it while it trained."""
        return self._artifact.quality

    @property
    def attributes(self) -> list[str]:
        """The learners' attributes that the model learnt from."""
        return [attribute.name for attribute in self._scorer.schema.attributes] if self._scorer.uses_attributes else []

    def knows(self, learner: Id) -> bool:
        return as_id(learner, "learner") in self._artifact.learner_rows

    def history(self, learner: Id) -> list[str]:
        """The items that a learner has taken, oldest first."""
        histories = self._queries.learner(learner).recorded
        return self._index.catalogue.ids.gather(histories.events.items[histories.first_touches()[1]]).to_list()

    def recommend(
        self,
        learner: Id | None = None,
        *,
        history: Iterable[Id] = (),
        attributes: Cells = None,
        interests: str | None = None,
        k: int = 10,
        only: Iterable[Id] | None = None,
        exclude: Iterable[Id] = (),
        where: Cells = None,
        variety: float = 0,
        language: str = "en",
    ) -> list[Recommendation]:
        """The next `k` items for one person, best first.

        `interests` are words, such as "excel, pivot tables". `only`, `exclude` and `where` narrow what may be offered.
        `variety`, from 0 to 1, keeps items that are much alike from filling the list.
        """
        request = self._queries.request(k, only, exclude, where, interests, variety)
        batch = self._queries.learner(learner, history, attributes)
        return self._objects(recommend(self._scorer, self._index, batch, request), language)

    def recommend_all(
        self,
        k: int = 10,
        *,
        learners: Iterable[Id] | None = None,
        only: Iterable[Id] | None = None,
        exclude: Iterable[Id] = (),
        where: Cells = None,
        variety: float = 0,
        language: str = "en",
    ) -> pl.DataFrame:
        """A frame of `learner`, `item`, `rank`, `score`, `title` and `reason`, for `learners` or everyone."""
        require_polars_threads()
        request, ids = (
            self._queries.request(k, only, exclude, where, None, variety),
            self._artifact.learner_table["learner"],
        )
        if learners is not None:
            ids = pl.Series("learner", as_ids(learners, "learners"), pl.String).unique(maintain_order=True)
        lists = recommend(self._scorer, self._index, self._queries.learners(ids.to_list()), request)
        return lists.as_frame(ids, self._index.catalogue, language)

    def unfinished(
        self, learner: Id, *, attributes: Cells = None, k: int = 10, language: str = "en"
    ) -> list[Recommendation]:
        """The "continue" list: assigned, looked at, started or failed, most worth resuming first."""
        batch = self._queries.learner(learner, (), attributes)
        return self._objects(unfinished(self._index, batch, self._queries.request(k)), language)

    def similar(
        self, item: Id, k: int = 10, *, learner: Id | None = None, attributes: Cells = None, language: str = "en"
    ) -> list[Recommendation]:
        """The items most like one item, among those open to someone who has finished it."""
        number, batch = self._queries.number(item), self._queries.learner(learner, [item], attributes)
        return self._objects(similar(self._scorer, self._index, batch, self._queries.request(k), number), language)

    def path(
        self,
        learner: Id | None = None,
        goal: Id | None = None,
        *,
        history: Iterable[Id] = (),
        attributes: Cells = None,
        steps: int = 5,
        language: str = "en",
    ) -> list[Recommendation]:
        """The steps to `goal`, in order and ending with it; none if it is done. With no goal, a plan of `steps`."""
        history = as_ids(history, "history")
        batch, request = self._queries.learner(learner, history, attributes), replace(self._queries.request(steps), k=1)
        if goal is not None:
            number = self._queries.number(goal, "goal")
            if self._index.courses.of_item[number] in map(self._index.course_of, history):
                return []
            return self._objects(path_to(self._scorer, self._index, batch, request.unavailable, number), language)
        plan: list[Recommendation] = []
        while len(plan) < steps and (
            best := self._objects(recommend(self._scorer, self._index, batch, request), language)
        ):
            plan += best
            batch = self._queries.having_finished(batch, np.array([self._queries.number(best[0].item)]))
        return plan

    def learners_for(
        self, item: Id, k: int = 50, *, learners: Iterable[Id] | None = None, language: str = "en"
    ) -> pl.DataFrame:
        """Whom to invite to a course, best first: a frame of `learner`, `rank`, `score` and `reason`.

        They are chosen from `learners`, or from everyone, among those who may join it. It need not have opened yet.
        """
        require_polars_threads()
        ids = self._artifact.learner_table["learner"].to_list() if learners is None else as_ids(learners, "learners")
        request = Request(k, self._index.catalogue.not_open(time.time(), math.inf))
        number, load = self._queries.number(item), self._queries.learners
        return learners_for(self._scorer, self._index, list(dict.fromkeys(ids)), load, request, number, language)

    def predict_ratings(
        self, items: Iterable[Id], learner: Id | None = None, *, attributes: Cells = None
    ) -> dict[str, float]:
        """The rating that one person would give each item, of those that the model was trained with."""
        if not self._scorer.predicts_ratings:
            raise InputError(
                f"This {self.name!r} model predicts no ratings. "
                "Train deep-sequence, youtube, autorec, din or ddpg on a log that has ratings."
            )
        numbers, query = self._queries.numbers(items, "items"), self._queries.learner(learner, (), attributes).queries
        numbers = numbers[self._index.courses.of_item[numbers] < len(self._index.popularity)]
        queries = self._index.as_known(query)[np.zeros(len(numbers), np.int64)]
        ratings = self._scorer.rate(queries, self._index.courses.of_item[numbers])
        return dict(zip(self._index.catalogue.ids.gather(numbers), ratings.tolist(), strict=True))

    def with_events(self, events: "Source | Sequence[Source]", **options: Unpack["ReadArguments"]) -> "Recommender":
        """The same model, with later events added to the histories. `options` are `read`'s."""
        from nextlesson.sources.reading import read
        from nextlesson.training.updates import with_events

        return Recommender(with_events(self._artifact, read(events, **{**self._artifact.reading, **options})))

    def with_tables(
        self,
        *,
        items: "Source | None" = None,
        learners: "Source | None" = None,
        prerequisites: "Source | None" = None,
        **options: Unpack["ReadArguments"],
    ) -> "Recommender":
        """The same model, with items and learners added or changed, or with other prerequisites."""
        from nextlesson.sources.reading import read_changes
        from nextlesson.training.updates import with_side_tables

        artifact = self._artifact
        known = artifact.index.catalogue.table, artifact.learner_table
        return Recommender(
            with_side_tables(
                artifact, read_changes(items, learners, prerequisites, *known, {**artifact.reading, **options})
            )
        )

    def save(self, path: StrPath) -> None:
        persistence.save(self._artifact, path)

    def _objects(self, lists: Lists, language: str) -> list[Recommendation]:
        return lists.as_objects(self._index.catalogue, language)[0]


def train(
    data: Dataset,
    model: str = "auto",
    *,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    text_model: str | None = None,
    progress: Progress | None = None,
    start_from: Recommender | None = None,
    device: str = "cpu",
) -> Recommender:
    """Fit a model.

    `text_model` is "multilingual" or the name of a sentence-transformers model, for new items and interests.
    `progress` is called with the name of a step and the share of the work that is done.
    `start_from` is an `auto` model of an earlier part of the same log, which makes training several times faster.
    `device` is "cpu", "cuda", or "auto" for CUDA where there is one.
    """
    if not isinstance(start_from, Recommender | None):
        raise InputError(f"start_from takes a model. Write start_from=nextlesson.load({start_from!r}).")
    previous = PreviousModel(start_from._artifact, start_from._artifact.event_counts()) if start_from else None
    return Recommender(fit(data, model, settings, text_model, new_run(data, seed, progress, device), previous))


def load(path: StrPath, *, device: str = "cpu") -> Recommender:
    """Open a file that `Recommender.save` or `nextlesson train` wrote."""
    artifact = persistence.load(path)
    return Recommender(replace(artifact, scorer=artifact.scorer.on(chosen_device(device))))
