"""The Recommender: ids and titles on the outside, the ranking path on the inside."""

import logging
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from nextlesson.data.arrays import Flags, Floats, Ints
from nextlesson.data.attributes import SEPARATOR
from nextlesson.data.dataset import Dataset, events_in, histories_of, positions
from nextlesson.data.log import Queries
from nextlesson.errors import InputError
from nextlesson.files import StrPath
from nextlesson.models.contract import Progress
from nextlesson.ranking import model_file
from nextlesson.ranking.candidates import NONE, Limits, best_eligible
from nextlesson.ranking.path import checked_length, rank, rate
from nextlesson.ranking.quality import Quality
from nextlesson.ranking.reasons import POPULAR, REASONS, reasons_for
from nextlesson.ranking.trained import Trained, fit, new_run

if TYPE_CHECKING:
    from nextlesson.sources.opening import Source
    from nextlesson.sources.options import Given

logger = logging.getLogger(__name__)
Id = str | int


@dataclass(frozen=True, slots=True)
class Recommendation:
    item: str
    score: float
    title: str
    reason: str
    url: str | None = None


class Recommender:
    """Made by `train` or `load`. It never changes, so threads can share one."""

    def __init__(self, trained: Trained) -> None:
        self._trained = trained

    def __repr__(self) -> str:
        learners, items = len(self._trained.roster), len(self._trained.catalogue)
        return f"Recommender({self.name!r}, {learners:,} learners, {items:,} items)"

    @property
    def name(self) -> str:
        return self._trained.name

    @property
    def quality(self) -> Quality:
        """The model beside "most popular", on choices that were hidden from it while it trained."""
        return self._trained.quality

    @property
    def attributes(self) -> list[str]:
        """The learners' attributes that the model uses."""
        scorer = self._trained.scorer
        return [attribute.name for attribute in scorer.schema.attributes] if scorer.uses_attributes else []

    def knows(self, learner: Id) -> bool:
        return _text(learner) in self._rows

    def history(self, learner: Id) -> list[str]:
        """The items that a learner has taken, oldest first."""
        histories = self._trained.histories.select(np.array([self._rows.get(_text(learner), NONE)]))
        return self._trained.catalogue.ids.gather(histories.events.items[histories.first_touches()[1]]).to_list()

    def recommend(
        self,
        learner: Id | None = None,
        *,
        history: Iterable[Id] = (),
        attributes: Mapping[str, object] | None = None,
        k: int = 10,
        only: Iterable[Id] | None = None,
        exclude: Iterable[Id] = (),
    ) -> list[Recommendation]:
        """The next `k` items for one person, known or not, best first.

        `history` (oldest first) follows the stored one, and `attributes` override stored ones.
        `only` and `exclude` narrow
        the items that may be offered.
        """
        trained, query = self._trained, self._query(learner, history, attributes)
        lists = rank(trained.scorer, trained.popularity, query, checked_length(k), Limits(self._barred(only, exclude)))
        reasons = reasons_for(trained.scorer, query, lists.is_fallback)
        return self._listed(lists.items[0], lists.scores[0], [REASONS[reason] for reason in reasons[0].tolist()])

    def recommend_all(self, k: int = 10, *, learners: Iterable[Id] | None = None) -> pl.DataFrame:
        """A frame of `learner`, `item`, `rank`, `score`, `title` and `reason`, for `learners` or everyone."""
        trained = self._trained
        roster, histories = trained.roster, trained.histories
        if learners is not None:
            asked = pl.Series("learner", _texts(learners, "learners"), pl.String).unique(maintain_order=True)
            histories = histories.select(positions(asked, roster["learner"]).fill_null(NONE).to_numpy())
            roster = asked.to_frame().join(roster, on="learner", how="left", maintain_order="left")
        queries = Queries(histories, trained.scorer.schema.encode(roster))

        lists = rank(trained.scorer, trained.popularity, queries, checked_length(k), Limits(self._barred()))
        is_listed = lists.items != NONE
        rows, places = np.nonzero(is_listed)
        items = pl.Series(lists.items[is_listed])
        columns = {
            "learner": roster["learner"].gather(rows),
            "item": trained.catalogue.ids.gather(items),
            "rank": places + 1,
            "score": lists.scores[is_listed],
            "title": trained.catalogue.titles.gather(items),
            "reason": pl.Series(REASONS).gather(reasons_for(trained.scorer, queries, lists.is_fallback)[is_listed]),
        }
        return pl.DataFrame(columns | ({"url": urls.gather(items)} if (urls := trained.catalogue.urls).count() else {}))

    def similar(self, item: Id, k: int = 10) -> list[Recommendation]:
        """The items most like one item. Popular ones fill in where the model cannot tell."""
        trained, number = self._trained, self._trained.catalogue.numbers.get(_text(item))
        if number is None:
            examples = ", ".join(trained.catalogue.ids.head(3))
            raise InputError(f"The model has no item {_text(item)!r}. Give an item's id, such as {examples}.")
        similarity = trained.scorer.similarity(number)
        scores = np.full(len(trained.catalogue), np.nan) if similarity is None else similarity
        query, width = self._query(None, [item], None), min(checked_length(k), len(scores))
        items, scores, is_fallback = best_eligible(
            scores[None].astype(np.float32), trained.popularity, query, width, Limits(self._barred())
        )
        like = f"Similar to {trained.catalogue.titles[number]}"
        return self._listed(items[0], scores[0], [REASONS[POPULAR] if each else like for each in is_fallback[0]])

    def predict_ratings(
        self, items: Iterable[Id], learner: Id | None = None, *, attributes: Mapping[str, object] | None = None
    ) -> dict[str, float]:
        """The rating that one person, known or not, would give each item."""
        trained = self._trained
        if not trained.scorer.predicts_ratings:
            raise InputError(
                f"This {self.name!r} model predicts no ratings. "
                "Train deep-sequence, youtube, autorec, din or ddpg on a log that has ratings."
            )
        numbers = self._numbers(items, "items")
        ratings = rate(trained.scorer, self._query(learner, (), attributes)[np.zeros(len(numbers), np.int64)], numbers)
        return dict(zip(trained.catalogue.ids.gather(numbers), ratings.tolist(), strict=True))

    def with_events(self, events: "Source | Sequence[Source]", **options: Unpack["Given"]) -> "Recommender":
        """The same model, with later events added to the histories. Nothing is refitted. `options` are `read`'s."""
        from nextlesson.sources.reading import read

        trained = self._trained
        later = read(events, **{**trained.reading, **options})
        added, catalogue = later.events, trained.catalogue.with_hidden(later.items)
        if unknown := positions(added["item"], catalogue.ids).null_count():
            logger.warning("Left out %s events on items that the model lacks. Train again to add them.", unknown)
        stored = events_in(trained.histories, trained.roster["learner"], catalogue)
        # An export that overlaps the training log must not count its events twice.
        added, known = (each.with_columns(copy=pl.int_range(pl.len()).over(stored.columns)) for each in (added, stored))
        added = added.join(known, on=known.columns, how="anti", nulls_equal=True, maintain_order="left")
        merged = pl.concat([stored, added.drop("copy")])
        in_order = merged.sort(pl.col("time").forward_fill().over("learner"), maintain_order=True)
        roster = Dataset(merged, learners=trained.roster).roster()
        histories = histories_of(in_order, roster["learner"], trained.catalogue, trained.weights)
        return Recommender(replace(trained, catalogue=catalogue, roster=roster, histories=histories))

    def save(self, path: StrPath) -> None:
        model_file.save(self._trained, path)

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {learner: row for row, learner in enumerate(self._trained.roster["learner"].to_list())}

    def _query(self, learner: Id | None, history: Iterable[Id], attributes: Mapping[str, object] | None) -> Queries:
        trained, row = self._trained, NONE if learner is None else self._rows.get(_text(learner), NONE)
        histories = trained.histories.select(np.array([row]))
        if len(added := self._numbers(history, "history")):
            histories = histories.followed_by(added, trained.weights)
        stored = {} if row == NONE else trained.roster.row(row, named=True)
        cells = {name: cell or "" for name, cell in stored.items()} | self._cells(attributes or {})
        return Queries(histories, trained.scorer.schema.encode_one(cells))

    def _numbers(self, items: Iterable[Id], role: str) -> Ints:
        numbers, ids = self._trained.catalogue.numbers, _texts(items, role)
        if unknown := [item for item in ids if item not in numbers]:
            logger.warning("Left out of %s, because the model has no such item: %s.", role, ", ".join(unknown[:8]))
        return np.array([numbers[item] for item in ids if item in numbers], np.int32)

    def _barred(self, only: Iterable[Id] | None = None, exclude: Iterable[Id] = ()) -> Flags | None:
        barred = np.full(len(self._trained.catalogue), only is not None)
        if only is not None:
            barred[self._numbers(only, "only")] = False
        barred[self._numbers(exclude, "exclude")] = True
        barred |= self._trained.catalogue.unavailable(time.time())
        return barred if barred.any() else None

    def _cells(self, attributes: Mapping[str, object]) -> dict[str, str]:
        cells = {str(name).strip().casefold(): _cell(value) for name, value in attributes.items()}
        if unknown := cells.keys() - set(self._trained.roster.columns):
            known = ", ".join(self._trained.roster.columns[1:]) or "none"
            logger.warning(
                "Left out the attribute %s. The model's attributes are: %s.", ", ".join(sorted(unknown)), known
            )
        return cells

    def _listed(self, items: Ints, scores: Floats, reasons: list[str]) -> list[Recommendation]:
        labels = self._trained.catalogue.labels
        return [
            Recommendation(labels[item][0], score, labels[item][1], reason, labels[item][2])
            for item, score, reason in zip(items.tolist(), scores.tolist(), reasons, strict=True)
            if item != NONE
        ]


def train(
    data: Dataset,
    model: str = "auto",
    *,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> Recommender:
    """Fit a model. `progress` is called with the name of a step and the share of the work that is done."""
    return Recommender(fit(data, model, settings, new_run(data, seed, progress)))


def load(path: StrPath) -> Recommender:
    """Open a file that `Recommender.save` or `nextlesson train` wrote."""
    return Recommender(model_file.load(path))


def _text(value: object) -> str:
    """As a frame's cell would be read."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _texts(ids: Iterable[Id], role: str) -> list[str]:
    if isinstance(ids, str) or not isinstance(ids, Iterable):
        raise InputError(f"{role} takes a list of ids. Write [{ids!r}].")
    return [_text(each) for each in ids]


def _cell(value: object) -> str:
    if isinstance(value, list | tuple | set | frozenset):
        return SEPARATOR.join(map(_text, value))
    return "" if value is None else _text(value)
