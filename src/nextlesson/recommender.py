"""The Recommender."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from nextlesson import persistence
from nextlesson.data.dataset import Dataset
from nextlesson.data.progress import is_met, progress_of
from nextlesson.errors import InputError
from nextlesson.files import StrPath
from nextlesson.models.base import Progress
from nextlesson.models.neural.devices import chosen_device
from nextlesson.models.top_k import NONE, CandidateFilter
from nextlesson.pipeline.deduplication import distinct
from nextlesson.pipeline.diversify import checked_variety
from nextlesson.pipeline.eligibility import LearnerBatch
from nextlesson.pipeline.explain import Explainer
from nextlesson.pipeline.interests import interest_list
from nextlesson.pipeline.paths import route
from nextlesson.pipeline.query_builder import Cells, Id, QueryBuilder
from nextlesson.pipeline.rank import checked_length, rate
from nextlesson.pipeline.results import Recommendation, as_frame, as_objects
from nextlesson.pipeline.unfinished import unfinished
from nextlesson.pipeline.wording import Entry, Reason
from nextlesson.training.fit import ModelArtifact, fit, new_run
from nextlesson.training.validation import Quality
from nextlesson.training.warm_start import PreviousModel, events_per_learner

if TYPE_CHECKING:
    from nextlesson.sources.io.opening import Source
    from nextlesson.sources.options import ReadArguments


class Recommender:
    """Made by `train` or `load`. It never changes, so threads can share one.

    Every method that answers for one person takes a `learner`, known or not; a `history` of further items that they
    have finished, oldest first; `attributes`, which override the stored ones; and the `language` of the reasons.
    """

    def __init__(self, artifact: ModelArtifact, asking: QueryBuilder | None = None) -> None:
        self._artifact, self._scorer, self._shelf = artifact, artifact.scorer, artifact.index
        self._asking, self._explainer = asking or QueryBuilder(artifact), Explainer(artifact.scorer, artifact.index)

    def __repr__(self) -> str:
        return f"Recommender({self.name!r}, {len(self._artifact.log):,} learners, {len(self._shelf.catalogue):,} items)"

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
        return self._asking.row(learner) != NONE

    def history(self, learner: Id) -> list[str]:
        """The items that a learner has taken, oldest first."""
        histories = self._asking.person(learner).queries.histories
        return self._shelf.catalogue.ids.gather(histories.events.items[histories.first_touches()[1]]).to_list()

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
        person, limits = (
            self._asking.person(learner, history, attributes),
            self._asking.limits(learner, only, exclude, where),
        )
        if not isinstance(interests, str | None):
            raise InputError('interests takes one text, such as "excel, pivot tables".')
        entries = self._next(person, checked_length(k), limits, checked_variety(variety))
        if topics := [each.strip() for each in re.split(r"[,;，、]", interests or "") if each.strip()]:  # noqa: RUF001
            entries = interest_list(self._shelf, person, topics, entries, limits)
        return as_objects(entries, self._shelf.catalogue, language)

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
        (ids, people), limits = self._asking.everyone(learners), self._asking.limits(None, only, exclude, where)
        rows, which = distinct(people.queries, people.segments)
        lists = self._shelf.offer(self._scorer, people[rows], checked_length(k), limits, checked_variety(variety))
        codes = self._explainer.codes(people[rows], lists, self._asking.unavailable())
        return as_frame(ids, lists[which], codes[which], self._explainer.reason, self._shelf.catalogue, language)

    def unfinished(
        self, learner: Id, *, attributes: Cells = None, k: int = 10, language: str = "en"
    ) -> list[Recommendation]:
        """The "continue" list: looked at, started or failed, most worth resuming first."""
        person = self._asking.person(learner, (), attributes)
        items, scores, kinds = unfinished(person.queries.histories, self._shelf.rules.is_tracked)
        is_shut = self._asking.unwanted(learner) | self._shelf.rules.locked(person)[0]
        entries = zip(items.tolist(), scores.tolist(), map(Reason, kinds), strict=True)
        return as_objects(
            [each for each in entries if not is_shut[each[0]]][: checked_length(k)], self._shelf.catalogue, language
        )

    def similar(
        self, item: Id, k: int = 10, *, learner: Id | None = None, attributes: Cells = None, language: str = "en"
    ) -> list[Recommendation]:
        """The items most like one item, among those open to someone who has finished it."""
        index, number = self._shelf, self._asking.number(item)
        person = self._asking.person(learner, [item], attributes)
        lists = index.best_of(
            index.similarity(self._scorer, number), person, checked_length(k), self._asking.limits(learner)
        )
        is_seen = index.may_see(person, np.array([[number]]), self._asking.unavailable()).item()
        alike = Reason("similar", index.catalogue.labels[number][0]) if is_seen else Reason("related")
        reasons = [Reason("popular") if each else alike for each in lists.is_fallback[0]]
        return as_objects(
            zip(lists.items[0].tolist(), lists.scores[0].tolist(), reasons, strict=True), index.catalogue, language
        )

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
        person = self._asking.person(learner, history, attributes)
        entries = (
            self._plan(person, checked_length(steps), self._asking.limits(learner))
            if goal is None
            else self._route(person, self._asking.number(goal))
        )
        return as_objects(entries, self._shelf.catalogue, language)

    def predict_ratings(
        self, items: Iterable[Id], learner: Id | None = None, *, attributes: Cells = None
    ) -> dict[str, float]:
        """The rating that one person would give each item, of those that the model was trained with."""
        if not self._scorer.predicts_ratings:
            raise InputError(
                f"This {self.name!r} model predicts no ratings. "
                "Train deep-sequence, youtube, autorec, din or ddpg on a log that has ratings."
            )
        numbers, query = self._asking.numbers(items, "items"), self._asking.person(learner, (), attributes).queries
        numbers = numbers[numbers < len(self._shelf.popularity)]
        ratings = rate(self._scorer, self._shelf.as_known(query)[np.zeros(len(numbers), np.int64)], numbers)
        return dict(zip(self._shelf.catalogue.ids.gather(numbers), ratings.tolist(), strict=True))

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

    def _next(self, person: LearnerBatch, k: int, limits: CandidateFilter, variety: float = 0) -> list[Entry]:
        lists = self._shelf.offer(self._scorer, person, k, limits, variety)
        codes = self._explainer.codes(person, lists, self._asking.unavailable())[0]
        entries = zip(lists.items[0].tolist(), lists.scores[0].tolist(), codes.tolist(), strict=True)
        return [(item, score, self._explainer.reason(code)) for item, score, code in entries if item != NONE]

    def _plan(self, person: LearnerBatch, steps: int, limits: CandidateFilter) -> list[Entry]:
        """Each step is the best next item for someone who has finished the steps before it."""
        plan: list[Entry] = []
        while len(plan) < steps and (best := self._next(person, 1, limits)):
            plan += best
            person = self._asking.having_finished(person, np.array([best[0][0]]))
        return plan

    def _route(self, person: LearnerBatch, goal: int) -> list[Entry]:
        index, count = self._shelf, len(self._shelf.catalogue)
        ranking = index.offer(self._scorer, person, count, CandidateFilter(), is_gated=False)
        is_ranked = ranking.items[0] != NONE
        # What the learner has begun and not met is in no ranking; it comes first, being the nearest to done.
        places, scores = np.full(count, -1), np.zeros(count)
        places[ranking.items[0, is_ranked]], scores[ranking.items[0, is_ranked]] = (
            np.flatnonzero(is_ranked),
            ranking.scores[0, is_ranked],
        )
        is_offered = index.may_see(person, np.arange(count)[None], self._asking.unavailable())[0]
        is_done = is_met(progress_of(person.queries.histories, count), index.rules.is_tracked)
        steps, labels = route(goal, index.rules.needs, is_done, is_offered, places), index.catalogue.labels
        if steps is None:
            raise InputError(
                f"There is no path to {labels[goal][0]!r}: it, or something it requires, is not open to this learner."
            )
        return [
            (item, float(scores[item]), Reason("goal") if item == goal else Reason("needed", labels[purpose][0]))
            for item, purpose in steps
        ]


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
    earlier = PreviousModel(start_from._artifact, events_per_learner(start_from._artifact)) if start_from else None
    return Recommender(fit(data, model, settings, text_model, new_run(data, seed, progress, device), earlier))


def load(path: StrPath, *, device: str = "cpu") -> Recommender:
    """Open a file that `Recommender.save` or `nextlesson train` wrote."""
    artifact = persistence.load(path)
    return Recommender(replace(artifact, scorer=artifact.scorer.on(chosen_device(device))))
